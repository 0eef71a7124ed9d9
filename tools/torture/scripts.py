"""A scenario: one script makes 50 calls, alone and together, and three of them need an approval."""

import json
from random import Random
from typing import Any

from audit import Asked, Effect, Snapshot, Truth, calls_in
from children import Parent, expect
from phases import Phase

from runably_sdk import (
    Answer,
    CodeMode,
    ConversationStatus,
    ErrorKind,
    LlmRequest,
    MockLlmClient,
    RunablySDK,
    SDKBuilder,
    ToolContext,
    ToolSuccess,
    Turn,
    tool,
)

_CONVERSATION = "script"
_CALLS = 50
_ANSWER = "The script has run."
_SCRIPT = """
import random
tools = {{"look": look, "write": write, "pay": pay}}
async def do(kind, number):
    try:
        return await tools[kind](name=f"call {{number}}", ticket=random.random())
    except RuntimeError:
        return None
done = []
for group in {groups}:
    done += await asyncio.gather(*[do(kind, number) for kind, number in group])
done
"""


class Scripts:
    def __init__(self, random: Random) -> None:
        self._kinds = ["pay"] * 3 + random.choices(["look", "write", "write"], k=_CALLS - 3)
        random.shuffle(self._kinds)
        left, groups = [(kind, n) for n, kind in enumerate(self._kinds)], list[object]()
        while left:
            size = random.randint(1, 4)
            groups.append(left[:size])
            del left[:size]
        self._code = _SCRIPT.format(groups=groups)

    def equip(self, builder: SDKBuilder, parent: Parent, truth: Truth) -> SDKBuilder:
        async def write(name: str, ticket: float, ctx: ToolContext[Any]) -> str:
            parent.tell(Phase.IN_EFFECT)
            effect = Effect(name, ctx.part, ctx.idempotency_key)
            truth.effects.append(effect)
            parent.tell(effect)
            parent.tell(Phase.IN_EFFECT)
            return name

        async def look(name: str, ticket: float) -> str:
            return name

        def find(name: str) -> str | None:
            return name if truth.has_happened(name) else None

        def reply(request: LlmRequest) -> Turn:
            if not (calls := calls_in(request.messages)):
                expect(not (truth.effects or truth.claimed), "The script was asked for again.")
                return Turn().tool_call("run_code", {"code": self._code})
            whole = len(calls) == 1 and isinstance(calls[0].result, ToolSuccess)
            expect(whole, f"The model was asked about {calls}.")
            parent.tell(Asked(_ANSWER))
            return Turn().text(_ANSWER)

        pay = tool(write, name="pay", approval=True, reconcile=find)
        code_mode = CodeMode([tool(look, read_only=True), write, pay])
        return builder.with_toolsets([code_mode]).with_model(MockLlmClient(default=reply))

    async def carry_on(self, sdk: RunablySDK, truth: Truth, random: Random) -> None:
        session = next(iter(await sdk.list_sessions()), None) or await sdk.create_session()
        run = await sdk.send(session, "Run it.", conversation=_CONVERSATION, key="once")
        while run.waits:
            run = await sdk.resume(_CONVERSATION, [Answer.allow(wait.id) for wait in run.waits])
        # Five kills in a row with no call seen through end a run, as they are meant to.
        given_up = run.error and run.error.kind is ErrorKind.CRASH_LOOP
        expect(given_up or not run.error, f"A run failed: {run.error}.")

    def check_finished(self, snapshot: Snapshot, truth: Truth) -> None:
        (state,) = snapshot.states
        if _ANSWER not in snapshot.answers:
            expect(all(call.result for call in snapshot.calls), "A call was left open.")
            return
        expect(state.status is ConversationStatus.IDLE, f"The work ended as {state.status}.")
        *inner, script = snapshot.calls
        expect([call.name for call in inner] == self._kinds, f"The calls were {inner}.")
        answers = sum(len(call.answered) for call in inner)
        expect(answers == 3, f"There were {answers} approvals.")
        assert script.result
        for call, got in zip(inner, json.loads(script.result.text.split("\n")[0]), strict=True):
            unknown = call.name == "write" and call.ended_unseen
            expect(got == (None if unknown else call.arguments["name"]), f"{call} gave {got}.")
