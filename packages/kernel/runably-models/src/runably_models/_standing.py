"""Where a conversation stands, and what came of a run. Nothing else decides either.

The first row that fits is the answer:

    a driver holds it                             Running
    its last run ended, and not at a pause        Ended
    a subagent that it waits for is running       Running, with the subagents that can go on
    a subagent that it waits for is due           Due, with the same
    it paused, on just the waits that are open    Paused
    anything else                                 Due

A conversation is due because a request is stored, a crash or a shutdown cut it short, a subagent
has ended, or a wait below it has been answered. Which of these it was makes no difference.
"""

from collections.abc import Mapping
from typing import Any, TypeAlias

from msgspec import UNSET, Struct

from runably_models._ids import ConversationId
from runably_models._journal import RunClosed
from runably_models._results import ExitReason, RunResult
from runably_models._transcript import Transcript
from runably_models._waits import Delegation, Wait


class Due(Struct, frozen=True):
    """It can go on with no person, once these subagents have."""

    children: tuple[ConversationId, ...] = ()


class Running(Struct, frozen=True):
    """As `Due`, but someone is at work on it or below it."""

    children: tuple[ConversationId, ...] = ()


class Paused(Struct, frozen=True):
    """Only a person can move it on. The waits are its own and its subagents'."""

    waits: tuple[Wait, ...]


class Ended(Struct, frozen=True):
    """Nothing more happens without a new request."""

    closed: RunClosed


Standing: TypeAlias = Due | Running | Paused | Ended


def standing(
    transcript: Transcript, children: Mapping[ConversationId, Standing], *, driven: bool = False
) -> Standing:
    """`children` are the subagents that it waits for. One that is left out counts as due."""
    closed = transcript.closed
    if driven:
        return Running()
    if closed and closed.exit is not ExitReason.WAITING_FOR_INPUT:
        return Ended(closed)
    below = {child: children.get(child, Due()) for child in transcript.delegations}
    if going := tuple(child for child, its in below.items() if isinstance(its, Due | Running)):
        running = any(isinstance(its, Running) for its in below.values())
        return Running(going) if running else Due(going)
    if closed and all(isinstance(its, Paused) for its in below.values()):
        waits = waits_for_people(transcript, below)
        if waits == (closed.waits_below or transcript.waits):
            return Paused(waits)
    return Due()


def waits_for_people(
    transcript: Transcript, children: Mapping[ConversationId, Standing]
) -> tuple[Wait, ...]:
    """The open waits, with each for a subagent replaced by those that it has paused on."""
    waits: list[Wait] = []
    for wait in transcript.waits:
        if not isinstance(wait.request, Delegation):
            waits.append(wait)
        elif isinstance(below := children[wait.request.child], Paused):
            waits += below.waits
    return tuple(waits)


def result_of(
    conversation: ConversationId, transcript: Transcript, closed: RunClosed
) -> RunResult[Any]:
    """What came of the transcript's last run, which `closed` ends."""
    paused = closed.exit is ExitReason.WAITING_FOR_INPUT
    return RunResult(
        conversation,
        closed.exit,
        transcript.reply_text + closed.dropped_text,
        transcript.used.usage,
        (closed.waits_below or transcript.waits) if paused else (),
        closed.error,
        transcript.hook_errors,
        transcript.used.cost,
        closed.final.value if closed.final else UNSET,
        final_tool=closed.final and closed.final.tool,
        id=transcript.run,
        agent=transcript.agent,
        refusal=closed.refusal,
        sources=(*transcript.sources.values(),),
    )
