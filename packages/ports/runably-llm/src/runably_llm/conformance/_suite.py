"""The tests that the author of a client inherits."""

import asyncio
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import AbstractAsyncContextManager, aclosing, suppress
from enum import Enum
from typing import Any, Final, TypeVar

from runably_llm._client import LlmClient, LlmRequest
from runably_llm.conformance._stream import check_stream
from runably_models import (
    Completed,
    Error,
    FinishReason,
    JsonObject,
    Message,
    Retrying,
    Role,
    StreamEvent,
    TextDelta,
    TextPart,
    ToolCallDelta,
    ToolSpec,
    new_message_id,
)

T = TypeVar("T")


class ScriptedReply(Enum):
    """What the fake provider behind a client does, on every request."""

    TEXT = "text"
    """Says `LlmClientSuite.TEXT`, in any number of pieces, and stops."""
    PARALLEL_CALLS = "parallel calls"
    """Makes `LlmClientSuite.CALLS`."""
    FAILURE_AT_OPEN = "failure at open"
    """Answers that it is overloaded, as with HTTP 503."""
    BROKEN_STREAM = "broken stream"
    """Says `LlmClientSuite.TEXT`, and drops the connection."""
    NEVER_FINISHING = "never finishing"
    """Says `LlmClientSuite.TEXT`, and then nothing, with the connection open."""


class LlmClientSuite:
    """Subclass it as `TestYourClient`, and write `open_client` and `open_requests`."""

    TEXT: Final = 'Grüße,\u2028"世界" 🌍\n'
    CALLS: Final[tuple[tuple[str, JsonObject], ...]] = (
        ("weather", {"city": 'Tromsø {"north"}', "days": [1, 2]}),
        ("clock", {}),
    )
    """The name and the arguments of each call."""
    timeout: float = 30
    """How many seconds to wait for what should happen at once."""

    def open_client(self, reply: ScriptedReply) -> AbstractAsyncContextManager[LlmClient]:
        """Your client, on a fake provider that gives `reply`. Use `@asynccontextmanager`."""
        raise NotImplementedError(f"{type(self).__name__} must define `open_client`.")

    def open_requests(self, client: Any) -> int:
        """How many of this client's requests the fake provider is still serving."""
        raise NotImplementedError(f"{type(self).__name__} must define `open_requests`.")

    def test_text_arrives_whole(self) -> None:
        events = self._run(ScriptedReply.TEXT, self._read)
        _expect("the text", _text(events), self.TEXT)
        _expect("the finish", _finish(events), FinishReason.STOP)

    def test_parallel_calls_arrive_in_order(self) -> None:
        events = self._run(ScriptedReply.PARALLEL_CALLS, self._read)
        calls = {e.index: (e.name, e.arguments) for e in events if isinstance(e, ToolCallDelta)}
        _expect("the calls, by index,", calls, dict(enumerate(self.CALLS)))
        _expect("the finish", _finish(events), FinishReason.TOOL_CALLS)

    def test_requests_at_the_same_time_stay_apart(self) -> None:
        async def read_two(client: LlmClient) -> list[list[StreamEvent]]:
            return list(await asyncio.gather(self._read(client), self._read(client)))

        texts = [_text(events) for events in self._run(ScriptedReply.TEXT, read_two)]
        _expect("the texts of two requests", texts, [self.TEXT] * 2)

    def test_a_failure_at_open_is_an_error_event(self) -> None:
        events = self._run(ScriptedReply.FAILURE_AT_OPEN, self._read)
        _expect_retryable_error(events)
        retries = [event for event in events if isinstance(event, Retrying)]
        _expect("the retries, with `max_retries=0`,", retries, [])

    def test_a_broken_stream_is_an_error_and_is_not_retried(self) -> None:
        events = self._run(
            ScriptedReply.BROKEN_STREAM, lambda client: self._read(client, retries=2)
        )
        _expect_retryable_error(events)
        _expect("the text before the break", _text(events), self.TEXT)

    def test_closing_the_stream_cancels_the_request(self) -> None:
        async def close(client: LlmClient) -> None:
            stream = await self._open_until_text(client)
            await self._within(stream.aclose(), "Closing the stream did not return")
            await self._released(client, "was closed")

        self._run(ScriptedReply.NEVER_FINISHING, close)

    def test_cancelling_the_reader_cancels_the_request(self) -> None:
        async def cancel(client: LlmClient) -> None:
            stream = await self._open_until_text(client)
            await self._within(_cancel_a_read(stream), "The cancelled stream did not stop")
            await self._released(client, "was cancelled")

        self._run(ScriptedReply.NEVER_FINISHING, cancel)

    def _run(self, reply: ScriptedReply, check: Callable[[LlmClient], Awaitable[T]]) -> T:
        async def main() -> T:
            async with self.open_client(reply) as client:
                return await check(client)

        return asyncio.run(main())

    def _request(self, retries: int = 0) -> LlmRequest:
        return LlmRequest(
            messages=[Message(new_message_id(), Role.USER, (TextPart("Hello."),))],
            tools=[ToolSpec(name, "A tool.", {"type": "object"}) for name, _ in self.CALLS],
            max_retries=retries,
        )

    async def _read(self, client: LlmClient, retries: int = 0) -> list[StreamEvent]:
        stream = client.stream(self._request(retries))
        events = await self._within(_drain(stream), "The stream did not end")
        check_stream(events)
        await self._released(client, "ended")
        return events

    async def _open_until_text(self, client: LlmClient) -> AsyncGenerator[StreamEvent, None]:
        stream = client.stream(self._request())

        async def first_text() -> None:
            async for event in stream:
                if isinstance(event, TextDelta):
                    return

        await self._within(first_text(), "A client streams text as it comes, but none came")
        _expect("the open requests, while a reply streams,", self.open_requests(client), 1)
        return stream

    async def _released(self, client: LlmClient, how: str) -> None:
        async def poll() -> None:
            while self.open_requests(client):  # noqa: ASYNC110
                await asyncio.sleep(0.005)

        await self._within(poll(), f"The stream {how}, but its request did not end")

    async def _within(self, work: Awaitable[T], complaint: str) -> T:
        with suppress(TimeoutError):
            async with asyncio.timeout(self.timeout):
                return await work
        raise AssertionError(f"{complaint} within {self.timeout} seconds.")


async def _drain(stream: AsyncGenerator[StreamEvent, None]) -> list[StreamEvent]:
    try:
        async with aclosing(stream):
            return [event async for event in stream]
    except Exception as error:
        raise AssertionError(f"The client raised {error!r}. Yield an `Error` instead.") from error


async def _cancel_a_read(stream: AsyncGenerator[StreamEvent, None]) -> None:
    with suppress(TimeoutError):
        async with asyncio.timeout(0):
            events = await _drain(stream)
        raise AssertionError(f"The client turned a cancel into {events!r}. Let it through.")


def _text(events: list[StreamEvent]) -> str:
    return "".join(event.text for event in events if isinstance(event, TextDelta))


def _finish(events: list[StreamEvent]) -> object:
    return last.finish if isinstance(last := events[-1], Completed) else last


def _expect_retryable_error(events: list[StreamEvent]) -> None:
    if not (isinstance(last := events[-1], Error) and last.error.kind.retryable):
        raise AssertionError(f"Expected an `Error` of a retryable kind, but got {last!r}.")


def _expect(what: str, actual: object, expected: object) -> None:
    if actual != expected:
        raise AssertionError(f"Expected {what} to be {expected!r}, but got {actual!r}.")
