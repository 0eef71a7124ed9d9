"""Runably's file tools: read, write, edit, list and search."""

from runably_tools_core._edit import EditTool
from runably_tools_core._list import ListTool
from runably_tools_core._read import ReadTool
from runably_tools_core._search import SearchTool
from runably_tools_core._toolset import file_tools
from runably_tools_core._write import WriteTool

__all__ = ["EditTool", "ListTool", "ReadTool", "SearchTool", "WriteTool", "file_tools"]
