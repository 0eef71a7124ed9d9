"""What really happened, which no kill can erase, and whether the store agrees with it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Self

from children import expect

from runably_sdk import (
    AbortReason,
    Answer,
    Approval,
    Conversation,
    ConversationState,
    ConversationStatus,
    Message,
    Role,
    RunablySDK,
    ToolAborted,
    ToolPart,
    ToolSuccess,
    Verdict,
    verify_protocol_invariants,
)


class Effect(NamedTuple):
    """A tool has an effect by telling the parent this."""

    name: str
    part: str
    key: str


class Asked(NamedTuple):
    """The model is being paid to work on the task that has this answer."""

    answer: str


class Answered(NamedTuple):
    """A run has told its host that it completed."""

    answer: str


@dataclass
class Truth:
    effects: list[Effect] = field(default_factory=list[Effect])
    claimed: list[Answer] = field(default_factory=list[Answer])
    finished: set[str] = field(default_factory=set[str])
    """The answers that a host has been given, or could have read in the store."""

    def has_happened(self, name: str) -> bool:
        return any(effect.name == name for effect in self.effects)


class Snapshot(NamedTuple):
    """Every conversation in the store, as a new process finds it."""

    conversations: Sequence[Conversation]
    states: Sequence[ConversationState]

    @classmethod
    async def take(cls, sdk: RunablySDK) -> Self:
        found = await sdk.list_conversations()
        return cls(found, [await sdk.state(conversation.id) for conversation in found])

    @property
    def answers(self) -> set[str]:
        return {m.text for state in self.states for m in state.messages if m.is_answer}

    @property
    def calls(self) -> list[ToolPart]:
        return [call for state in self.states for call in calls_in(state.messages)]


def calls_in(messages: Sequence[Message]) -> list[ToolPart]:
    return [call for message in messages for call in message.all_calls]


def ended_with(call: ToolPart, reason: AbortReason) -> bool:
    return isinstance(call.result, ToolAborted) and call.result.reason is reason


def audit(snapshot: Snapshot, truth: Truth) -> None:
    for state in snapshot.states:
        _check_history(state)
    _check_children(snapshot)
    _check_effects(snapshot.calls, truth)
    _check_answers(snapshot.calls, truth)


def _check_history(state: ConversationState) -> None:
    expect(state.status is not ConversationStatus.RUNNING, "A dead process still holds a lease.")
    messages = state.messages
    if state.status is not ConversationStatus.IDLE:
        # The last reply may be open, and prompts may be waiting for its calls to end.
        open_calls = (at for at, m in enumerate(messages) if not all(c.result for c in m.calls))
        end = next(open_calls, len(messages) - 1)
        expect(all(m.role is Role.USER for m in messages[end + 1 :]), "A call was left open.")
        messages = messages[:end]
    verify_protocol_invariants(messages)
    keys = Counter(message.key for message in state.messages if message.key)
    expect(set(keys.values()) <= {1}, f"A prompt is stored twice: {keys}.")


def _check_children(snapshot: Snapshot) -> None:
    calls = {call.id: call for call in snapshot.calls}
    for child, state in zip(snapshot.conversations, snapshot.states, strict=True):
        if child.parent:
            call = calls.get(child.parent.part)
            known = call and (call.child == child.id or not (call.child or state.messages))
            expect(known, f"{child.id} is an orphan: its parent has no record of it.")


def _check_effects(calls: Sequence[ToolPart], truth: Truth) -> None:
    for name, times in Counter(effect.name for effect in truth.effects).items():
        expect(times == 1, f"The effect {name!r} happened {times} times.")
    affected = {effect.part: effect for effect in truth.effects}
    for call in calls:
        if effect := affected.pop(call.id, None):
            open_or_done = call.result is None or isinstance(call.result, ToolSuccess)
            honest = open_or_done or ended_with(call, AbortReason.OUTCOME_UNKNOWN)
            expect(call.started and honest, f"{effect} is missing from the record: {call}.")
            first = next(
                other for other in calls if other.started and other.arguments == call.arguments
            )
            expect(effect.key == first.id, f"{effect} does not have the first try's key.")
        elif call.started:
            expect(not isinstance(call.result, ToolSuccess), f"{call} had no effect.")
    expect(not affected, f"{list(affected.values())} is missing from the record.")


def _check_answers(calls: Sequence[ToolPart], truth: Truth) -> None:
    stored = [given.answer for call in calls for given in call.answered]
    for answer in truth.claimed:
        expect(stored.count(answer) == 1, f"The claimed {answer} is not stored exactly once.")
    for call in calls:
        waits = [given.wait for given in call.answered] + ([call.wait] if call.wait else [])
        approvals = [wait for wait in waits if isinstance(wait.request, Approval)]
        expect(len(approvals) <= 1, f"An approval was asked for again: {call}.")
        if any(given.answer.verdict is Verdict.DENY for given in call.answered):
            expect(not call.started, f"A denied call started: {call}.")


def traces(snapshot: Snapshot, truth: Truth) -> dict[str, bool]:
    """What a kill left in the store. Unlike the phase, this is not the dying process's own word."""
    affected = {effect.part for effect in truth.effects}
    pending = [call for call in snapshot.calls if not (call.result or call.wait)]
    ends = [message for state in snapshot.states for message in state.messages[-1:]]
    return {
        "no message yet": not ends,
        "a reply cut short": any(m.role is Role.ASSISTANT and not m.finish for m in ends),
        "an open wait": any(state.waits for state in snapshot.states),
        "an answer not acted on": any(call.answered and not call.started for call in pending),
        "a started mark with no effect": any(c.started and c.id not in affected for c in pending),
        "an effect with no result": any(call.id in affected for call in pending),
    }
