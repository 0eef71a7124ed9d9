"""An editor, made of the protocol's own client library, and the process that it starts."""

import asyncio
import json
import os
import sys
from collections import defaultdict
from contextlib import asynccontextmanager
from pathlib import Path

import pytest
import pytest_asyncio
from acp import PROTOCOL_VERSION, schema, spawn_agent_process

from runably_sdk import RunablySDK, SqliteStorage

HOST = [sys.executable, "-W", "error", str(Path(__file__).with_name("acp_host.py"))]
ECHO = [["echo"]]
FORMS = schema.ClientCapabilities.model_validate({"elicitation": {"form": {}}})


def script(*turns):
    """A prompt that makes the model play these turns. Each is a list of `Turn` steps."""
    return json.dumps(turns)


def call(tool, **arguments):
    return ["tool_call", tool, arguments]


def text_block(text):
    return schema.TextContentBlock(text=text)


class Thread:
    """What an editor shows of one session. `choices` answer its requests, in order."""

    def __init__(self):
        self.updates, self.requests, self.choices = [], [], []
        self.calls = {}
        self._changed = asyncio.Event()

    def take(self, update):
        self.updates.append(update)
        fields = update.model_dump(exclude_none=True)
        if update.session_update == "tool_call":
            assert update.tool_call_id not in self.calls
            self.calls[update.tool_call_id] = fields
        elif update.session_update == "tool_call_update":
            self.calls[update.tool_call_id] |= fields
        self._changed.set()

    async def choose(self, request):
        self.requests.append(request)
        self._changed.set()
        return self.choices.pop(0) if self.choices else await asyncio.Event().wait()

    async def until(self, condition):
        while not condition():
            self._changed.clear()
            await self._changed.wait()

    def text(self, kind="agent_message_chunk"):
        chunks = [each.content for each in self.updates if each.session_update == kind]
        return "".join(chunk.text for chunk in chunks if chunk.type == "text")

    @property
    def outline(self):
        return [(each["title"], each["status"]) for each in self.calls.values()]

    @property
    def last_call(self):
        return [*self.calls.values()][-1]

    async def prompt(self, text, *blocks):
        response = await self.agent.prompt(self.id, [text_block(text), *blocks])
        return response.stop_reason

    async def play(self, *turns, choices=()):
        self.choices += choices
        return await self.prompt(script(*turns))


class Editor:
    def __init__(self, home):
        self.home = home
        self.threads = defaultdict(Thread)

    async def session_update(self, session_id, update, **_):
        self.threads[session_id].take(update)

    async def request_permission(self, session_id, tool_call, options, **_):
        thread = self.threads[session_id]
        assert tool_call.tool_call_id in thread.calls
        choice = await thread.choose((tool_call, {each.option_id: each for each in options}))
        outcome = schema.AllowedOutcome(option_id=choice) if choice else schema.DeniedOutcome()
        return schema.RequestPermissionResponse(outcome=outcome)

    async def create_elicitation(self, message, mode, **_):
        return await self.threads[mode.session_id].choose((message, mode))

    async def new(self, folder, servers=()):
        response = await self.agent.new_session(str(folder), mcp_servers=list(servers))
        return self._thread(response.session_id, response)

    async def load(self, folder, session_id):
        self.threads.pop(session_id, None)
        response = await self.agent.load_session(str(folder), session_id, mcp_servers=[])
        return self._thread(session_id, response)

    def store(self):
        return RunablySDK.builder().with_storage(SqliteStorage(self.home / "store.db")).build()

    @property
    def stderr(self):
        return (self.home / "stderr").read_text()

    def _thread(self, session_id, response):
        thread = self.threads[session_id]
        thread.agent, thread.id, thread.modes = self.agent, session_id, response.modes
        return thread


@asynccontextmanager
async def started(home, capabilities=None):
    editor = Editor(home)
    home.mkdir(exist_ok=True)
    with (home / "stderr").open("a") as stderr:
        async with spawn_agent_process(
            editor,
            *HOST,
            env=os.environ | {"RUNABLY_HOME": str(home)},
            transport_kwargs={"stderr": stderr, "shutdown_timeout": 60},
            use_unstable_protocol=True,  # The library's client takes forms only with this.
        ) as (editor.agent, editor.process):
            editor.hello = await editor.agent.initialize(PROTOCOL_VERSION, capabilities)
            yield editor
    assert "Traceback" not in editor.stderr
    assert "Warning" not in editor.stderr


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def editor(tmp_path_factory):
    async with started(tmp_path_factory.mktemp("home")) as editor:
        yield editor
    assert editor.process.returncode == 0


@pytest.fixture
def folder(tmp_path):
    (folder := tmp_path.resolve() / "project").mkdir()
    (folder / "notes.txt").write_text("Helo\nworld\n")
    return folder


@pytest_asyncio.fixture(loop_scope="module")
async def thread(editor, folder):
    return await editor.new(folder)
