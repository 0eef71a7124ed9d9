"""What the agent does: the model's replies, its one tool, and the person who answers."""

from collections import Counter, deque
from dataclasses import asdict, dataclass, replace
from functools import partial
from itertools import count

from hypothesis import strategies as st
from machine_facts import Affected, Invoked, Requested, Returned, current_job

from runably_sdk import (
    Answer,
    Ask,
    Continue,
    Custom,
    ErrorKind,
    Fail,
    FinishReason,
    MockLlmClient,
    Question,
    Remember,
    Retry,
    Tool,
    ToolAborted,
    ToolFailure,
    ToolSpec,
    ToolSuccess,
    ToolWait,
    Turn,
)


@dataclass(frozen=True)
class Work:
    """A call's arguments, which tell the tool how to behave."""

    kind: str = "effect"
    """"read", "effect", or "shared effect" for one that may overlap others."""
    needs: str | None = None
    """The resource that it needs approval for."""
    questions: int = 0
    recovery: str | None = None
    """It fails once, before any effect, and the recovery port then decides this."""
    held: str | None = None
    """Whether it waits for the test "before" its effect or "after" it."""
    sync: bool = False
    serial: int = 0
    edited: bool = False

    @property
    def shared(self):
        return self.kind != "effect"


def _often(usual, *others):
    return st.sampled_from([usual] * (len(others) + 1) + list(others))


_WORK = st.builds(
    Work,
    kind=st.sampled_from(["effect", "effect", "effect", "read", "read", "shared effect"]),
    needs=_often(None, "door", "safe"),
    questions=st.sampled_from([0] * 8 + [1, 2]),
    recovery=st.sampled_from([None] * 16 + ["retry", "continue", "fail", "ask", "ask"]),
    held=st.sampled_from([None, None, "before", "after"]),
    sync=_often(False, True),
)
_PROSE = {
    "text": lambda turn: turn.text("Let me ", "see."),
    "blank text": lambda turn: turn.text(" "),
    "reasoning": lambda turn: turn.reasoning("Hm."),
    "unknown tool": lambda turn: turn.tool_call("missing", call_id=""),
    "bad arguments": lambda turn: turn.tool_call("work", "{]"),
}
_ENDINGS = {
    "complete": lambda turn: turn,
    "retryable error": lambda turn: turn.error(ErrorKind.SERVER),
    "fatal error": lambda turn: turn.error(ErrorKind.AUTH),
    "no finish": Turn.end_abruptly,
    "silence": Turn.hang,
    "token limit": lambda turn: turn.tool_call("work", {"kind": "effect"}, cut_off=True),
    "refusal": lambda turn: turn.completed(FinishReason.CONTENT_FILTER),
}
_STEP = st.sampled_from(["call"] * 14 + ["pause", "pause", *_PROSE]).flatmap(
    lambda step: _WORK if step == "call" else st.just(step)
)
_REPLY = st.tuples(st.lists(_STEP, max_size=5), _often("complete", *list(_ENDINGS)[1:]))
SCRIPTS = st.lists(_REPLY, min_size=1, max_size=3)
"""The model's next replies. When they run out, it says that it is done."""
PROBE = ([Work("read", needs="door"), Work("read", needs="safe")], "complete")
"""A reply that shows which approvals are remembered."""

CHOICES = st.sampled_from(["yes", "yes", "always", "edit", "no", "later"])
_RECOVERIES = {"retry": Retry("again"), "continue": Continue(), "fail": Fail(), "ask": Ask()}


def answer(wait, choice):
    match wait.kind, choice:
        case _, "no":
            return Answer.deny(wait.id, "No.")
        case "question", _:
            return Answer.reply(wait.id, choice)
        case "retry", "edit":
            return Answer.reply(wait.id, "again")
        case "permission", "edit":
            return Answer.allow(wait.id, arguments={**wait.arguments, "edited": True})
        case "permission", "always" if wait.request.resource:
            return Answer.allow(wait.id, remember=Remember.SESSION)
        case _:
            return Answer.allow(wait.id)


class Scenario:
    def __init__(self, world):
        self.script = deque()
        self.model = MockLlmClient(default=self._reply)
        self._world = world
        self._tool = WorkTool(world)
        self._serials = count(1)

    def equip(self, builder):
        return builder.with_model(self.model).with_toolsets([self._tool]).with_recovery(self)

    async def recover(self, request):
        return _RECOVERIES[request.arguments["recovery"]]

    def _reply(self, request):
        if current_job.get().worker.dead:
            return "Nobody hears this."
        self._world.note(Requested(request))
        turn = Turn()
        for arguments in _repeats(request.messages):
            turn = turn.tool_call("work", arguments)
        if not self.script:
            return turn.text("Done.")
        steps, ending = self.script.popleft()
        for step in steps:
            if isinstance(step, Work):
                arguments = asdict(replace(step, serial=next(self._serials)))
                turn = turn.tool_call("work", arguments, call_id="call_0", chunk_size=80)
            else:
                turn = turn.wait(self._world.held) if step == "pause" else _PROSE[step](turn)
        return _ENDINGS[ending](turn)


def _repeats(messages):
    """The model makes each call that may have had its effect again, up to twice."""
    calls = [call for message in messages for call in message.calls if call.arguments]
    made = Counter(call.arguments["serial"] for call in calls)
    for serial, call in {call.arguments["serial"]: call for call in calls}.items():
        if call.started and isinstance(call.result, ToolAborted) and made[serial] < 3:
            as_it_ran = serial % 2 and call.changed_arguments
            yield as_it_ran or call.arguments


class WorkTool(Tool):
    name = "work"
    spec = ToolSpec(name, "Behaves as its arguments say.", {"type": "object"})

    def __init__(self, world):
        self._world = world
        self._failed = set()

    def is_read_only(self, arguments):
        return Work(**arguments).kind == "read"

    def is_concurrency_safe(self, arguments):
        return Work(**arguments).shared

    async def permission_resource(self, arguments, ctx):
        return Custom(needs) if (needs := Work(**arguments).needs) else None

    async def invoke(self, arguments, ctx):
        work, world = Work(**arguments), self._world
        world.note(Invoked(ctx, arguments))
        early = self._act(work, ctx) if work.held == "after" else None
        finish = partial(self._finish, work, ctx, early)
        if work.sync:
            return await world.in_thread(finish, held=work.held)
        try:
            if work.held:
                await world.held()
        except BaseException:
            world.note(Returned(ctx))
            raise
        return finish()

    def _finish(self, work, ctx, early):
        outcome = early or self._act(work, ctx)
        ctx.progress("Finishing.")
        self._world.note(Returned(ctx))
        return outcome

    def _act(self, work, ctx):
        if len(ctx.answers) < work.questions:
            return ToolWait(Question("Which?"))
        if work.recovery and ctx.part not in self._failed:
            self._failed.add(ctx.part)
            return ToolFailure("It failed.", recoverable=True, retry_options=("again",))
        if work.kind != "read":
            self._world.note(Affected(ctx))
        return ToolSuccess(f"Did {work.serial}.")
