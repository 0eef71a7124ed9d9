"""The one model client that speaks HTTP. A dialect tells it what to send and how to read."""

from collections.abc import AsyncGenerator
from itertools import count
from typing import TYPE_CHECKING

from runably_llm import Endpoint, LlmRequest
from runably_llm_http._attempt import Attempt
from runably_llm_http._dialect import Dialect
from runably_llm_http._errors import ProviderError
from runably_llm_http._report import report
from runably_llm_http._retry import retry_delay
from runably_models import (
    Clock,
    Error,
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
    """

    def __init__(
        self,
        endpoint: Endpoint,
        dialect: Dialect,
        *,
        http_client: "httpx.AsyncClient | None" = None,
        clock: Clock | None = None,
        silence_timeout: float = SILENCE_TIMEOUT,
    ) -> None:
        if not silence_timeout > 0:
            raise InvalidInputError(
                f"`silence_timeout` is {silence_timeout!r}. Give a positive number of seconds."
            )
        self.endpoint = endpoint
        self._dialect = dialect
        self._http_client = http_client
        self._clock = clock or SystemClock()
        self._silence_timeout = silence_timeout

    async def stream(self, request: LlmRequest) -> AsyncGenerator[StreamEvent, None]:
        wire = self._dialect.encode(request)
        for number in count(1):
            attempt = Attempt(self._dialect.decoder(request), self._clock, self._silence_timeout)
            try:
                await attempt.send(wire, self._http_client)
                while events := await attempt.read():
                    for event in events:
                        yield event
                return
            except ProviderError as failure:
                error, delay = report(failure, self.endpoint), retry_delay(failure, number)
            finally:
                await attempt.close()
            if delay is None or attempt.had_content or number > request.max_retries:
                yield Error(error)
                return
            yield Retrying(number, delay, error)
            await sleep(self._clock, delay)
