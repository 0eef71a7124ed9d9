"""A workspace in which the file tools are called as the loop calls them."""

import asyncio
import os
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import ANY

import msgspec
import pytest

from runably_models import Message, Preview, Role, ToolFailure, ToolPart, ToolSuccess
from runably_tool import ToolContext
from runably_tools_core import file_tools

TOOLS = {tool.name: tool for tool in file_tools()}


class Workspace:
    def __init__(self, root):
        root.mkdir(exist_ok=True)
        self.root = root.resolve()
        self.replies = []
        self.ctx = ToolContext(context=None, root=self.root, messages=self.messages)

    def messages(self):
        return [*self.replies, Message("now", Role.ASSISTANT)]

    def __truediv__(self, name):
        return self.root / name

    def add(self, files):
        for name, content in files.items():
            path = self / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content.encode() if isinstance(content, str) else content)

    def policy(self, may_read):
        self.ctx = msgspec.structs.replace(self.ctx, may_read=may_read)

    def call(self, tool, **arguments):
        outcome = asyncio.run(TOOLS.get(tool, tool).invoke(arguments, self.ctx))
        msgspec.json.encode(outcome)  # Raises for a lone surrogate.
        call = ToolPart("part", "call", str(tool), arguments, outcome)
        self.replies.append(Message("earlier", Role.ASSISTANT, (call,)))
        return outcome

    def ok(self, tool, **arguments):
        outcome = self.call(tool, **arguments)
        assert isinstance(outcome, ToolSuccess), outcome
        return outcome

    def text(self, tool, **arguments):
        return self.ok(tool, **arguments).text

    def failure(self, tool, **arguments):
        outcome = self.call(tool, **arguments)
        assert isinstance(outcome, ToolFailure), outcome
        return outcome.text

    def preview(self, tool, **arguments):
        preview = asyncio.run(TOOLS[tool].preview(arguments, self.ctx))
        msgspec.json.encode(preview)
        return preview

    def listed(self, **arguments):
        return [entry["path"] for entry in self.ok("list", **arguments).data.value["entries"]]

    def found(self, pattern, **arguments):
        matches = self.ok("search", pattern=pattern, **arguments).data.value["matches"]
        return [(match["path"], match["line"]) for match in matches]

    def git(self, *arguments, folder=".", stdin=None):
        """Real Git, deaf to the machine's own settings."""
        environment = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}
        return subprocess.run(
            ["git", "-c", "user.name=Test", "-c", "user.email=test@example.com", *arguments],
            cwd=self / folder,
            env=environment,
            input=stdin,
            stdout=subprocess.PIPE,
            check=True,
        ).stdout


@pytest.fixture(name="ws")
def workspace_fixture(tmp_path):
    return Workspace(tmp_path / "work")


@pytest.fixture(autouse=True)
def every_write_is_approved(ws):
    ws.ctx = msgspec.structs.replace(ws.ctx, approved=Preview("", basis=ANY))


@contextmanager
def fresh_workspace():
    """For property tests, whose examples cannot share a fixture."""
    with tempfile.TemporaryDirectory() as folder:
        yield Workspace(Path(folder))
