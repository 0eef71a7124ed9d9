"""A sound client passes the suite, and each check catches a client that is broken in its way."""

import asyncio
import itertools
import json
from contextlib import asynccontextmanager

import pytest

from runably_llm import StreamedCall
from runably_llm.conformance import LlmClientSuite, ScriptedReply, check_stream
from runably_models import (
    Completed,
    Created,
    Error,
    ErrorInfo,
    ErrorKind,
    FinishReason,
    ReasoningDelta,
    Retrying,
    TextDelta,
    ToolCallChunk,
    ToolCallDelta,
    ToolCallStart,
    ToolInputParam,
    Usage,
    UsageDelta,
)

OVERLOADED = ErrorInfo(ErrorKind.SERVER, "Overloaded.")
RETRY = Retrying(1, 0, OVERLOADED)
TEXT = TextDelta(LlmClientSuite.TEXT)
START = ToolCallStart(0, "id", "t")
PARAM = ToolInputParam(0, "a", 1)
WHOLE = ToolCallDelta(0, "id", "t", {})
CALLED = Completed(FinishReason.TOOL_CALLS)


def calls(scripted):
    for index, (name, arguments) in enumerate(scripted):
        call = StreamedCall(index, f"c{index}", name)
        yield call.start()
        yield from call.feed(json.dumps(arguments)) + call.finish()


REPLIES = {
    ScriptedReply.TEXT: [Created(), TEXT, Completed()],
    ScriptedReply.PARALLEL_CALLS: [*calls(LlmClientSuite.CALLS), CALLED],
    ScriptedReply.FAILURE_AT_OPEN: [Error(OVERLOADED)],
    ScriptedReply.BROKEN_STREAM: [TEXT, Error(OVERLOADED)],
    ScriptedReply.NEVER_FINISHING: [Created(), TEXT, asyncio.Event],
}


class Sound:
    def __init__(self, script):
        self.script = script
        self.open = 0

    async def stream(self, request):
        self.open += 1
        try:
            for step in self.script:
                await asyncio.sleep(0)
                if step is asyncio.Event:
                    await asyncio.Event().wait()
                if isinstance(step, Exception):
                    raise step
                yield step
        finally:
            await self.release()

    async def release(self):
        await asyncio.sleep(0)
        self.open -= 1


class Leaks(Sound):
    async def release(self):
        pass


class NeverCloses(Sound):
    async def release(self):
        await asyncio.Event().wait()


class SwallowsCancels(Sound):
    async def stream(self, request):
        try:
            async for event in super().stream(request):
                yield event
        except asyncio.CancelledError:
            yield Error(OVERLOADED)


class Buffers(Sound):
    async def stream(self, request):
        for event in [event async for event in super().stream(request)]:
            yield event


class SharesState(Sound):
    async def stream(self, request):
        self.unsent = list(LlmClientSuite.TEXT)
        while self.unsent:
            yield TextDelta(self.unsent.pop(0))
            await asyncio.sleep(0)
        yield Completed()


class TestASoundClient(LlmClientSuite):
    kind = Sound
    script = None

    @asynccontextmanager
    async def open_client(self, reply):
        yield self.kind(self.script or REPLIES[reply])

    def open_requests(self, client):
        return client.open


def fails(check, complaint, **changes):
    suite = TestASoundClient()
    vars(suite).update(changes)
    (name,) = [name for name in dir(suite) if name.startswith(f"test_{check}")]
    with pytest.raises(AssertionError, match=complaint):
        getattr(suite, name)()


@pytest.mark.parametrize(
    ("check", "script", "complaint"),
    [
        ("text", [TextDelta("Gr??e"), Completed()], "Expected the text to be 'Grüße"),
        ("text", [TEXT, Completed(FinishReason.OTHER)], "Expected the finish"),
        ("text", [TEXT, Error(OVERLOADED)], "Expected the finish .* got Error"),
        ("parallel", [*calls(LlmClientSuite.CALLS[::-1]), CALLED], "Expected the calls"),
        ("parallel", [*calls(LlmClientSuite.CALLS), Error(OVERLOADED)], "Expected the finish"),
        ("a_failure", [OSError("503")], r"raised OSError\('503'\). Yield an `Error`"),
        ("a_failure", [Error(ErrorInfo(ErrorKind.AUTH, ""))], "of a retryable kind"),
        ("a_failure", [RETRY, Error(OVERLOADED)], "max_retries=0"),
        ("a_broken", [TEXT], "just ends"),
        ("a_broken", [TEXT, Completed()], "Expected an `Error`"),
        ("a_broken", [TEXT, TEXT, Error(OVERLOADED)], "text before the break"),
        ("closing", [Completed()], "open requests, while a reply streams"),
    ],
)
def test_a_wrong_reply_fails(check, script, complaint):
    fails(check, complaint, script=script)


@pytest.mark.parametrize(
    ("check", "kind", "complaint"),
    [
        ("requests", SharesState, "texts of two requests"),
        ("cancelling", SwallowsCancels, "turned a cancel into"),
    ],
)
def test_wrong_behaviour_fails(check, kind, complaint):
    fails(check, complaint, kind=kind)


@pytest.mark.parametrize(
    ("check", "kind", "complaint"),
    [
        ("text", Leaks, "ended, but its request did not end"),
        ("text", NeverCloses, "The stream did not end"),
        ("closing", Leaks, "was closed, but its request did not end"),
        ("closing", NeverCloses, "Closing the stream did not return"),
        ("closing", Buffers, "streams text as it comes"),
        ("cancelling", Leaks, "was cancelled, but its request did not end"),
        ("cancelling", NeverCloses, "cancelled stream did not stop"),
    ],
)
def test_what_never_happens_fails(check, kind, complaint, monkeypatch):
    # The event loop ticks each time it looks at its clock, so load cannot cause a timeout.
    ticks = itertools.count(step=0.0001)
    monkeypatch.setattr(asyncio.BaseEventLoop, "time", lambda loop: next(ticks))
    fails(check, complaint, kind=kind, timeout=0.01)


def test_a_suite_that_is_not_filled_in_says_so():
    with pytest.raises(NotImplementedError, match="must define `open_client`"):
        LlmClientSuite().test_text_arrives_whole()
    with pytest.raises(NotImplementedError, match="must define `open_requests`"):
        LlmClientSuite().open_requests(None)


@pytest.mark.parametrize(
    "events",
    [
        [Created(), RETRY, Created(), ReasoningDelta("Hm"), UsageDelta(Usage()), Completed()],
        [START, ToolCallStart(1, "id", "t"), ToolCallDelta(1, "id", "t", {}), WHOLE, CALLED],
        [START, PARAM, ToolCallDelta(0, "id", "t", {}, "bad"), CALLED],
        [START, PARAM, Completed(FinishReason.LENGTH)],
        [START, Error(OVERLOADED)],
    ],
)
def test_the_checker_accepts_a_valid_stream(events):
    check_stream(events)


@pytest.mark.parametrize(
    ("events", "rule"),
    [
        (["text"], "only stream events"),
        ([Completed(), Completed()], "nothing follows"),
        ([Error(OVERLOADED), TEXT], "nothing follows"),
        ([Created(), Created()], "once for each attempt"),
        ([TEXT, Created()], "before any content"),
        ([START, RETRY], "retries only before"),
        ([ToolCallStart(1, "id", "t")], "so this one is 0"),
        ([ToolCallChunk(0, "{")], "lie between"),
        ([START, WHOLE, WHOLE], "lie between"),
        ([START, PARAM, PARAM], "has one `ToolInputParam`"),
        ([START, ToolCallDelta(0, "other", "t", {})], "keeps the id"),
        ([START, PARAM, ToolCallDelta(0, "id", "t", {"a": 1}, "bad")], "has no arguments"),
        ([START, PARAM, WHOLE], "are those of its"),
        ([Completed(FinishReason.BROKEN_OFF)], "ends with `Error`"),
        ([START, WHOLE, Completed()], "not `STOP`"),
        ([START, CALLED], "call 0 was not cut off"),
    ],
)
def test_the_checker_names_the_event_and_the_rule(events, rule):
    with pytest.raises(AssertionError, match=f"Event {len(events) - 1}, .*{rule}"):
        check_stream(events)
