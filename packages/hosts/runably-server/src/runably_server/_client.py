"""The other end, as the server calls it."""

import asyncio
from collections.abc import Generator
from contextlib import contextmanager
from itertools import count
from typing import Any, TypeVar

import msgspec

from runably_sdk import RunablyError
from runably_server._callbacks import CANCEL, Method
from runably_server._messages import BadResponse, Response, convert, encode
from runably_server._outbox import Outbox
from runably_server._params import CancelParams, RequestId

P = TypeVar("P")
R = TypeVar("R")

_Reply = asyncio.Future[Response | BadResponse]


class ClientError(RunablyError):
    """The client responded with an error, or with something that cannot be read."""


class ClientGoneError(RunablyError):
    """Nobody will ever know how the work that it was asked for ended."""


class Client:
    def __init__(self, outbox: Outbox) -> None:
        self.outbox = outbox
        self._ids = count(1)
        self._replies: dict[RequestId | None, _Reply] = {}
        self._gone: asyncio.Future[None] = asyncio.Future()
        self._needed: asyncio.Future[None] | None = None

    def notify(self, method: Method[P, None], params: P) -> None:
        self.outbox.add(encode(method=method.name, params=params))

    async def call(self, method: Method[P, R], params: P) -> R:
        """A cancel is passed on to the client, and raised at once."""
        with self._request(method, params) as (request, reply):
            try:
                return _result(method, await reply)
            except asyncio.CancelledError:
                self.notify(CANCEL, CancelParams(request=request))
                raise

    async def call_to_end(self, method: Method[P, R], params: P) -> R:
        """For work whose outcome matters. The first cancel is only passed on to the client."""
        with self._request(method, params) as (request, reply):
            try:
                await self._until_replied_or_gone(reply)
            except asyncio.CancelledError:
                self.notify(CANCEL, CancelParams(request=request))
                await self._until_replied_or_gone(reply)
                if isinstance(response := reply.result(), Response) and response.error is not None:
                    raise
            return _result(method, reply.result())

    def settle(self, response: Response | BadResponse) -> None:
        """One that nobody waits for has crossed with a cancel, and is dropped."""
        if (reply := self._replies.get(response.id)) and not reply.done():
            reply.set_result(response)

    async def until_needed(self, work: asyncio.Future[Any]) -> None:
        """Wait for `work`, but not while a request to the client is open."""
        if not self._replies:
            self._needed = needed = asyncio.Future[None]()
            await asyncio.wait([work, needed], return_when=asyncio.FIRST_COMPLETED)

    def give_up(self) -> None:
        """No more responses will come."""
        self._gone.set_result(None)

    @contextmanager
    def _request(self, method: Method[P, R], params: P) -> Generator[tuple[int, _Reply]]:
        request = next(self._ids)
        if self._needed and not self._needed.done():
            self._needed.set_result(None)
        self.outbox.add(encode(id=request, method=method.name, params=params))
        self._replies[request] = reply = _Reply()
        try:
            yield request, reply
        finally:
            del self._replies[request]

    async def _until_replied_or_gone(self, reply: _Reply) -> None:
        await asyncio.wait([reply, self._gone], return_when=asyncio.FIRST_COMPLETED)
        if not reply.done():
            raise ClientGoneError("The client went away before it responded.")


def _result(method: Method[P, R], response: Response | BadResponse) -> R:
    if isinstance(response, BadResponse):
        raise _unreadable(response.error)
    if response.error is not None:
        raise ClientError(response.error)
    try:
        return convert(response.result, method.result)
    except msgspec.ValidationError as error:
        raise _unreadable(error) from None


def _unreadable(problem: Exception) -> ClientError:
    return ClientError(f"The client ran this to its end, but its result is unreadable: {problem}")
