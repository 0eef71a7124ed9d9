"""A workspace with a toolset on a scripted server."""

import asyncio
import json
import sys
import threading
from pathlib import Path
from types import SimpleNamespace

import pytest

from runably_models import ToolFailure, ToolSuccess
from runably_tool import ToolContext
from runably_tools_lsp import LanguageServer, LspToolset

SERVER = (sys.executable, "-I", "-S", str(Path(__file__).with_name("lsp_scripted_server.py")))
PULL = "textDocument/diagnostic"
CLEAN = "toy reports no problems."


async def until(condition):
    async with asyncio.timeout(60):
        while not condition():  # noqa: ASYNC110
            await asyncio.sleep(0.005)


def alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


def span(line, character=0):
    return {"start": {"line": line, "character": character}}


def place(path, line=0, character=0):
    return {"uri": path.as_uri(), "range": span(line, character)}


def progress(kind):
    return {"method": "$/progress", "params": {"token": "job", "value": {"kind": kind}}}


class Bench:
    def __init__(self, folder):
        self.root = folder / "work space é"
        self.root.mkdir()
        self.log = folder / "log"
        self.gate = folder / "gate"
        self.toolsets = []

    def server(self, on=None, style="pull", **row):
        script = json.dumps({"log": str(self.log), "style": style, "on": on or {}})
        usual = {"name": "toy", "command": (*SERVER, script), "languages": {".toy": "toy"}}
        return LanguageServer(**usual | row)

    def serve(self, on=None, style="pull", row=None, **options):
        options = {"timeout": 90, "write_timeout": 90} | options
        self.toolset = LspToolset([self.server(on, style, **row or {})], **options)
        self.toolsets.append(self.toolset)

    async def start_then_limit(self, seconds):
        """A busy machine may take longer than a short timeout to start the server."""
        await self.says("document_symbols")
        self.toolset._timeout = seconds

    def after_gate(self, *steps):
        return {"when": str(self.gate), "then": steps}

    def put(self, name, text=""):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return path

    async def offer(self, trusted=True, run=""):
        return await self.toolset.offer(
            SimpleNamespace(id=run, root=self.root, trusted=trusted), ()
        )

    async def call(self, name, path="a.toy", may_read=lambda _: True, **arguments):
        tool = next(each for each in (await self.offer()).tools if each.name == f"lsp_{name}")
        ctx = ToolContext(context=None, root=self.root, may_read=may_read)
        return await tool.invoke({"path": path, **arguments}, ctx)

    async def says(self, name="diagnostics", **arguments):
        outcome = await self.call(name, **arguments)
        assert isinstance(outcome, ToolSuccess), outcome
        return outcome.text

    async def fails(self, name="diagnostics", **arguments):
        outcome = await self.call(name, **arguments)
        assert isinstance(outcome, ToolFailure), outcome
        return outcome.text

    async def write(self, text, name="a.toy", **context):
        await self.offer()
        ctx = ToolContext(context=None, root=self.root, **context)
        return await self.toolset.after_write(self.put(name, text), ctx)

    @property
    def entries(self):
        lines = self.log.read_text().split("\n")[:-1] if self.log.exists() else []
        return [json.loads(line) for line in lines]

    def logged(self, key):
        return [entry[key] for entry in self.entries if key in entry]

    def heard(self, method):
        return [each.get("params") for each in self.entries if each.get("method") == method]

    @property
    def running(self):
        return [pid for pid in self.logged("pid") + self.logged("child") if alive(pid)]


@pytest.fixture
async def bench(tmp_path):
    """Afterwards no process or thread may be left."""
    threads = set(threading.enumerate())
    bench = Bench(tmp_path.resolve())
    bench.put("a.toy", "one two\n")
    yield bench
    for toolset in bench.toolsets:
        await toolset.aclose()
    await asyncio.get_running_loop().shutdown_default_executor()
    await until(lambda: not bench.running and set(threading.enumerate()) <= threads)
