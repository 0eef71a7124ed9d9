"""Two scenarios: agents that delegate three deep, and a workflow whose steps are such trees.

Each prompt names a task in the plan. As with errands, the model and the person remember nothing.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from random import Random
from typing import Any, Literal, NamedTuple

from audit import Answered, Asked, Effect, Snapshot, Truth, calls_in, ended_with
from children import Parent, expect
from phases import Phase

from runably_sdk import (
    AbortReason,
    AgentDefinition,
    AgentTool,
    Answer,
    Approval,
    ConversationState,
    ConversationStatus,
    ExitReason,
    LlmRequest,
    MockLlmClient,
    RunablySDK,
    RunEnded,
    SDKBuilder,
    Session,
    SessionEvent,
    ToolContext,
    ToolPart,
    ToolSuccess,
    Turn,
    Wait,
    WorkflowContext,
    WorkflowSuspended,
    tool,
    verify_protocol_invariants,
)

_ROOT = "root"
_NEVER_MIND = "Never mind."
_REFUSAL = "Leave it."
_STEPS = ("first", "second", "third")
_SUMMARY = "summary"


class _Call(NamedTuple):
    name: str
    tool: Literal["agent", "write", "pay"]
    turn: int
    fate: Literal["allow", "deny", "overtake", "interrupt"] = "allow"
    """What the person does on being asked about it or, for "interrupt", on seeing it begin."""


def _grow(task: str, depth: int, random: Random) -> Iterator[tuple[str, list[_Call]]]:
    """The calls of a task and of all below it. The first branch reaches `depth`, and must ask."""
    calls = [_Call(f"{task}/0", "agent" if depth else "pay", random.randrange(2))]
    for number in range(1, random.randint(2, 3)):
        kind: Literal["agent", "write", "pay"] = random.choice(["agent", "write", "pay"])
        kind = "write" if kind == "agent" and not depth else kind
        fate = "deny" if kind == "pay" and random.random() < 0.2 else "allow"
        calls.append(_Call(f"{task}/{number}", kind, random.randrange(2), fate))
    yield task, sorted(calls, key=lambda call: call.turn)
    for number, call in enumerate(calls):
        if call.tool == "agent":
            yield from _grow(call.name, random.randrange(depth) if number else depth - 1, random)


def _name(call: ToolPart) -> str:
    return call.arguments.get("prompt") or call.arguments["name"]


def _answer_to(task: str) -> str:
    return f"Finished {task}."


def _is_final(call: ToolPart) -> bool:
    """The model never delegates a task again once a child has had it."""
    refused = call.result and call.result.text.endswith(_REFUSAL)
    return bool(call.child or refused or isinstance(call.result, ToolSuccess))


class _Listener(NamedTuple):
    parent: Parent

    def emit(self, event: SessionEvent) -> None:
        if isinstance(event, RunEnded) and event.result.exit is ExitReason.COMPLETED:
            self.parent.tell(Answered(event.result.text))


class _Forest:
    """What the two scenarios share."""

    def __init__(self, plan: dict[str, list[_Call]], roots: Sequence[str]) -> None:
        self._plan = plan
        self._roots = roots
        self._sdk: RunablySDK

    def _planned(self, name: str) -> _Call:
        return next(call for call in self._plan[name.rpartition("/")[0]] if call.name == name)

    def equip(self, builder: SDKBuilder, parent: Parent, truth: Truth) -> SDKBuilder:
        async def write(name: str, ctx: ToolContext[Any]) -> str:
            parent.tell(Phase.IN_EFFECT)
            effect = Effect(name, ctx.part, ctx.idempotency_key)
            truth.effects.append(effect)
            parent.tell(effect)
            parent.tell(Phase.IN_EFFECT)
            if self._planned(name).fate == "interrupt":
                await self._sdk.interrupt(_ROOT)
            return f"Did {name}."

        def reply(request: LlmRequest) -> Turn:
            verify_protocol_invariants(request.messages)
            task = [m.text for m in request.messages if m.text in self._plan][-1]
            parent.tell(Asked(_answer_to(task)))
            over = {_name(call) for call in calls_in(request.messages) if _is_final(call)}
            if not (due := [call for call in self._plan[task] if call.name not in over]):
                return Turn().text(_answer_to(task))
            turn = Turn().text("I will see to it.")
            for call in (call for call in due if call.turn == due[0].turn):
                delegation = {"agent": "helper", "prompt": call.name}
                arguments = delegation if call.tool == "agent" else {"name": call.name}
                turn = turn.tool_call(call.tool, arguments, call_id="call_0")
            return turn

        builder.with_toolsets([AgentTool(), write, tool(write, name="pay", approval=True)])
        builder.with_agents(AgentDefinition("helper", description="Helps."))
        return builder.with_model(MockLlmClient(default=reply)).with_sink(_Listener(parent))

    async def _open(self, sdk: RunablySDK) -> Session:
        self._sdk = sdk
        return next(iter(await sdk.list_sessions()), None) or await sdk.create_session()

    def _answer(self, wait: Wait, truth: Truth) -> Answer:
        call = self._planned(wait.arguments["name"])
        warned = isinstance(wait.request, Approval) and wait.request.reason
        if call.fate == "deny" or (warned and truth.has_happened(call.name)):
            return Answer.deny(wait.id, _REFUSAL)
        return Answer.allow(wait.id)

    def check_finished(self, snapshot: Snapshot, truth: Truth) -> None:
        begun = [state for state in snapshot.states if state.messages]
        for task, times in Counter(state.messages[0].text for state in begun).items():
            expect(times == 1, f"The task {task!r} was started {times} times.")
        for state in snapshot.states:
            expect(not state.waits, f"Nobody is waiting for the answers to {state.waits}.")
        states = {state.messages[0].text: state for state in begun}
        for root in self._roots:
            self._check_done(root, states, truth)

    def _check_done(self, task: str, states: dict[str, ConversationState], truth: Truth) -> None:
        """All that was planned has happened, except below a call that the person cut short."""
        state = states[task]
        expect(state.status is ConversationStatus.IDLE, f"{task!r} is stranded, {state.status}.")
        if state.messages[-1].text == _answer_to(_NEVER_MIND):
            return
        calls = {_name(call): call for call in calls_in(state.messages)}
        fates = {call.fate for planned in self._plan.values() for call in planned}
        may_stop = fates & {"overtake", "interrupt"}
        for name, kind, _, fate in self._plan[task]:
            call = calls[name]
            if kind != "agent":
                expect(truth.has_happened(name) == (fate != "deny"), f"{name!r} went wrong.")
            elif not (may_stop and ended_with(call, AbortReason.INTERRUPTED)):
                text = call.result and call.result.text
                expect(text == _answer_to(name), f"A child's answer was lost: {call}.")
                self._check_done(name, states, truth)


class Tree(_Forest):
    """In two trees out of five, the person stops everything at a call of the deepest agent."""

    def __init__(self, random: Random) -> None:
        plan = dict(_grow(_ROOT, 3, random))
        deepest = plan[f"{_ROOT}/0/0/0"]
        fates: list[Any] = ["allow", "allow", "allow", "overtake", "interrupt"]
        fate = random.choice(fates)
        deepest[:] = [c._replace(fate=fate) if c.name.endswith("/0") else c for c in deepest]
        super().__init__({**plan, _NEVER_MIND: []}, [_ROOT])

    async def carry_on(self, sdk: RunablySDK, truth: Truth, random: Random) -> None:
        session = await self._open(sdk)
        messages = (await sdk.state(_ROOT)).messages if await sdk.list_conversations() else ()
        sent = [message.key for message in messages if message.key]
        if sent and random.random() < 0.5:
            run = await sdk.resume(_ROOT)
        else:
            prompt = sent[-1] if sent else _ROOT
            run = await sdk.send(session, prompt, conversation=_ROOT, key=prompt)
        while run.exit is not ExitReason.COMPLETED:
            expect(run.waits or run.exit is ExitReason.INTERRUPTED, f"A run failed: {run}.")
            if any(self._planned(wait.arguments["name"]).fate == "overtake" for wait in run.waits):
                run = await sdk.send(session, _NEVER_MIND, conversation=_ROOT, key=_NEVER_MIND)
                continue
            some = random.sample(run.waits, random.randint(bool(run.waits), len(run.waits)))
            through = random.choice([_ROOT, *(wait.conversation for wait in some)])
            run = await sdk.resume(through, [self._answer(wait, truth) for wait in some])


class _Gather:
    name = "gather"

    async def execute(self, ctx: WorkflowContext, tasks: list[str]) -> list[str]:
        return (await ctx.fanout(tasks, lambda ctx, task: ctx.invoke_agent(task))).outputs


class _Report:
    name = "report"

    async def execute(self, ctx: WorkflowContext, tasks: list[str]) -> list[str]:
        answers = (await ctx.descend(_Gather(), tasks)).output
        return [*answers, (await ctx.invoke_agent(_SUMMARY)).text]


class Flow(_Forest):
    """A descent into a fan-out over trees, and then one more step."""

    def __init__(self, random: Random) -> None:
        depths = dict(zip((*_STEPS, _SUMMARY), (3, 1, 0, 0), strict=True))
        plan = dict(each for task, depth in depths.items() for each in _grow(task, depth, random))
        super().__init__(plan, list(depths))

    async def carry_on(self, sdk: RunablySDK, truth: Truth, random: Random) -> None:
        session = await self._open(sdk)
        while True:
            steps = random.sample(_STEPS, len(_STEPS))
            run = await sdk.run_workflow(session, _Report(), steps, run_id="report")
            if not isinstance(run, WorkflowSuspended):
                break
            for wait in random.sample(run.waits, random.randint(1, len(run.waits))):
                await sdk.resume(wait.conversation, [self._answer(wait, truth)])
        wanted = [_answer_to(task) for task in (*steps, _SUMMARY)]
        expect(run.output == wanted, f"The workflow gave {run.output}.")
