"""A scenario: one agent works through a list of errands, each of which must be done exactly once.

The model and the person keep nothing in memory. The model repeats whatever it has not seen succeed,
and the person allows such a repeat only after looking whether the effect has happened.
"""

from collections.abc import Sequence
from itertools import takewhile
from random import Random
from typing import Any, Literal, NamedTuple

from audit import Effect, Snapshot, Truth, calls_in, ended_with
from children import Parent, expect
from phases import Phase

from runably_sdk import (
    AbortReason,
    Answer,
    Approval,
    ConversationState,
    ConversationStatus,
    LlmRequest,
    Message,
    MockLlmClient,
    Question,
    Remember,
    RunablySDK,
    RunResult,
    SDKBuilder,
    Session,
    ToolContext,
    ToolPart,
    ToolSuccess,
    ToolWait,
    Turn,
    Verdict,
    Wait,
    tool,
    verify_protocol_invariants,
)

_CONVERSATION = "errands"
_PROMPTS = ("Run the first errands.", "Now the rest.")
_REFUSAL = "Leave it."
_TOOLS = ("look", "write", "write_in_thread", "pay", "pay", "order", "order", "choose")


class _Errand(NamedTuple):
    name: str
    tool: str
    prompt: str
    turn: int
    verdict: Literal["allow", "remember", "deny"]


def _plan(random: Random) -> list[_Errand]:
    errands: list[_Errand] = []
    for turn in range(6):
        for _ in range(random.randint(1, 4)):
            kind = random.choice(_TOOLS)
            usual = "remember" if kind == "order" else "allow"
            verdict = "deny" if kind == "pay" and random.random() < 0.25 else usual
            errands.append(
                _Errand(f"errand {len(errands)}", kind, _PROMPTS[turn // 3], turn, verdict)
            )
    return errands


class Errands:
    def __init__(self, random: Random) -> None:
        self._errands = {errand.name: errand for errand in _plan(random)}

    def equip(self, builder: SDKBuilder, parent: Parent, truth: Truth) -> SDKBuilder:
        def act(name: str, ctx: ToolContext[Any]) -> str:
            parent.tell(Phase.IN_EFFECT)
            effect = Effect(name, ctx.part, ctx.idempotency_key)
            truth.effects.append(effect)
            parent.tell(effect)
            parent.tell(Phase.IN_EFFECT)
            return f"Did {name}."

        async def write(name: str, ctx: ToolContext[Any]) -> str:
            return act(name, ctx)

        async def choose(name: str, ctx: ToolContext[Any]) -> str | ToolWait:
            if not ctx.answers:
                return ToolWait(Question(f"How shall I do {name}?"))
            return f"{act(name, ctx)} {ctx.answers[0].text}"

        def look(name: str) -> str:
            return f"Did {name}."

        tools = [
            tool(look, read_only=True),
            write,
            tool(act, name="write_in_thread"),
            tool(write, name="pay", approval=True),
            tool(act, name="order", approval=True),
            choose,
        ]
        return builder.with_toolsets(tools).with_model(MockLlmClient(default=self._reply))

    def _reply(self, request: LlmRequest) -> Turn:
        verify_protocol_invariants(request.messages)
        due = self._due(request.messages)
        turn = Turn().reasoning("What is left?").text("I will ", "see ", "to it.")
        for errand in due:
            if errand.turn == due[0].turn:
                turn = turn.tool_call(errand.tool, {"name": errand.name}, chunk_size=8)
        return turn

    def _due(self, messages: Sequence[Message]) -> list[_Errand]:
        asked = {message.key for message in messages}
        over = {call.arguments["name"] for call in calls_in(messages) if _is_final(call)}
        return [e for e in self._errands.values() if e.prompt in asked and e.name not in over]

    async def carry_on(self, sdk: RunablySDK, truth: Truth, random: Random) -> None:
        session = next(iter(await sdk.list_sessions()), None) or await sdk.create_session()
        begun = await sdk.list_conversations()
        state = await sdk.state(_CONVERSATION) if begun else ConversationState()
        sent = [message.key for message in state.messages if message.key]
        if sent and state.status is not ConversationStatus.IDLE:
            run = await _recover(sdk, session, sent, random)
            await self._answer_all(sdk, run, truth, random)
        for prompt in _PROMPTS:
            run = await sdk.send(session, prompt, conversation=_CONVERSATION, key=prompt)
            await self._answer_all(sdk, run, truth, random)

    async def _answer_all(
        self, sdk: RunablySDK, run: RunResult[str], truth: Truth, random: Random
    ) -> None:
        while run.waits:
            some = random.sample(run.waits, random.randint(1, len(run.waits)))
            run = await sdk.resume(_CONVERSATION, [self._answer(wait, truth) for wait in some])
        expect(not run.error, f"A run failed: {run.error}.")

    def _answer(self, wait: Wait, truth: Truth) -> Answer:
        errand = self._errands[wait.arguments["name"]]
        if not isinstance(wait.request, Approval):
            return Answer.reply(wait.id, f"Reply to {wait.id}.")
        # Only a person who is warned of a repeat goes to look.
        if errand.verdict == "deny" or (wait.request.reason and truth.has_happened(errand.name)):
            return Answer.deny(wait.id, _REFUSAL)
        remember = Remember.SESSION if errand.verdict == "remember" else None
        return Answer.allow(wait.id, remember=remember)

    def check_finished(self, snapshot: Snapshot, truth: Truth) -> None:
        (state,) = snapshot.states
        expect(state.status is ConversationStatus.IDLE, f"The work ended as {state.status}.")
        planned = [
            e.name for e in self._errands.values() if e.tool != "look" and e.verdict != "deny"
        ]
        happened = [effect.name for effect in truth.effects]
        expect(sorted(happened) == sorted(planned), f"Of {planned}, {happened} happened.")
        remembered = False
        for message in state.messages:
            for call in message.calls:
                asked_again = remembered and call.name == "order" and call.answered
                expect(not asked_again or call.repeats, f"A remembered approval was lost: {call}.")
            remembered |= any(g.answer.remember for call in message.calls for g in call.answered)
            _check_answers_were_used(message.calls)


async def _recover(
    sdk: RunablySDK, session: Session, sent: Sequence[str], random: Random
) -> RunResult[str]:
    """Any of the three ways to carry on, except that a new message would decline open waits."""
    new = [] if await sdk.waits(_CONVERSATION) else [f"Go on, {len(sent)}."]
    if prompt := random.choice([None, sent[-1], *new]):
        return await sdk.send(session, prompt, conversation=_CONVERSATION, key=prompt)
    return await sdk.resume(_CONVERSATION)


def _is_final(call: ToolPart) -> bool:
    result = call.result
    return isinstance(result, ToolSuccess) or bool(result and result.text.endswith(_REFUSAL))


def _check_answers_were_used(calls: Sequence[ToolPart]) -> None:
    """Up to a wait that a new message declined, each call that was told to go on did."""
    for call in takewhile(lambda c: _is_final(c) or not ended_with(c, AbortReason.DENIED), calls):
        for given in call.answered[-1:]:
            if given.answer.verdict is not Verdict.DENY:
                done = (
                    isinstance(call.result, ToolSuccess) and given.answer.text in call.result.text
                )
                used = done or ended_with(call, AbortReason.OUTCOME_UNKNOWN)
                expect(used, f"A claimed answer was lost: {call}.")
