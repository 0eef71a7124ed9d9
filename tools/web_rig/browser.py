"""The official clients in Node.js, and what each shows in a form that compares with the store."""

import asyncio
import itertools
import json
import os
from collections.abc import AsyncGenerator, Iterable, Iterator, Sequence
from contextlib import asynccontextmanager
from pathlib import Path
from subprocess import PIPE
from typing import Any

from runably_sdk import Message, ReasoningPart, TextPart

VARIABLE = "RUNABLY_TEST_WEB_CLIENTS"
Line = tuple[Any, ...]


class ScriptError(Exception):
    """The code in a tab threw."""


def find_clients() -> Path | None:
    """The folder that `.ci/web-tools.sh` fills."""
    return Path(folder) if (folder := os.environ.get(VARIABLE)) else None


class Browser:
    def __init__(self, process: asyncio.subprocess.Process) -> None:
        self._process = process
        self._numbers = itertools.count()
        self._calls: dict[int, asyncio.Future[dict[str, Any]]] = {}

    def tab(self, urls: Sequence[str], chat: str = "chat", user: str = "kim") -> "Tab":
        settings = {"urls": urls, "id": chat, "user": user}
        return Tab(self, {"tab": next(self._numbers), "settings": settings})

    async def call(self, request: dict[str, Any]) -> Any:
        assert self._process.stdin
        number = next(self._numbers)
        self._calls[number] = answered = asyncio.Future[dict[str, Any]]()
        self._process.stdin.write(json.dumps(request | {"call": number}).encode() + b"\n")
        if "error" in (answer := await asyncio.shield(answered)):
            raise ScriptError(answer["error"])
        return answer.get("result")

    async def read_answers(self) -> None:
        assert self._process.stdout
        async for line in self._process.stdout:
            answer = json.loads(line)
            self._calls.pop(answer["call"]).set_result(answer)
        for unanswered in self._calls.values():
            unanswered.set_result({"error": "Node.js has ended."})


class Tab:
    def __init__(self, browser: Browser, identity: dict[str, Any]) -> None:
        self._browser = browser
        self._identity = identity

    async def __call__(self, code: str, value: object = None) -> Any:
        """Run the body of an async function of `tab`, `chat`, `agent`, `ai` and `value`."""
        return await self._browser.call(self._identity | {"code": code, "value": value})


@asynccontextmanager
async def open_browser(clients: Path) -> AsyncGenerator[Browser]:
    script = await asyncio.to_thread(Path(__file__).with_suffix(".mjs").read_text)
    command = (clients / "node", "--input-type=module", "--eval", script)
    process = await asyncio.create_subprocess_exec(
        *command, cwd=clients, stdin=PIPE, stdout=PIPE, limit=2**26
    )
    browser = Browser(process)
    reading = asyncio.create_task(browser.read_answers())
    try:
        yield browser
    finally:
        assert process.stdin
        process.stdin.close()
        await asyncio.gather(reading, process.wait())


def lines_stored(messages: Iterable[Message]) -> Iterator[Line]:
    for message in (message for message in messages if not message.synthetic):
        for kind, label in (ReasoningPart, "reasoning"), (TextPart, message.role):
            if text := "".join(part.text for part in message.parts if isinstance(part, kind)):
                yield label, text
        yield from ((call.name, call.arguments, bool(call.result)) for call in message.calls)


def lines_of_chat(messages: Iterable[Any]) -> Iterator[Line]:
    for message in messages:
        for part in message["parts"]:
            if part["type"] in ("text", "reasoning"):
                assert part.get("state") != "streaming", part
                yield message["role"] if part["type"] == "text" else "reasoning", part["text"]
            elif part["type"].startswith("tool-"):
                yield part["type"][5:], part.get("input"), part["state"].startswith("output-")


def lines_of_agent(messages: Sequence[Any]) -> Iterator[Line]:
    answered = {message["toolCallId"] for message in messages if message["role"] == "tool"}
    for message in messages:
        if message["role"] != "tool" and message.get("content"):
            yield message["role"], message["content"]
        for call in message.get("toolCalls", ()):
            arguments = json.loads(call["function"]["arguments"])
            yield call["function"]["name"], arguments, call["id"] in answered
