"""The five tools together."""

from runably_tool import Tool
from runably_tools_core._edit import EditTool
from runably_tools_core._list import ListTool
from runably_tools_core._read import DEFAULT_WINDOW_BYTES, ReadTool
from runably_tools_core._search import SearchTool
from runably_tools_core._write import WriteTool


def file_tools(*, max_read_bytes: int = DEFAULT_WINDOW_BYTES) -> list[Tool]:
    """`read`, `write`, `edit`, `list` and `search`. One read returns at most `max_read_bytes`."""
    return [ReadTool(max_bytes=max_read_bytes), WriteTool(), EditTool(), ListTool(), SearchTool()]
