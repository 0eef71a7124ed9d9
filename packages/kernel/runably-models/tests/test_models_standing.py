import pytest

import runably_models as m
from runably_models import Due, Ended, ExitReason, Paused, Running, Transcript, result_of, standing

PROMPT = [
    m.Request("run", 0, prompt="ask"),
    m.MessageAdded(m.Message("ask", m.Role.USER, (m.TextPart("Go."),))),
    m.RunOpened("run"),
    m.MessageAdded(m.Message("reply", m.Role.ASSISTANT)),
]
OWN = m.Wait("own", "root", "own", "pay", {}, m.Approval("agent"))
BELOW = m.Wait("below", "a", "below", "pay", {}, m.Approval("agent"))
LATER = m.Wait("later", "a", "later", "pay", {}, m.Approval("agent"))
DONE = m.RunClosed(ExitReason.COMPLETED)
STOPPED = m.RunClosed(ExitReason.INTERRUPTED)


def parked(wait):
    return [m.PartAdded(m.ToolPart(wait.part, wait.part, wait.tool, {})), m.CallParked(wait)]


def delegated(*children):
    waits = (m.Wait(name, "root", name, "agent", {}, m.Delegation(name)) for name in children)
    return [entry for wait in waits for entry in parked(wait)]


def pause(*below):
    return m.RunClosed(ExitReason.WAITING_FOR_INPUT, waits_below=below)


@pytest.mark.parametrize(
    ("entries", "children", "wanted"),
    [
        ([], {}, Due()),
        ([DONE], {}, Ended(DONE)),
        ([STOPPED], {}, Ended(STOPPED)),
        ([DONE, m.UsageAdded(m.Usage(5))], {}, Ended(DONE)),
        ([DONE, m.Request("next", 1)], {}, Due()),
        (parked(OWN), {}, Due()),
        ([*parked(OWN), pause()], {}, Paused((OWN,))),
        ([*parked(OWN), pause(), m.CallAnswered(m.Answer.allow("own"))], {}, Due()),
        (delegated("a"), {}, Due(("a",))),
        (delegated("a", "b"), {"a": Ended(DONE), "b": Due()}, Due(("b",))),
        (delegated("a", "b"), {"a": Running(), "b": Due()}, Running(("a", "b"))),
        (delegated("a"), {"a": Ended(DONE)}, Due()),
        (delegated("a"), {"a": Paused((BELOW,))}, Due()),
        ([*delegated("a"), pause()], {"a": Paused((BELOW,))}, Due()),
        ([*delegated("a"), pause(BELOW)], {"a": Paused((BELOW,))}, Paused((BELOW,))),
        ([*delegated("a"), pause(BELOW)], {"a": Paused((LATER,))}, Due()),
        ([*delegated("a"), pause(BELOW)], {"a": Due()}, Due(("a",))),
        ([*delegated("a"), pause(BELOW)], {"a": Ended(STOPPED)}, Due()),
        (
            [*delegated("a"), *parked(OWN), pause(BELOW, OWN)],
            {"a": Paused((BELOW,))},
            Paused((BELOW, OWN)),
        ),
    ],
)
def test_where_a_conversation_stands(entries, children, wanted):
    transcript = Transcript([*PROMPT, *entries])
    assert standing(transcript, children) == wanted
    assert standing(transcript, children, driven=True) == Running()


def reply(text, tokens, cost):
    return [
        m.PartAdded(m.TextPart(text)),
        m.ReplyFinished(m.FinishReason.STOP, m.Usage(tokens), cost),
    ]


CHILD = m.ChildCounted("a", m.Tally(m.Usage(100), 2.0))
HOOK = m.HookError("Careful.")


@pytest.mark.parametrize(
    ("entries", "closed", "wanted"),
    [
        (
            reply("Hi.", 5, 1.0),
            DONE,
            {"text": "Hi.", "usage": m.Usage(5), "cost": 1.0, "id": "run"},
        ),
        (reply("Hi.", 5, None), DONE, {"cost": None}),
        (parked(OWN), pause(), {"waits": (OWN,)}),
        (parked(OWN), STOPPED, {"waits": ()}),
        ([*delegated("a"), CHILD], pause(BELOW), {"waits": (BELOW,), "usage": m.Usage(100)}),
        ([m.HookReported(HOOK)], DONE, {"hook_errors": (HOOK,)}),
        ([], m.RunClosed(ExitReason.TIMEOUT, dropped_text="Hal"), {"partial_text": "Hal"}),
        ([*reply("Hi.", 5, 1.0), m.Request("run", 9)], DONE, {"usage": m.Usage(5), "id": "run"}),
        (
            [*reply("Hi.", 5, None), m.HookReported(HOOK), DONE, m.Request("next", 9)],
            DONE,
            {"usage": m.Usage(), "cost": 0.0, "hook_errors": (), "id": "next"},
        ),
    ],
)
def test_what_came_of_a_run(entries, closed, wanted):
    result = result_of("root", Transcript([*PROMPT, *entries]), closed)
    assert {name: getattr(result, name) for name in wanted} == wanted


@pytest.mark.parametrize("closing", [[], [DONE]])
def test_a_load_from_a_checkpoint_knows_all_of_the_run(closing):
    abandoned = [*delegated("a"), CHILD, m.CallSettled("a", m.ToolFailure("Gone."))]
    whole = Transcript([*PROMPT, *abandoned, *reply("Hi.", 5, 1.0), m.HookReported(HOOK), *closing])
    loaded = Transcript([whole.replacement(whole.messages)])
    assert standing(loaded, {}) == standing(whole, {})
    assert result_of("root", loaded, DONE) == result_of("root", whole, DONE)
    for name in ("request", "run_is_open", "total", "children"):
        assert getattr(loaded, name) == getattr(whole, name)


@pytest.mark.parametrize(
    ("result", "starts"),
    [(m.ToolSuccess("Paid."), 1), (m.ToolAborted("", reason=m.AbortReason.OUTCOME_UNKNOWN), 3)],
)
def test_only_a_turn_that_was_seen_to_end_shows_that_a_driver_can_survive(result, starts):
    turn = [parked(OWN)[0], m.ReplyFinished(m.FinishReason.TOOL_CALLS)]
    restarts = [m.RunOpened("run")] * 2
    assert Transcript([*PROMPT, *turn, *restarts, m.CallSettled("own", result)]).starts == starts
