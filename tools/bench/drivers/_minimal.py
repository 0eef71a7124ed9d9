"""The smallest tool loop that completes the workloads, whatever carries its requests.

Each message is encoded once. There are no events, retries, hooks or error handling.
When durable, each message is one SQLite commit (WAL, default synchronous=FULL), and a
conversation starts by reading its messages back, still encoded.
"""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING

import _kit as kit
import msgspec

if TYPE_CHECKING:
    from sqlite3 import Connection

Feed = Callable[[bytes], None]
Post = Callable[[bytearray, Feed], Awaitable[None]]
"""Send a request body and pass each piece of the response body to the callback."""


class Function(msgspec.Struct, gc=False):
    name: str = ""
    arguments: str = ""


class Call(msgspec.Struct, gc=False):
    index: int
    function: Function
    id: str = ""


class Delta(msgspec.Struct, gc=False):
    content: str | None = None
    tool_calls: tuple[Call, ...] = ()


class Choice(msgspec.Struct, gc=False):
    delta: Delta


class Chunk(msgspec.Struct, gc=False):
    choices: list[Choice]


class Arguments(msgspec.Struct):
    key: str


encode = msgspec.json.encode
decode_chunk = msgspec.json.Decoder(Chunk).decode
decode_arguments = msgspec.json.Decoder(Arguments).decode
READ = "SELECT message FROM log WHERE session = ?"
SCHEMA = {"type": "object", "properties": {"key": {"type": "string"}}, "required": ["key"]}
TOOL = {"name": "lookup", "description": kit.lookup.__doc__, "parameters": SCHEMA}
OPTIONS = {
    "stream": True,
    "stream_options": {"include_usage": True},
    "tools": [{"type": "function", "function": TOOL}],
}


class Reply:
    """Assembles one streamed reply. A tool starts as soon as the next call opens."""

    def __init__(self) -> None:
        self.tail = b""
        self.text: list[str] = []
        self.calls: list[tuple[str, list[str]]] = []
        self.running: list[Awaitable[str]] = []

    def feed(self, data: bytes) -> None:
        *events, self.tail = (self.tail + data).split(b"\n\n")
        for event in events:
            if event == b"data: [DONE]":
                return
            for choice in decode_chunk(event[6:]).choices:
                if text := choice.delta.content:
                    self.text.append(text)
                    kit.on_text(text)
                for call in choice.delta.tool_calls:
                    if call.id:
                        if self.calls:
                            self.running.append(asyncio.ensure_future(self.run_last()))
                        self.calls.append((call.id, []))
                    self.calls[call.index][1].append(call.function.arguments)

    def run_last(self) -> Awaitable[str]:
        return kit.lookup(decode_arguments("".join(self.calls[-1][1])).key)

    def message(self) -> dict[str, object]:
        if not self.calls:
            return {"role": "assistant", "content": "".join(self.text)}
        calls = [
            {"id": id_, "type": "function", "function": Function("lookup", "".join(parts))}
            for id_, parts in self.calls
        ]
        return {"role": "assistant", "tool_calls": calls}


def open_db(job: kit.Job) -> "Connection":
    import sqlite3  # Late, to keep it out of `cold`.

    db = sqlite3.connect(f"{job.store}/sessions.db", isolation_level=None)
    db.execute("PRAGMA journal_mode=WAL")
    db.execute("CREATE TABLE IF NOT EXISTS log (session TEXT, message BLOB)")
    return db


async def converse(
    job: kit.Job, db: "Connection | None", post: Post, session_id: str, prompt: str
) -> None:
    system = {"role": "system", "content": kit.INSTRUCTIONS}
    body = bytearray(encode({"model": job.model, **OPTIONS, "messages": [system]}))
    if db:
        body[-2:] = b"%b]}" % b"".join([b"," + data for (data,) in db.execute(READ, (session_id,))])

    def append(message: dict[str, object]) -> None:
        data = encode(message)
        body[-2:] = b",%b]}" % data
        if db:
            db.execute("INSERT INTO log VALUES (?, ?)", (session_id, data))

    append({"role": "user", "content": prompt})
    while True:
        reply = Reply()
        await post(body, reply.feed)
        append(reply.message())
        if not reply.calls:
            break
        for (id_, _), result in zip(reply.calls, [*reply.running, reply.run_last()], strict=True):
            append({"role": "tool", "tool_call_id": id_, "content": await result})


async def recover(job: kit.Job, session_id: str) -> int:
    rows = open_db(job).execute(READ, (session_id,))
    return sum(msgspec.json.decode(data).get("content") == kit.RESULT for (data,) in rows)
