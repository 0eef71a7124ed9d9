"""A scenario: a support desk with handoffs, outside results, timers and guardrails.

Each ticket goes to its specialist, who asks the browser, sleeps, and has one effect. The customer
and the model both repeat a card number, and every third answer is refused.
"""

import asyncio
from random import Random
from typing import Any

from audit import Effect, Snapshot, Truth, calls_in
from children import Parent, expect
from phases import Phase

from runably_sdk import (
    AgentDefinition,
    Answer,
    ErrorKind,
    ExitReason,
    LlmRequest,
    MockLlmClient,
    NoHooks,
    OnPrompt,
    OnReply,
    RunablySDK,
    RunResult,
    SDKBuilder,
    SessionEvent,
    SleepTool,
    ToolContext,
    ToolSuccess,
    Turn,
    tool,
    verify_protocol_invariants,
)

_CONVERSATION = "desk"
_CARD, _BANNED = "4111 1111 1111 1111", "guarantee"
_AGENTS = ("triage", "billing", "shipping")
_NAP = 0.002


class _Guard(NoHooks):
    async def on_prompt(self, state: OnPrompt | OnReply) -> None:
        state.text = state.text.replace(_CARD, "[card]")
        state.refusal = "No." if _BANNED in state.text else None

    on_reply = on_prompt


def _check_clean(seen: object) -> None:
    expect(_CARD not in repr(seen) and _BANNED not in repr(seen), f"A guardrail leaked: {seen}")


class Desk:
    def __init__(self, random: Random) -> None:
        self._tickets = {f"ticket {n}": random.choice(_AGENTS[1:]) for n in range(4)}
        self._refused = [*self._tickets][::3]

    def equip(self, builder: SDKBuilder, parent: Parent, truth: Truth) -> SDKBuilder:
        def was_settled(ticket: str) -> str | None:
            return "Settled." if truth.has_happened(ticket) else None

        @tool(reconcile=was_settled)
        def settle(ticket: str, ctx: ToolContext[Any]) -> str:
            parent.tell(Phase.IN_EFFECT)
            truth.effects.append(effect := Effect(ticket, ctx.part, ctx.idempotency_key))
            parent.tell(effect)
            parent.tell(Phase.IN_EFFECT)
            return "Settled."

        @tool(external=True)
        def locate() -> str: ...

        agents = [AgentDefinition(name, name, handoffs=_AGENTS[1:]) for name in _AGENTS]
        builder.with_agents(*agents).with_hooks(_Guard()).with_model(
            MockLlmClient(default=self._reply)
        )
        return builder.with_toolsets([settle, locate, SleepTool()])

    def _reply(self, request: LlmRequest) -> Turn:
        verify_protocol_invariants(request.messages)
        _check_clean(request)
        start = max(index for index, message in enumerate(request.messages) if message.key)
        ticket, calls = request.messages[start].key or "", calls_in(request.messages[start:])
        done = {call.name for call in calls if isinstance(call.result, ToolSuccess)}
        turn = Turn().text("Your card ", _CARD[:7], _CARD[7:], ".")
        if request.system.sections[0] != self._tickets[ticket]:
            expect("handoff" not in done, f"The handoff of {ticket} was lost.")
            return turn.tool_call("handoff", {"agent": self._tickets[ticket]})
        steps = {"locate": {}, "sleep": {"seconds": _NAP}, "settle": {"ticket": ticket}}
        for name in (left := [name for name in steps if name not in done]):
            turn = turn.tool_call(name, steps[name], chunk_size=8)
        return turn.text(_BANNED) if ticket in self._refused and not left else turn

    async def carry_on(self, sdk: RunablySDK, truth: Truth, random: Random) -> None:
        events: list[SessionEvent] = []
        sdk.subscribe(events.append)
        session = next(iter(await sdk.list_sessions()), None) or await sdk.create_session()
        if random.random() < 0.5:
            await sdk.resume_due()
        for ticket in self._tickets:
            run = await sdk.send(
                session,
                f"My card is {_CARD}.",
                conversation=_CONVERSATION,
                key=ticket,
                agent="triage",
            )
            while run.exit not in (ExitReason.COMPLETED, ExitReason.BLOCKED):
                barred = await sdk.send(session, _BANNED, conversation=_CONVERSATION)
                expect(barred.exit is ExitReason.BLOCKED, "A banned prompt got through.")
                run = await _go_on(sdk, run)
            refused = run.exit is ExitReason.BLOCKED
            expect(refused == (ticket in self._refused), f"{ticket} ended as {run.exit}.")
        _check_clean([events, await sdk.export(_CONVERSATION)])

    def check_finished(self, snapshot: Snapshot, truth: Truth) -> None:
        (state,) = snapshot.states
        happened = [effect.name for effect in truth.effects]
        expect(happened == [*self._tickets], f"These were settled: {happened}.")
        ticket = ""
        for message in state.messages:
            ticket = message.key or ticket
            for call in (c for c in message.calls if isinstance(c.result, ToolSuccess)):
                writer = "triage" if call.name == "handoff" else self._tickets[ticket]
                expect(message.agent == writer, f"{message.agent} made {call}.")
                answers = [given.answer for given in call.answered]
                if call.name == "sleep":
                    expect([a.by for a in answers] == ["clock"], f"It did not wake once: {call}.")
                if call.name == "locate":
                    expect([ToolSuccess(a.wait) for a in answers] == [call.result], f"{call}")
        for name in "handoff", "locate", "sleep":
            made = [
                c for c in snapshot.calls if c.name == name and isinstance(c.result, ToolSuccess)
            ]
            expect(len(made) == len(self._tickets), f"{name} succeeded {len(made)} times.")


async def _go_on(sdk: RunablySDK, run: RunResult[str]) -> RunResult[str]:
    expect(not run.error or run.error.kind is ErrorKind.CRASH_LOOP, f"{run.error}")
    if answers := [Answer.returned(w.id, w.id) for w in run.waits if w.kind == "result"]:
        return await sdk.resume(_CONVERSATION, answers)
    await asyncio.sleep(_NAP)
    return next(iter(await sdk.resume_due()), None) or await sdk.resume(_CONVERSATION)
