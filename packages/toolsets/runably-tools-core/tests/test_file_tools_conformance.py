"""Each tool passes the suite that any author's tool should."""

from contextlib import asynccontextmanager

from file_tools_support import Workspace

from runably_tool import conformance
from runably_tools_core import AskUserTool, EditTool, ListTool, ReadTool, SearchTool, WriteTool


class InASmallProject(conformance.ToolSuite):
    @asynccontextmanager
    async def open_tool(self, root):
        Workspace(root).add({"a.txt": "old\nold too\n", "src/b.py": "old = 1\n"})
        (root / "link").symlink_to("a.txt")
        yield self.tool()


class TestRead(InASmallProject):
    tool = ReadTool
    examples = ({"path": "a.txt"}, {"path": "link", "offset": 2, "limit": 1})


class TestWrite(InASmallProject):
    tool = WriteTool
    examples = ({"path": "b.txt", "content": "new"}, {"path": "new/c.txt", "content": ""})


class TestEdit(InASmallProject):
    tool = EditTool
    examples = (
        {"path": "src/b.py", "old_string": "old", "new_string": "new"},
        {"path": "link", "old_string": "old", "new_string": "new", "replace_all": True},
    )


class TestList(InASmallProject):
    tool = ListTool
    examples = ({}, {"path": "src", "glob": "*.py"})


class TestSearch(InASmallProject):
    tool = SearchTool
    examples = ({"pattern": "old"}, {"pattern": "too$", "path": "link"})


class TestAskUser(InASmallProject):
    tool = AskUserTool
    examples = ({"question": "Why?"}, {"question": "Which?", "options": ["This", "That"]})
