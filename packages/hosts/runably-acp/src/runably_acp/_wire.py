"""Messages on standard input and output.

The library's own reader takes a line of any length, ignores a batch, and ends at deep nesting.
"""

import asyncio
import json
import os
import re
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from typing import Any, TypeAlias, cast

from acp import RequestError

Message: TypeAlias = dict[str, Any]

_MAX_MIB = 64
_MAX_BYTES = _MAX_MIB * 1024 * 1024
_LAST_WORDS = 2.0
_PARSE_ERROR, _INVALID_REQUEST = -32700, -32600
_STDIN, _STDOUT, _STDERR = 0, 1, 2
_ENVELOPE = re.compile(rb'([^{]{0,8}\{[^{]{1,1024}?),\s*"(params|result|error)"\s*:')


class Wire:
    """The library's `Transport`. Whoever waits on a message that cannot be read is told why."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader = reader
        self._writer = writer
        self.after_new_session: Callable[[str], Awaitable[None]] | None = None

    async def send(self, message: Message) -> None:
        self._write(message)
        match message:
            case {"result": {"sessionId": str(session)}} if self.after_new_session:
                await self.after_new_session(session)
            case _:
                pass
        await self._writer.drain()

    async def receive(self) -> Message | None:
        with suppress(ConnectionError):
            while not self._reader.at_eof():
                if not (line := await self._line()).strip():
                    continue
                try:
                    return _decode(line)
                except RequestError as error:
                    request, is_response = _addressee(line)
                    failure = {"jsonrpc": "2.0", "id": request, "error": error.to_error_obj()}
                    if is_response:
                        return failure
                    await self._refuse(failure)
        return None

    async def close(self) -> None:
        """The streams are `standard_streams`' to close, once the runs have been stopped."""

    def _write(self, message: Message) -> None:
        if self._writer.is_closing():
            raise BrokenPipeError("The editor has closed the output.")
        self._writer.write(json.dumps(message, separators=(",", ":")).encode() + b"\n")

    async def _refuse(self, failure: Message) -> None:
        """It seldom waits, since an editor that does not read must still be seen to go."""
        self._write(failure)
        behind = self._writer.transport.get_write_buffer_size() > _MAX_BYTES
        await (self._writer.drain() if behind else asyncio.sleep(0))

    async def _line(self) -> bytearray:
        """One that is too long is cut soon after the limit, and the rest is skipped."""
        line, ended = bytearray(), False
        while not ended:
            try:
                piece, ended = (await self._reader.readuntil(b"\n"))[:-1], True
            except asyncio.IncompleteReadError as last:
                piece, ended = last.partial, True
            except asyncio.LimitOverrunError as long:
                piece = await self._reader.readexactly(long.consumed)
            if len(line) <= _MAX_BYTES:
                line += piece
        return line


@asynccontextmanager
async def standard_streams() -> AsyncGenerator[Wire]:
    """Taken over for good, so that no tool or child process can reach them."""
    loop, reader = asyncio.get_running_loop(), asyncio.StreamReader()
    incoming, _ = await loop.connect_read_pipe(
        lambda: asyncio.StreamReaderProtocol(reader), os.fdopen(os.dup(_STDIN), "rb", 0)
    )
    outgoing, protocol = await loop.connect_write_pipe(
        lambda: asyncio.StreamReaderProtocol(asyncio.StreamReader()),
        os.fdopen(os.dup(_STDOUT), "wb", 0),
    )
    outgoing.set_write_buffer_limits(0)  # So `drain` returns only when all is written.
    writer = asyncio.StreamWriter(outgoing, protocol, None, loop)
    os.dup2(_STDERR, _STDOUT)
    nothing = os.open(os.devnull, os.O_RDONLY)
    os.dup2(nothing, _STDIN)
    os.close(nothing)
    try:
        yield Wire(reader, writer)
    finally:
        incoming.close()
        with suppress(TimeoutError, ConnectionError):
            await asyncio.wait_for(writer.drain(), _LAST_WORDS)
        if not outgoing.is_closing():
            outgoing.abort()


def _decode(line: bytearray) -> Message:
    if len(line) > _MAX_BYTES:
        problem = f"The message is longer than {_MAX_MIB} MiB. Send less at a time."
        raise RequestError(_INVALID_REQUEST, problem)
    try:
        message = json.loads(line)
    except RecursionError:
        raise RequestError(_INVALID_REQUEST, "The message is nested too deeply.") from None
    except ValueError as error:
        raise RequestError(_PARSE_ERROR, f"The line is not JSON in UTF-8: {error}.") from None
    match message:
        case {"id": list() | dict()}:
            pass
        case {"method": str()} | {"result": _} | {"error": dict()}:
            return cast("Message", message)
        case _:
            pass
    raise RequestError(_INVALID_REQUEST, "The line is not one JSON-RPC request or response.")


def _addressee(line: bytearray) -> tuple[int | str | None, bool]:
    """The id of a line that cannot be read, if that comes early, and whether it is a response."""
    if found := _ENVELOPE.match(line):
        with suppress(ValueError, RecursionError):
            if isinstance(request := json.loads(found[1] + b"}").get("id"), int | str):
                return request, found[2] != b"params"
    return None, False
