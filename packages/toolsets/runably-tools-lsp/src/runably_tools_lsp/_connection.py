"""JSON-RPC with one process. It is the only module that imports pygls, which is slow to load.

Messages are left as plain JSON. pygls's own types refuse a whole reply over one field that they do
not expect, so `_protocol` checks just the fields that are used.
"""

import asyncio
import logging
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, Protocol
from uuid import uuid4

from pygls.client import JsonRPCClient
from pygls.exceptions import JsonRpcException
from pygls.io_ import run_async
from pygls.protocol import (
    JsonRPCNotification,
    JsonRPCProtocol,
    JsonRPCRequestMessage,
    JsonRPCResponseMessage,
    default_converter,
)
from pygls.protocol.json_rpc import RPCMessage

from runably_models import JsonObject
from runably_tools_lsp._errors import RefusedError, ServerError
from runably_tools_lsp._launch import Launch
from runably_tools_lsp._process import started
from runably_tools_lsp._wording import one_line

_UNHEARD = logging.Logger(__name__, logging.CRITICAL)
"""For faults that pygls would log and that a result reports anyway."""


class Listener(Protocol):
    def hear(self, method: str, params: Any) -> None: ...

    def answer(self, method: str, params: Any) -> object:
        """Raises `RefusedError` for a request that it does not know."""


class _Rpc(JsonRPCProtocol):
    receive: Callable[[RPCMessage], None]

    def structure_message(self, data: JsonObject) -> Any:
        match data:
            case {"jsonrpc": str(version), "id": int(key) | str(key), "method": str(method)}:
                return JsonRPCRequestMessage(key, method, version, data.get("params"))
            case {"jsonrpc": str(version), "method": str(method)}:
                return JsonRPCNotification(method, version, data.get("params"))
            case {"jsonrpc": str(version), "id": str(key), "result": result}:
                return JsonRPCResponseMessage(key, version, result)
            case _:
                return super().structure_message(data)

    def handle_message(self, message: RPCMessage) -> None:
        self.receive(message)

    def settle(self, response: RPCMessage) -> None:
        super().handle_message(response)

    def send(self, **fields: object) -> None:
        self._send_data({"jsonrpc": self.VERSION, **fields})


class Connection:
    def __init__(self, launch: Launch, listener: Listener) -> None:
        self.failure: str | None = None
        """Why it ended, once it has."""
        self._launch = launch
        self._listener = listener
        self._name = launch.server.name
        self._unanswered_since: float | None = None
        self._changed = asyncio.Event()
        self._ending: asyncio.Future[None] = asyncio.Future()
        self._rpc = _Rpc(JsonRPCClient(), default_converter())  # pyright: ignore[reportArgumentType]
        self._rpc.receive = self._receive
        # At INFO it logs every message, which would copy the workspace's code into the host's log.
        chatter = logging.getLogger(JsonRPCProtocol.__module__)
        chatter.setLevel(chatter.level or logging.ERROR)

    @property
    def silence(self) -> float:
        """For how many seconds the server has owed an answer and said nothing at all."""
        return time.monotonic() - self._unanswered_since if self._unanswered_since else 0

    async def serve(self, root: Path) -> None:
        """Run the process until it ends or `end` is called."""
        try:
            async with started(self._launch, root) as process:
                self._rpc.set_writer(process.stdin)  # pyright: ignore[reportArgumentType]
                self.wake()
                reading = asyncio.create_task(self._read(process.stdout))
                ends = [reading, process.exited, self._ending]
                await asyncio.wait(ends, return_when=asyncio.FIRST_COMPLETED)
                reading.cancel()
                if not self.failure:
                    self.end(await process.last_words())
        except (OSError, ValueError) as error:
            self.end(f"could not be started: {error}.")

    def end(self, reason: str) -> None:
        """The first reason stands."""
        if not self.failure:
            self.failure = f"The language server {self._name} {reason}"
            self._ending.set_result(None)
            self.wake()

    async def until(self, condition: Callable[[], object]) -> None:
        """Wait for what the server says to make the condition true."""
        while not condition():
            if self.failure:
                raise ServerError(self.failure)
            await self._changed.wait()

    def notify(self, method: str, params: object = None) -> None:
        self._send(method=method, **({} if params is None else {"params": params}))

    async def request(self, method: str, params: object = None) -> object:
        await self.until(lambda: self._rpc.writer and not self.failure)
        self._unanswered_since = self._unanswered_since or time.monotonic()
        key = uuid4().hex
        reply = self._rpc.send_request(method, params, msg_id=key)
        try:
            await self.until(reply.done)
            return reply.result()
        except JsonRpcException as error:
            refusal = f"The language server {self._name} refused: {one_line(error.message)}"
            raise RefusedError(refusal, error.code) from error
        finally:
            if reply.cancel():
                self.notify("$/cancelRequest", {"id": key})

    async def _read(self, stdout: asyncio.StreamReader) -> None:
        def give_up(error: Exception, source: object = None) -> None:
            self.end(f"sent a message that cannot be used: {one_line(str(error))}.")

        try:
            await run_async(threading.Event(), stdout, self._rpc, _UNHEARD, give_up)
        except asyncio.IncompleteReadError:
            return  # How it ended says more than the half of a message does.
        except ValueError as error:
            give_up(error)

    def _receive(self, message: RPCMessage) -> None:
        self._unanswered_since = None
        if isinstance(message, JsonRPCNotification):
            self._listener.hear(message.method, message.params)
        elif isinstance(message, JsonRPCRequestMessage):
            try:
                result = self._listener.answer(message.method, message.params)
                self._send(id=message.id, result=result)
            except RefusedError as error:
                self._send(id=message.id, error={"code": error.code, "message": str(error)})
        else:
            self._rpc.settle(message)
        self.wake()

    def _send(self, **fields: object) -> None:
        if not self.failure:
            self._rpc.send(**fields)

    def wake(self) -> None:
        """Have each `until` look at its condition again."""
        self._changed.set()
        self._changed.clear()
