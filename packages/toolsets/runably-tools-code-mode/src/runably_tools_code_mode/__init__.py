"""Lets a Runably agent call its tools from a sandboxed Python script."""

from runably_tools_code_mode._code_mode import CodeMode

__all__ = ["CodeMode"]
