"""A client for a real server process. It holds every message that it gets to the schema."""

import asyncio
import json
import os
import sys
import sysconfig
from asyncio.subprocess import PIPE
from collections import defaultdict
from contextlib import AsyncExitStack, suppress
from functools import cache
from importlib.resources import files
from itertools import count
from pathlib import Path

import jsonschema_rs
import pytest

RUNABLY_SERVE = [Path(sysconfig.get_path("scripts"), "runably"), "serve"]
SCHEMA_TEXT = files("runably_server").joinpath("protocol.schema.json").read_text()
SCHEMA = json.loads(SCHEMA_TEXT)
METHODS = {row["name"]: row for row in SCHEMA["server_methods"]}
CALLBACKS = {row["name"]: row for row in SCHEMA["client_methods"]}
HANG = {"type": "hang"}


def call(name, /, **arguments):
    return {"type": "tool_call", "name": name, "arguments": arguments}


def tool(name, **options):
    return {"name": name, "description": "For a test.", "parameters": {"type": "object"}} | options


@cache
def validator(reference):
    closed = {
        name: each | {"additionalProperties": False} if "properties" in each else each
        for name, each in SCHEMA["$defs"].items()
    }
    return jsonschema_rs.validator_for({"$ref": reference, "$defs": closed})


def checked(value, schema):
    validator(schema["$ref"]).validate(value)
    return value


class RefusedError(Exception):
    def __init__(self, error):
        super().__init__(f"{error['data']['kind']}: {error['message']}")
        self.kind, self.code = error["data"]["kind"], error["code"]


def refused(kind, text=""):
    return pytest.raises(RefusedError, match=f"(?s)^{kind}: .*{text}")


class Request:
    """Await it for its result."""

    def __init__(self, request_id, method):
        self.id, self.method = request_id, method
        self.response = asyncio.Future()
        self.events = []
        self.snapshots = []
        self.changed = asyncio.Event()

    def __await__(self):
        response = yield from self.response.__await__()
        if "error" in response:
            raise RefusedError(checked(response["error"], SCHEMA["error"]))
        return checked(response["result"], METHODS[self.method]["result"])

    def of_type(self, kind):
        return [event for event in self.events if event["type"] == kind]

    @property
    def results(self):
        return [event["result"] for event in self.of_type("tool_ended")]

    async def until(self, condition):
        while not condition():
            assert not self.response.done(), self.response.result()
            self.changed.clear()
            await self.changed.wait()

    async def event(self, kind):
        await self.until(lambda: self.of_type(kind))
        return self.of_type(kind)[0]


class Callback:
    """A request from the server."""

    def __init__(self, server, message):
        self.server, self.id, self.params = server, message["id"], message["params"]
        self.cancelled = server.cancels[self.id]

    def respond(self, **result):
        self.server.write(id=self.id, result=result)

    def fail(self, message):
        self.server.write(id=self.id, error={"code": 1, "message": message})


class Server:
    def __init__(self, process, folder, log):
        self.process, self._folder, self._log = process, folder, log
        self.unaddressed = asyncio.Queue()
        self.cancels = defaultdict(asyncio.Event)
        self.reading = asyncio.Event()
        self.reading.set()
        self._requests = {}
        self._callbacks = defaultdict(asyncio.Queue)
        self._ids = count(1)
        self._reader = asyncio.create_task(self._read())

    @property
    def stderr(self):
        return self._log.read_text()

    def model(self, *turns, **script):
        path = self._folder / f"scenario-{os.urandom(6).hex()}.json"
        path.write_text(json.dumps({"turns": turns, **script}))
        return f"test/{path}"

    def write_raw(self, data):
        self.process.stdin.write(data)

    def write(self, **members):
        self.write_raw(json.dumps({"jsonrpc": "2.0", **members}).encode() + b"\n")

    def expect(self, method, request_id=None):
        request = Request(request_id or next(self._ids), method)
        self._requests[request.id] = request
        return request

    def __call__(self, method, /, **params):
        request = self.expect(method)
        self.write(id=request.id, method=method, params=params)
        return request

    def notify(self, method, /, **params):
        self.write(method=method, params=params)

    def send(self, *turns, prompt="Go.", **params):
        model = {"model": self.model(*turns)} if turns else {}
        return self("send", **{"session": self.session, "prompt": prompt} | model | params)

    async def initialize(self, **params):
        self.greeting = await self("initialize", protocol_version=1, **params)
        self.session = (await self("create_session"))["id"]
        return self

    async def callback(self, method):
        return await self._next(self._callbacks[method])

    async def complaint(self):
        """The next error that names no request."""
        return RefusedError(checked(await self._next(self.unaddressed), SCHEMA["error"]))

    async def exit(self):
        self.reading.set()
        await self._reader
        return await self.process.wait()

    async def close(self):
        self.process.stdin.close()
        try:
            return await asyncio.wait_for(self.exit(), 60)
        finally:
            with suppress(ProcessLookupError):
                self.process.kill()

    async def _next(self, queue):
        getting = asyncio.create_task(queue.get())
        await asyncio.wait([getting, self._reader], return_when=asyncio.FIRST_COMPLETED)
        assert not getting.cancel(), f"The server has gone.\n{self.stderr}"
        return getting.result()

    async def _read(self):
        try:
            while await self.reading.wait() and (line := await self.process.stdout.readline()):
                self._take(json.loads(line))
        finally:
            for request in self._requests.values():
                request.response.cancel()
                request.changed.set()

    def _take(self, message):
        assert message["jsonrpc"] == "2.0"
        if method := message.get("method"):
            params = checked(message["params"], CALLBACKS[method]["params"])
            assert ("id" not in message) == CALLBACKS[method]["notification"]
        if method in ("event", "snapshot"):
            request = self._requests[params["request"]]  # It is gone once it has its response.
            getattr(request, f"{method}s").append(params[method])
            request.changed.set()
        elif method == "cancel":
            self.cancels[params["request"]].set()
        elif method:
            self._callbacks[method].put_nowait(Callback(self, message))
        elif message["id"] is None:
            self.unaddressed.put_nowait(message["error"])
        else:
            request = self._requests.pop(message["id"])
            request.response.set_result(message)
            request.changed.set()


class Servers:
    """Every one that a test starts has the same home, and so the same store."""

    def __init__(self, folder, cleanup):
        self._folder, self._cleanup = folder, cleanup
        kept = ("PATH", "LD_LIBRARY_PATH", "COVERAGE_", "PYTHONPYCACHEPREFIX", "PYTHONDONTWRITE")
        self.env = {name: value for name, value in os.environ.items() if name.startswith(kept)} | {
            "HOME": str(folder / "user"),
            "PYTHON_KEYRING_BACKEND": "keyring.backends.fail.Keyring",
            "PYTHONWARNINGS": "error",
            "RUNABLY_HOME": str(folder / "home"),
            "RUNABLY_OFFLINE": "1",
        }

    async def start(self, command=RUNABLY_SERVE):
        log = self._folder / f"stderr-{os.urandom(6).hex()}"
        with log.open("w") as stderr:
            process = await asyncio.create_subprocess_exec(
                *command, stdin=PIPE, stdout=PIPE, stderr=stderr, env=self.env, limit=2**30
            )
        server = Server(process, self._folder, log)
        self._cleanup.push_async_callback(server.close)
        return server

    async def __call__(self, **handshake):
        return await (await self.start()).initialize(**handshake)

    async def own_runtime(self, **handshake):
        command = [sys.executable, Path(__file__).with_name("server_host.py")]
        return await (await self.start(command)).initialize(**handshake)


@pytest.fixture
async def servers(tmp_path):
    async with AsyncExitStack() as cleanup:
        yield Servers(tmp_path, cleanup)


@pytest.fixture
async def server(servers):
    started = await servers()
    yield started
    assert await started.close() == 0
    assert started.stderr == ""
