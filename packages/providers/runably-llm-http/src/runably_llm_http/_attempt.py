"""One attempt at a request: the waiting, and the limits on it.

The limits run on the event loop's time, as sockets do, whatever clock the client was given.
"""

from contextlib import suppress
from typing import TYPE_CHECKING

from runably_llm_http._bursts import merged
from runably_llm_http._dialect import WireRequest
from runably_llm_http._errors import MAX_ERROR_BYTES, ProviderError, classify
from runably_llm_http._exchange import Exchange, sender
from runably_llm_http._idle_timeout import IdleTimeout
from runably_llm_http._reply import ReplyReader
from runably_llm_http._retry import obey_headers
from runably_models import Clock, Created, ErrorKind, StreamEvent, UsageDelta

if TYPE_CHECKING:
    import httpx

_DRAIN_TIMEOUT = 0.25  # About what a new connection costs.
_NOT_CONTENT = frozenset({Created, UsageDelta})


class Attempt:
    """Call `send`, then `read` until it gives nothing, and `close` whatever happens."""

    _exchange: Exchange

    def __init__(self, clock: Clock, silence_timeout: float) -> None:
        self.had_content = False
        self._clock = clock
        self._silence_timeout = silence_timeout
        self._idle = IdleTimeout()
        self._opened = False

    async def send(self, wire: WireRequest, client: "httpx.AsyncClient | None") -> None:
        send = await sender(client)
        with self._idle.of(self._silence_timeout):
            self._exchange = await send(wire)
        self._opened = True
        if self._exchange.status >= 300:
            raise self._routed(await self._refusal())

    async def read(self, reply: ReplyReader) -> list[StreamEvent]:
        """The next events, or none once `Completed` has come. Raises `ProviderError`.

        Nothing is given until there is content, so an attempt that is retried leaves no trace.
        """
        while not reply.over:
            known = len(reply.events)
            try:
                with self._idle.of(self._silence_timeout):
                    # Keep-alives give no event, so they count as silence.
                    while len(reply.events) == known and not reply.over:
                        if (chunk := await self._exchange.read()) is None:
                            reply.end()
                        else:
                            reply.feed(chunk)
            except ProviderError as failure:
                reply.break_off(failure)
            else:
                if reply.completed and not self._exchange.is_read:
                    await self._drain()
            if not self.had_content:
                self.had_content = not _NOT_CONTENT.issuperset(map(type, reply.events[known:]))
            if self.had_content and reply.events:
                events, reply.events = reply.events, []
                return merged(events)
        if reply.failure:
            raise self._routed(reply.failure)
        return []

    async def close(self) -> None:
        self._idle.close()
        if self._opened:
            await self._exchange.close()

    def _routed(self, failure: ProviderError) -> ProviderError:
        failure.proxy = self._exchange.proxy
        return failure

    async def _drain(self) -> None:
        """Only a connection whose body was read to its end can serve the next turn."""
        with suppress(ProviderError), self._idle.of(_DRAIN_TIMEOUT):
            await self._read_body()

    async def _refusal(self) -> ProviderError:
        status, headers = self._exchange.status, self._exchange.headers
        if status < 400:
            target = headers.get("location", "another address").partition("?")[0]
            message = f"It redirects to {target}. No redirect is followed: correct the base URL."
            return ProviderError(ErrorKind.INVALID_REQUEST, message, status=status)
        try:
            with self._idle.of(self._silence_timeout):
                failure = classify(await self._read_body(), status)
        except ProviderError as unread:
            # The status still tells the kind. Half a body is not shown: it may end in half a key.
            failure = classify(b"", status)
            failure.message = unread.message
        obey_headers(failure, headers, self._clock.now())
        return failure

    async def _read_body(self) -> bytes:
        body = bytearray()
        while (chunk := await self._exchange.read()) is not None:
            body += chunk
            if len(body) > MAX_ERROR_BYTES:
                raise ProviderError(
                    ErrorKind.INVALID_RESPONSE,
                    f"It sent a body of more than {MAX_ERROR_BYTES:,} bytes, which was refused.",
                )
        return bytes(body)
