"""A server as a child process.

The `mcp` package's own transport bounds no line, keeps no stderr, and leaves behind both what a
server started and, if the host is killed, the server itself.
"""

import asyncio
import json
import os
from collections.abc import AsyncGenerator, Callable
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any

import anyio
from anyio.abc import ObjectReceiveStream, ObjectSendStream
from dotenv import dotenv_values
from mcp.client.stdio import get_default_environment
from mcp.shared.message import SessionMessage
from mcp.types import jsonrpc_message_adapter

from runably_tools_mcp._config import McpStdioServer
from runably_tools_mcp._errors import McpError
from runably_tools_mcp._link import MAX_MESSAGE_BYTES, TOO_LARGE
from runably_tools_mcp._process import GRACE, ServerProcess
from runably_tools_mcp._proxies import network_variables
from runably_tools_mcp._variables import Variables

_KEPT_BYTES = 32 * 1024


class StdioLink:
    def __init__(
        self,
        config: McpStdioServer,
        root: Path | None,
        variables: Variables,
        on_end: Callable[[], None],
    ) -> None:
        self._command = os.path.expanduser(variables.expand(config.command).strip())  # noqa: PTH111
        self._args = [variables.expand(argument) for argument in config.args]
        self._cwd = (root or Path()) / os.path.expanduser(variables.expand(config.cwd or ""))  # noqa: PTH111
        own = config.env
        if config.env_file:
            own = _read_env((root or self._cwd) / variables.expand(config.env_file)) | {**own}
        self._env = get_default_environment() | network_variables() | variables.expand_secrets(own)
        self._on_end = on_end
        self._output = b""
        self._cause: str | None = None
        self.quit = False
        """Whether the server ended the connection."""

    def cause(self) -> str | None:
        return self._cause

    def last_output(self) -> str:
        return self._output.decode(errors="replace")

    @asynccontextmanager
    async def open(self) -> AsyncGenerator[Any]:
        to_client, incoming = anyio.create_memory_object_stream[SessionMessage]()
        outgoing, from_client = anyio.create_memory_object_stream[SessionMessage]()
        with to_client, incoming, outgoing, from_client:
            async with self._running() as (stdin, stdout), anyio.create_task_group() as tasks:
                tasks.start_soon(self._read, stdout, to_client)
                tasks.start_soon(self._write, stdin, from_client)
                try:
                    yield incoming, outgoing
                finally:
                    tasks.cancel_scope.cancel()

    @asynccontextmanager
    async def _running(self) -> AsyncGenerator[tuple[asyncio.StreamWriter, asyncio.StreamReader]]:
        process = ServerProcess()
        collecting = None
        try:
            await self._start(process)
            assert process.stdin
            assert process.stdout
            assert process.stderr
            collecting = asyncio.create_task(self._collect(process.stderr))
            yield process.stdin, process.stdout
        finally:
            with anyio.CancelScope(shield=True):
                await process.stop()
                if collecting:
                    await asyncio.wait([collecting], timeout=GRACE)
                process.close()
            if self.quit:
                code = process.exit_code or 0
                how = f"was ended by signal {-code}" if code < 0 else f"exited with code {code}"
                self._cause = f"It {how}."

    async def _start(self, process: ServerProcess) -> None:
        try:
            with anyio.CancelScope(shield=True):
                await process.start([self._command, *self._args], self._env, self._cwd)
        except (OSError, ValueError) as error:
            raise McpError(
                f"It cannot be started: {error}. Install it, or correct its `command` or `cwd`."
            ) from None

    async def _read(
        self, stdout: asyncio.StreamReader, to_client: ObjectSendStream[SessionMessage]
    ) -> None:
        try:
            while line := await stdout.readline():
                if message := _parse(line):
                    await to_client.send(message)
                else:
                    self._remember(line)
                    await asyncio.sleep(0)  # A flood of noise must not hold up other servers.
            self.quit = True
        except ValueError:
            self._cause = TOO_LARGE
        self._on_end()

    async def _write(
        self, stdin: asyncio.StreamWriter, from_client: ObjectReceiveStream[SessionMessage]
    ) -> None:
        async for outgoing in from_client:
            line = outgoing.message.model_dump_json(by_alias=True, exclude_unset=True)
            with suppress(OSError):  # Reading finds out why.
                stdin.write(f"{line}\n".encode())
                await stdin.drain()

    async def _collect(self, stderr: asyncio.StreamReader) -> None:
        while chunk := await stderr.read(MAX_MESSAGE_BYTES):
            self._remember(chunk)

    def _remember(self, output: bytes) -> None:
        self._output = (self._output + output[-_KEPT_BYTES:])[-_KEPT_BYTES:]


def _read_env(path: Path) -> dict[str, str]:
    if not path.is_file():
        raise McpError(f"Its `envFile`, {path}, is not there.")
    values = dotenv_values(path, interpolate=False, encoding="utf-8-sig")
    return {name: value for name, value in values.items() if value is not None}


def _parse(line: bytes) -> SessionMessage | None:
    try:
        value = json.loads(line.decode("utf-8-sig", "replace"))
        return SessionMessage(jsonrpc_message_adapter.validate_python(value, by_name=False))
    except (ValueError, RecursionError):
        return None
