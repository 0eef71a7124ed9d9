"""A client of each interface. Its methods are the actions that the interface has.

Each allows whatever is asked, and gives the answer, or else how many messages it found.
"""

import asyncio
import base64
import itertools
import os
import resource
import sys
import time
from abc import ABC, abstractmethod
from asyncio.subprocess import DEVNULL, PIPE, Process
from collections.abc import AsyncGenerator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import aiohttp
import msgspec
from beyond.rig import WrongWorkError, require
from servers.plans import ANSWER, MARK

from runably_sdk import (
    Agent,
    Answer,
    ImagePart,
    PermissionMode,
    Prompt,
    RemoteRuns,
    RunablySDK,
    WorkflowOutcome,
)
from wide.application import AGENTS, MCP_SERVER, MODEL, Settings
from wide.features import Table

_PROMPT = f"{MARK} Please see to my order."
_SCHEMA = msgspec.json.schema(Table)
_LONGEST_LINE = 1 << 26
_encode, _decode = msgspec.json.encode, msgspec.json.decode


@dataclass(frozen=True)
class Trial:
    session: str
    chat: str
    folder: Path
    mode: PermissionMode
    size: int
    image: bytes

    @property
    def fanout(self) -> dict[str, object]:
        return {"task": "Explain {input}.", "inputs": [f"part {n}" for n in range(self.size)]}


class Interface(ABC):
    def __init__(self, settings: Settings, cleanup: AsyncExitStack) -> None:
        self._settings = settings
        self._cleanup = cleanup

    @abstractmethod
    async def open(self) -> None: ...

    @abstractmethod
    async def say(self, trial: Trial) -> str: ...

    def cpu(self) -> float:
        """Seconds, of the processes that run Runably."""
        return time.process_time()

    async def _host(self, kind: str) -> Process:
        return await self._cleanup.enter_async_context(_hosting(kind, self._settings))


class ThroughAgent(Interface):
    """A new `Agent` for each request, as a web server makes them."""

    async def open(self) -> None:
        self._storage, self._tools = self._settings.storage(), self._settings.tools()
        self._cleanup.push_async_callback(self._storage.aclose)

    def _agent(self, trial: Trial) -> Agent:
        return Agent(
            MODEL,
            base_url=self._settings.model_url,
            storage=self._storage,
            session=trial.session,
            conversation=trial.chat,
            agent="clerk",
            agents=AGENTS,
            tools=self._tools,
            hooks=self._settings.hooks(),
        )

    async def say(self, trial: Trial, prompt: Prompt = _PROMPT) -> str:
        async with self._agent(trial) as agent:
            async with agent.stream(prompt) as stream:
                async for _ in stream:
                    pass
            run = stream.result
            while run.waits:
                run = await agent.resume([Answer.allow(wait.id) for wait in run.waits])
        return run.text

    async def attach(self, trial: Trial) -> str:
        return await self.say(trial, [_PROMPT, ImagePart("image/png", trial.image)])

    async def extract(self, trial: Trial) -> str:
        async with self._agent(trial) as agent:
            return _encode((await agent.prompt(_PROMPT, output=Table)).output).decode()

    async def queue(self, trial: Trial) -> str:
        async with self._agent(trial) as agent:
            for item in range(trial.size):
                await agent.follow_up(f"Item {item}.")
        return await self.say(trial)

    async def read(self, trial: Trial) -> int:
        async with self._agent(trial) as agent:
            return len((await agent.state()).messages)


class _ThroughRuns(ThroughAgent):
    """The SDK and a fleet have the same calls for running, and an `Agent` is a view of those."""

    _runs: RunablySDK | RemoteRuns

    async def open(self) -> None:
        self._sdk = await self._cleanup.enter_async_context(self._settings.builder().build())
        self._runs = self._sdk

    def _agent(self, trial: Trial) -> Agent:
        return self._runs.agent(session=trial.session, conversation=trial.chat, agent="clerk")

    async def workflow(self, trial: Trial) -> str:
        run: WorkflowOutcome[str] = await self._runs.run_workflow(
            trial.session, "fanout", trial.fanout
        )
        return _fanned_out(trial, run.output)


class ThroughSdk(_ThroughRuns):
    async def fork(self, trial: Trial) -> str:
        return (await self._sdk.fork(trial.chat)).id

    async def compact(self, trial: Trial) -> str:
        return (await self._sdk.compact(trial.chat)).exit


class ThroughFleet(_ThroughRuns):
    async def open(self) -> None:
        from temporalio.client import Client

        from runably_temporal import Fleet

        await super().open()
        self._worker = await self._host("worker")
        require("the worker", await _line(self._worker), b"ready\n")
        temporal = await Client.connect(self._settings.temporal)
        self._runs = Fleet(temporal, self._sdk, task_queue=self._settings.task_queue)

    def cpu(self) -> float:
        return time.process_time() + _cpu_of(self._worker)


class ThroughCommand(Interface):
    """Each command is a process, so its figures include starting up."""

    async def open(self) -> None:
        home = Path(os.environ["RUNABLY_HOME"])
        lines = [f'model = "{MODEL}"', f'base_url = "{self._settings.model_url}"']
        lines.append("code_mode = true")
        if self._settings.extra == "mcp":
            lines += ["[mcp_servers.mock]", f"command = {MCP_SERVER.command!r}"]
            lines.append(f"args = {list(MCP_SERVER.args)}")
        await asyncio.to_thread((home / "settings.toml").write_text, "\n".join(lines))

    def cpu(self) -> float:
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    async def _run(self, trial: Trial, *arguments: str) -> str:
        command = sys.executable, "-m", "runably_cli", *arguments
        process = await asyncio.create_subprocess_exec(
            *command, cwd=trial.folder, stdin=DEVNULL, stdout=PIPE, stderr=PIPE
        )
        output, errors = await process.communicate()
        if process.returncode == 3:
            return await self._run(trial, "answer", trial.chat, "--allow-all")
        if process.returncode:
            raise WrongWorkError(errors.decode()[-800:])
        return output.decode().strip()

    async def say(self, trial: Trial, prompt: str = _PROMPT, *more: str) -> str:
        return await self._run(trial, "run", prompt, "-c", trial.chat, "--mode", trial.mode, *more)

    async def attach(self, trial: Trial) -> str:
        (trial.folder / "photo.png").write_bytes(trial.image)
        return await self.say(trial, f"{_PROMPT} @photo.png")

    async def extract(self, trial: Trial) -> str:
        (trial.folder / "schema.json").write_bytes(_encode(_SCHEMA))
        answer = await self.say(trial, _PROMPT, "--output-schema", "schema.json")
        return _encode(_decode(answer)).decode()

    async def workflow(self, trial: Trial) -> str:
        given = _encode(trial.fanout).decode()
        return _fanned_out(trial, await self._run(trial, "workflow", "fanout", "--input", given))

    async def read(self, trial: Trial) -> int:
        return len(_decode(await self._run(trial, "show", trial.chat, "--json"))["messages"])


class ThroughStdio(Interface):
    async def open(self) -> None:
        self._server, self._ids = await self._host("stdio"), itertools.count()
        await self._call("initialize", protocol_version=1)

    def cpu(self) -> float:
        return _cpu_of(self._server)

    async def _call(self, method: str, **params: object) -> Any:
        assert self._server.stdin
        request = {"jsonrpc": "2.0", "id": next(self._ids), "method": method, "params": params}
        self._server.stdin.write(_encode(request) + b"\n")
        while "method" in (message := _decode(await _line(self._server))):
            pass
        require(f"the error of {method}", message.get("error"), None)
        return message["result"]

    async def _send(self, trial: Trial, **more: object) -> Any:
        where = {"session": trial.session, "conversation": trial.chat, "agent": "clerk"}
        run = await self._call("send", prompt=_PROMPT, **where, **more)
        while waits := run.get("waits"):
            answers = [{"wait": wait["id"], "verdict": "allow"} for wait in waits]
            run = await self._call("resume", conversation=trial.chat, answers=answers)
        require("the run's error", run.get("error"), None)
        return run

    async def say(self, trial: Trial) -> str:
        return (await self._send(trial))["partial_text"]

    async def attach(self, trial: Trial) -> str:
        image = ImagePart("image/png", trial.image)
        return (await self._send(trial, attachments=[image]))["partial_text"]

    async def extract(self, trial: Trial) -> str:
        return _encode((await self._send(trial, output_schema=_SCHEMA))["parsed"]).decode()

    async def queue(self, trial: Trial) -> str:
        for item in range(trial.size):
            await self._call("follow_up", conversation=trial.chat, prompt=f"Item {item}.")
        return await self.say(trial)

    async def workflow(self, trial: Trial) -> str:
        given = {"session": trial.session, "workflow": "fanout", "input": trial.fanout}
        return _fanned_out(trial, (await self._call("run_workflow", **given))["output"])

    async def read(self, trial: Trial) -> int:
        return len((await self._call("state", conversation=trial.chat))["messages"])

    async def fork(self, trial: Trial) -> str:
        return (await self._call("fork", conversation=trial.chat))["id"]

    async def compact(self, trial: Trial) -> str:
        return (await self._call("compact", conversation=trial.chat))["exit"]


class ThroughHttp(Interface):
    """As `useChat` posts, to uvicorn."""

    async def open(self) -> None:
        self._server, self._ids = await self._host("http"), itertools.count()
        client = aiohttp.ClientSession(f"http://127.0.0.1:{int(await _line(self._server))}")
        self._client = await self._cleanup.enter_async_context(client)

    def cpu(self) -> float:
        return _cpu_of(self._server)

    async def _request(self, trial: Trial, path: str = "", message: object = None) -> bytes:
        body = _encode({"id": trial.chat, "messages": [message]}) if message else None
        headers = {"session": trial.session, "content-type": "application/json"}
        method, url = "POST" if message else "GET", f"/api/chat{path}"
        async with self._client.request(method, url, data=body, headers=headers) as response:
            require("the status", response.status, 200)
            return await response.read()

    async def say(self, trial: Trial, files: Sequence[object] = ()) -> str:
        parts = [{"type": "text", "text": _PROMPT}, *files]
        message = {"id": f"post-{next(self._ids)}", "role": "user", "parts": parts}
        reply: list[dict[str, Any]] = []
        while True:
            *frames, _done, _ = (await self._request(trial, message=message)).split(b"\n\n")
            chunks = [_decode(frame.removeprefix(b"data: ")) for frame in frames]
            _take_in(chunks, reply)
            if chunks[-1]["finishReason"] != "tool-calls":
                return "".join(chunk["delta"] for chunk in chunks if chunk["type"] == "text-delta")
            message = {"id": chunks[0]["messageId"], "role": "assistant", "parts": reply}

    async def attach(self, trial: Trial) -> str:
        url = f"data:image/png;base64,{base64.b64encode(trial.image).decode()}"
        return await self.say(trial, [{"type": "file", "mediaType": "image/png", "url": url}])

    async def read(self, trial: Trial) -> int:
        return len(_decode(await self._request(trial, f"/{trial.chat}")))


def _take_in(chunks: list[dict[str, Any]], parts: list[dict[str, Any]]) -> None:
    """Keep as much of a reply as the host needs to be given back, with each approval granted."""
    calls = {part["toolCallId"]: part for part in parts if "toolCallId" in part}
    for chunk in chunks:
        match chunk:
            case {"type": "start-step"}:
                parts.append({"type": "step-start"})
            case {"type": "tool-input-available", "toolCallId": call} if call not in calls:
                calls[call] = chunk | {"type": f"tool-{chunk['toolName']}"}
                parts.append(calls[call])
            case {"type": "tool-approval-request", "toolCallId": call, "approvalId": wait}:
                calls[call].update(
                    state="approval-responded", approval={"id": wait, "approved": True}
                )
            case {"type": "tool-output-available", "toolCallId": call, "output": output}:
                calls[call].update(state="output-available", output=output)
            case _:
                require("the stream's error", chunk.get("errorText"), None)


def _fanned_out(trial: Trial, output: str) -> str:
    require(f"answers in {output:.200}", output.count(ANSWER), trial.size)
    return ANSWER


@asynccontextmanager
async def _hosting(kind: str, settings: Settings) -> AsyncGenerator[Process]:
    command = sys.executable, "-m", "wide.application", kind, _encode(settings).decode()
    process = await asyncio.create_subprocess_exec(
        *command, cwd=Path(__file__).parents[1], stdin=PIPE, stdout=PIPE, limit=_LONGEST_LINE
    )
    try:
        yield process
    finally:
        if process.returncode is None:
            process.terminate()
        await process.communicate()


async def _line(process: Process) -> bytes:
    assert process.stdout
    if not (line := await process.stdout.readline()):
        raise WrongWorkError("The host's process ended.")
    return line


def _cpu_of(process: Process) -> float:
    return time.clock_gettime(~process.pid << 3 | 2)  # Linux's id for another process's CPU clock.


INTERFACES: dict[str, type[Interface]] = {
    "sdk": ThroughSdk,
    "tls": ThroughSdk,
    "agent": ThroughAgent,
    "stdio": ThroughStdio,
    "http": ThroughHttp,
    "fleet": ThroughFleet,
    "command": ThroughCommand,
}
