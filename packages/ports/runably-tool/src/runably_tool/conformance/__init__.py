"""Checks that a `Tool` keeps the port's contract. They need no test library."""

from runably_tool.conformance._suite import ToolSuite

__all__ = ["ToolSuite"]
