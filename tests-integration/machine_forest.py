"""Agents that delegate: what they do, and the promises that hold between their conversations."""

from collections import defaultdict, deque
from typing import NamedTuple

from hypothesis import strategies as st
from machine_facts import Affected, Ended, Leased, Requested, Stored, current_job
from machine_loop import at_once
from machine_record import Dossier

from runably_sdk import (
    AgentDefinition,
    AgentTool,
    CallAnswered,
    CallParked,
    CallSettled,
    Delegation,
    ErrorKind,
    ExitReason,
    FinishReason,
    MessageAdded,
    MockLlmClient,
    ReplyFinished,
    Role,
    RunablyError,
    RunClosed,
    RunResult,
    StepFailed,
    ToolContext,
    ToolSuccess,
    Turn,
    WorkflowFailed,
    tool,
    verify_protocol_invariants,
)


def _plans(depth):
    """A task's calls, each a tool's name or a child's plan. One branch goes `depth` down."""
    tools = st.sampled_from(["pay", "write", "slow"])
    leaves = st.lists(tools, min_size=1, max_size=2)
    if not depth:
        return leaves
    beside = st.lists(tools | leaves, max_size=1)
    return st.builds(lambda a, child, b: [*a, child, *b], beside, _plans(depth - 1), beside)


PLANS = st.sampled_from([3, 3, 3, 2, 1]).flatmap(_plans)


def _prompts(messages):
    return [m.text for m in messages if m.role is Role.USER and not m.synthetic]


class Forest:
    """Each prompt names a task. The model makes each of its calls once, and then answers."""

    def __init__(self, world):
        self.model = MockLlmClient(default=self._reply)
        self._world = world
        self._plans = {}

    def plant(self, task, plan):
        self._plans[task] = {f"{task}/{number}": step for number, step in enumerate(plan)}
        for name, step in self._plans[task].items():
            if isinstance(step, list):
                self.plant(name, step)
        return task

    def equip(self, builder):
        async def write(prompt: str, ctx: ToolContext) -> str:
            self._world.note(Affected(ctx))
            return "Done."

        async def slow(prompt: str, ctx: ToolContext) -> str:
            self._world.note(Affected(ctx))
            await self._world.held()
            return "Done."

        builder.with_toolsets([AgentTool(), write, slow, tool(write, name="pay", approval=True)])
        builder.with_agents(AgentDefinition("helper", description="Helps."))
        return builder.with_model(self.model)

    def _reply(self, request):
        if current_job.get().worker.dead:
            return "Nobody hears this."
        self._world.note(Requested(request))
        task = _prompts(request.messages)[-1]
        made = {call.arguments.get("prompt") for m in request.messages for call in m.calls}
        turn = Turn().text(f"On {task}.")
        for name, step in self._plans[task].items():
            if name not in made:
                kind, whom = (
                    ("agent", {"agent": "helper"}) if isinstance(step, list) else (step, {})
                )
                turn = turn.tool_call(kind, {**whom, "prompt": name}, call_id="call_0")
        return turn


class _Link(NamedTuple):
    conversation: str
    part: str


class ForestReferee:
    def __init__(self, world):
        self.known = defaultdict(Dossier)
        self._world = world
        self._parents = {}
        self._homes = {}
        """The conversation of each task that has been started."""
        self._finished = set()
        self._recent = deque(maxlen=60)

    @property
    def questions(self):
        waits = (wait for known in self.known.values() for wait in known.waits)
        return [wait for wait in waits if not isinstance(wait.request, Delegation)]

    def is_wanted(self, conversation):
        """Whether each call above it is still open."""
        if not (link := self._parents.get(conversation)):
            return True
        call = self.known[link.conversation].calls[link.part]
        return call.result is None and self.is_wanted(link.conversation)

    def review(self):
        world = self._world
        try:
            while world.unreviewed:
                job, fact = world.unreviewed.popleft()
                if isinstance(fact, Stored | Affected | Ended | Leased):
                    self._recent.append((job, fact))
                self._judge(job, fact)
                job.facts.append(fact)
            self._check_store()
        except AssertionError as breach:
            lines = (f"job {world.jobs.index(job)}: {fact!r:.240}" for job, fact in self._recent)
            breach.add_note("\n".join(["The last facts:", *lines]))
            raise

    def _judge(self, job, fact):
        match fact:
            case Requested(request):
                verify_protocol_invariants(request.messages)
                task = _prompts(request.messages)[-1]
                assert task not in self._finished, "A finished task was paid for again."
            case Affected(ctx):
                known = self.known[ctx.conversation]
                call = known.calls[ctx.part]
                assert ctx.part not in known.affected, "A call had its effect twice."
                assert call.marks, "An effect began before its started mark was stored."
                assert call.approval or not (call.wait or call.answered), "It was not allowed."
                known.learn(job, fact)
            case Stored(conversation, entry):
                self._judge_entry(conversation, entry)
                self.known[conversation].learn(job, fact)
            case Ended(RunResult(error=error)):
                assert not error or error.kind is ErrorKind.STORAGE, error
            case Ended(WorkflowFailed() as failure):
                assert isinstance(failure.cause, RunablyError | StepFailed), failure
            case Ended(Exception() as error):
                assert isinstance(error, RunablyError), f"{error!r} is not a typed error."

    def _judge_entry(self, conversation, entry):
        known = self.known[conversation]
        match entry:
            case MessageAdded(message) if _prompts([message]):
                assert message.text not in self._homes, "A task was started twice."
                self._homes[message.text] = conversation
                if "/" in message.text:
                    assert conversation in self._parents, (
                        "A child began before its call was stored."
                    )
            case ReplyFinished(FinishReason.STOP):
                self._finished.add(_prompts(known.messages)[-1])
            case CallParked(wait) if isinstance(wait.request, Delegation):
                assert wait.request.child not in self._parents, "A child was handed out twice."
                self._parents[wait.request.child] = _Link(conversation, wait.part)
            case CallAnswered(answer):
                waits = {wait.id: wait for wait in known.waits}
                assert answer.wait in waits, "A closed wait was answered."
                if isinstance(request := waits[answer.wait].request, Delegation):
                    self._check_delivery(self.known[request.child], answer.result)
            case CallSettled(part, result):
                call = known.calls[part]
                assert call.result is None, "A call has two results."
                ends = [answer.result for _, answer in call.answered if answer.result]
                assert ends in ([], [result]), "A child's end was delivered, and then lost."

    def _check_delivery(self, child, result):
        closed = child.entries[-1]
        assert isinstance(closed, RunClosed), "A child that has not ended was reported on."
        assert not child.unsettled, "A child that only waits was reported on."
        assert isinstance(result, ToolSuccess) == (closed.exit is ExitReason.COMPLETED)

    def _check_store(self):
        world = self._world
        for conversation in at_once(world.store.list_conversations()):
            waits = list(at_once(world.store.list_waits(conversation.id)))
            assert waits == self.known[conversation.id].waits
            if parent := conversation.parent:
                calls = self.known[parent.conversation].calls
                assert parent.part in calls, "A child is an orphan: its call is not on record."
        if world.loop.idle:
            assert not world.stray_errors, world.stray_errors
            for job in world.jobs:
                if job.tasks[0].done():
                    assert all(task.done() for task in job.tasks), "A task outlived its run."
