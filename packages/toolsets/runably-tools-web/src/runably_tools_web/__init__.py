"""Runably's tool for reading web pages."""

from runably_tools_web._guard import Resolver
from runably_tools_web._tool import FetchTool

__all__ = ["FetchTool", "Resolver"]
