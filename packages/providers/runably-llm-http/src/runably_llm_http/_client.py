"""The one model client that speaks HTTP. A dialect tells it what to send and how to read."""

from collections.abc import AsyncGenerator, Callable
from itertools import count
from typing import TYPE_CHECKING, ClassVar

from runably_llm import Endpoint, LlmRequest
from runably_llm_http._access import Access
from runably_llm_http._attempt import Attempt
from runably_llm_http._dialect import Dialect, Framing, WireRequest
from runably_llm_http._errors import ProviderError
from runably_llm_http._headers import endpoint_headers
from runably_llm_http._look_up import look_up
from runably_llm_http._mending import Mending
from runably_llm_http._provider_tools import objection
from runably_llm_http._reply import ReplyReader
from runably_llm_http._report import report
from runably_llm_http._retry import MAX_RETRY_DELAY, retry_delay
from runably_llm_http._row_settings import with_row_settings
from runably_llm_http._sse import SseParser
from runably_models import (
    Clock,
    Error,
    ErrorInfo,
    ErrorKind,
    InvalidInputError,
    Retrying,
    StreamEvent,
    SystemClock,
    sleep,
)

if TYPE_CHECKING:
    import httpx

SILENCE_TIMEOUT = 300.0


class HttpLlmClient:
    """It owns no connection, so it is cheap to make, works on any loop and needs no closing.

    `http_client` stays the host's to close. `clock` times the waits between retries.
    `silence_timeout` is how many seconds a provider may go without adding to its reply.
    That on the provider's row comes first.
    """

    key_name: ClassVar[str | None] = None
    """The header that takes a key, if it is not sent as a bearer token."""
    framing: ClassVar[type[Framing]] = SseParser

    def __init__(
        self,
        endpoint: Endpoint,
        dialect: Dialect,
        *,
        http_client: "httpx.AsyncClient | None" = None,
        clock: Clock | None = None,
        silence_timeout: float = SILENCE_TIMEOUT,
    ) -> None:
        if endpoint.provider.silence_timeout is not None:
            silence_timeout = endpoint.provider.silence_timeout
        if not silence_timeout > 0:
            raise InvalidInputError(
                f"`silence_timeout` is {silence_timeout!r}. Give a positive number of seconds."
            )
        self.endpoint = endpoint
        self._dialect = dialect
        self._http_client = http_client
        self._clock = clock or SystemClock()
        self._silence_timeout = silence_timeout
        self._headers = endpoint_headers(endpoint)

    async def stream(self, request: LlmRequest) -> AsyncGenerator[StreamEvent, None]:
        request = with_row_settings(request, self.endpoint.provider)
        if why := objection(self._dialect, request):
            yield Error(report(ProviderError(ErrorKind.CONFIGURATION, why), self.endpoint))
            return
        access = Access(self.endpoint, self.key_name, self._silence_timeout)
        try:
            mending = Mending(request, self.endpoint, self._http_client, self._encode)
        except ProviderError as unsendable:
            yield Error(ErrorInfo(unsendable.kind, unsendable.message))
            return
        retries = 0
        for number in count(1):
            attempt = Attempt(self._clock, self._silence_timeout)
            try:
                await attempt.send(await access.authorised(mending.wire), self._http_client)
                # Not sooner, since what lives through the wait burdens the garbage collector.
                reply = ReplyReader(self._dialect.decoder(mending.sent), self.framing())
                while events := await attempt.read(reply):
                    mending.succeeded()
                    for event in events:
                        yield event
                return
            except ProviderError as raised:
                failure = raised
            finally:
                await attempt.close()
            error = report(failure, access.endpoint)
            if attempt.had_content:
                yield Error(
                    error, failure.retry_after and min(failure.retry_after, MAX_RETRY_DELAY)
                )
                return
            delay = retry_delay(failure, retries + 1) if retries < request.max_retries else None
            # A mended request is another request, so it counts as none, unless all are off.
            if request.max_retries and (
                mending.mend(failure) or (delay is None and mending.mend(failure, last_resort=True))
            ):
                yield Retrying(number, 0, error)
                continue
            if delay is None:
                yield Error(mending.explained(error, failure))
                return
            retries += 1
            yield Retrying(number, delay, error)
            await sleep(self._clock, delay)

    def body(self, request: LlmRequest) -> bytes:
        """What `stream` would send first."""
        request = with_row_settings(request, self.endpoint.provider)
        return Mending(request, self.endpoint, self._http_client, self._encode).wire.body

    async def look_up(self, url: str) -> object:
        """The JSON that the provider gives at that address, or None if it gives none quickly."""
        access = Access(self.endpoint, self.key_name, self._silence_timeout)
        return await look_up(WireRequest(url, self._headers, b"", "GET"), access, self._http_client)

    def _encode(self, request: LlmRequest) -> WireRequest:
        wire = self._dialect.encode(request)
        own = {name.lower(): value for name, value in wire.headers.items()}
        return wire.with_headers(own | self._headers)


class DialectClient(HttpLlmClient):
    """The base of a provider's client, which has only to name its `dialect`."""

    dialect: ClassVar[Callable[[Endpoint], Dialect]]

    def __init__(
        self,
        endpoint: Endpoint,
        *,
        http_client: "httpx.AsyncClient | None" = None,
        clock: Clock | None = None,
        silence_timeout: float = SILENCE_TIMEOUT,
    ) -> None:
        super().__init__(
            endpoint,
            type(self).dialect(endpoint),
            http_client=http_client,
            clock=clock,
            silence_timeout=silence_timeout,
        )
