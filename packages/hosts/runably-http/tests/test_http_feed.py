"""What a browser is sent when the events that a stream gets are late, partial or wrong."""

from runably_http import Visible
from runably_http._feed import Feed, History
from runably_http._view import Step, Text
from runably_sdk import (
    Answer,
    Approval,
    FinishReason,
    Message,
    MessageEnded,
    MessageStarted,
    MessageUpdated,
    Role,
    TextDelta,
    TextPart,
    ToolPart,
    Wait,
    WaitAnswered,
)

PROMPT = Message("m1", Role.USER, (TextPart("Go."),), key="u")


def after_deltas(*deltas):
    feed = Feed(Visible(), "u")
    feed.load([PROMPT])
    feed.take(MessageStarted("c", "m2", Role.ASSISTANT))
    for delta in deltas:
        feed.take(MessageUpdated("c", "m2", TextDelta(delta)))
    parts = TextPart("One "), TextPart(""), TextPart("two.")
    stored = Message("m2", Role.ASSISTANT, parts, finish=FinishReason.STOP)
    return feed.take(MessageEnded("c", stored))


def test_a_reply_is_drawn_afresh_only_if_its_deltas_were_not_what_is_stored():
    assert after_deltas("One ", "two.") == []
    assert after_deltas() == [Text("One two.")]
    (update,) = after_deltas("two.")
    assert type(update) is History
    assert update.items[-1] == Step("m2", (Text("One two."),))


def test_an_answer_that_comes_after_the_snapshot_is_shown():
    wait = Wait("w", "c", "p", "refund", {}, Approval("assistant"))
    call = ToolPart("p", "call", "refund", {}, wait=wait)
    feed = Feed(Visible(), "u")
    feed.load([PROMPT, Message("m2", Role.ASSISTANT, (call,), finish=FinishReason.TOOL_CALLS)])

    (update,) = feed.take(WaitAnswered("c", Answer.allow("w")))

    assert (update.id, update.decision) == ("p", Answer.allow("w"))
