"""Runably's core tools: read, write, edit, list, search, todo and ask_user."""

from runably_tools_core._ask_user import AskUserTool
from runably_tools_core._edit import EditTool
from runably_tools_core._list import ListTool
from runably_tools_core._read import ReadTool
from runably_tools_core._search import SearchTool
from runably_tools_core._sleep import SleepTool
from runably_tools_core._todo import TodoTool
from runably_tools_core._toolset import file_tools
from runably_tools_core._write import WriteTool

__all__ = [
    "AskUserTool",
    "EditTool",
    "ListTool",
    "ReadTool",
    "SearchTool",
    "SleepTool",
    "TodoTool",
    "WriteTool",
    "file_tools",
]
