"""A folder in which calls change files as tools do."""

import pytest

from runably_models import (
    AgentDefinition,
    CallInfo,
    Conversation,
    RunInfo,
    Session,
    new_part_id,
)
from runably_snapshots import Snapshots
from runably_storage_memory import MemoryStorage
from runably_tool import FileChange

SESSION = Session("session")
CONVERSATIONS = ("main", "main/child", "other")


class Project:
    def __init__(self, root):
        self.root = root.resolve()
        self.store = MemoryStorage()
        self.calls = []

    async def open(self):
        await self.store.create_session(SESSION)
        for conversation in CONVERSATIONS:
            await self.store.create_conversation(Conversation(conversation, SESSION.id))
        return self

    @property
    def snapshots(self):
        """A new one each time, so nothing can depend on what a process remembers."""
        return Snapshots(self.store, self.store)

    def __truediv__(self, name):
        return self.root / name

    def paths(self, *names):
        return tuple(str(self / name) for name in names)

    def put(self, name, content):
        """As anyone might, with no record."""
        (self / name).parent.mkdir(parents=True, exist_ok=True)
        (self / name).write_bytes(content)

    def tree(self):
        return {
            str(path.relative_to(self.root)): path.read_bytes() if path.is_file() else None
            for path in self.root.rglob("*")
        }

    def call(self, conversation="main"):
        run = RunInfo("run", SESSION, conversation, AgentDefinition("code"), self.root)
        call = CallInfo(run, new_part_id(), "tool")
        self.calls.append((conversation, call.part))
        return call

    async def write(self, name, content, *, by="main", made=True):
        before = (self / name).read_bytes() if (self / name).exists() else None
        await self.snapshots.record(self.call(by), FileChange(str(self / name), before, content))
        if made:
            self.put(name, content)

    async def undo(self, since=0):
        return await self.snapshots.undo("main", self.calls[since:])


@pytest.fixture(name="project")
async def project_fixture(tmp_path):
    return await Project(tmp_path).open()
