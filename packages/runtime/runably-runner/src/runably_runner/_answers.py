"""Checks answers before they are claimed, so that a bad one costs nothing."""

from collections.abc import Sequence

from msgspec.structs import replace

from runably_event import NoEvents
from runably_functions import schema_problems, to_json_value, to_outcome
from runably_loop import RunControl, RunTools, UntilCancelled, argument_problems, missing_context
from runably_models import (
    Answer,
    Approval,
    ConfigurationError,
    Delegation,
    InvalidInputError,
    OutsideResult,
    Question,
    Remember,
    RetryChoice,
    ToolFailure,
    ToolWait,
    Transcript,
    Verdict,
    Wait,
    WaitNotOpenError,
    storable,
)
from runably_runner._planner import Plan

_OUTSIDE = (Verdict.RETURNED, Verdict.FAILED)
_RUN_NOTHING = (Verdict.DENY, *_OUTSIDE)


def check_answers(plan: Plan, waits: Sequence[Wait], answers: Sequence[Answer]) -> list[Answer]:
    """The answers as they will be stored."""
    unanswered = {wait.id: wait for wait in waits}
    checked: list[Answer] = []
    for answer in answers:
        if not (wait := unanswered.pop(answer.wait, None)):
            raise WaitNotOpenError(answer.wait)
        if answer.verdict not in _RUN_NOTHING and not (
            plan.tools.get(wait.tool) or plan.tools.toolsets
        ):
            raise _no_tool(wait.tool)
        try:
            if not (problem := _wrong_verdict(wait, answer)):
                checked.append(storable(_with_result(plan, wait, answer)))
                problem = _wrong_extras(plan, wait, checked[-1])
        except InvalidInputError as error:
            problem = f"It is not what {wait.tool} returns. {error}"
        except (TypeError, ValueError) as error:
            problem = f"It must hold only JSON values ({error})."
        if problem:
            raise InvalidInputError(f"No answer was taken. That to {wait.id!r} is wrong: {problem}")
    return checked


async def check_runnable(
    plan: Plan, transcript: Transcript, answers: Sequence[Answer], control: RunControl
) -> None:
    """An answer is taken once, so it must not be spent on a call that is bound to fail here."""
    taken = {answer.wait for answer in answers if answer.verdict not in _RUN_NOTHING}
    names = [wait.tool for wait in transcript.waits if wait.id in taken]
    tools = await _tools_at_hand(plan, transcript, names, control)
    for name in names:
        if name not in tools.known:
            raise _no_tool(name)
    if problem := missing_context(tools.offered.values(), plan.info):
        raise ConfigurationError(f"No answer was taken. {problem}")


async def lacking_tool(plan: Plan, transcript: Transcript, control: RunControl) -> str | None:
    """A tool that is not here, though an answer that another process took is waiting for it."""
    due = (call for call in transcript.unsettled if not (call.started or call.wait))
    last = ((call.name, call.answered[-1].answer) for call in due if call.answered)
    names = [name for name, it in last if not (it.result or it.verdict in _RUN_NOTHING)]
    if not names:
        return None
    tools = await _tools_at_hand(plan, transcript, names, control)
    return next((name for name in names if name not in tools.known), None)


async def _tools_at_hand(
    plan: Plan, transcript: Transcript, names: Sequence[str], control: RunControl
) -> RunTools:
    """Toolsets are started only if one of the names may be theirs."""
    tools = RunTools(plan.tools, plan.info, NoEvents().emit)
    if not all(name in tools.known for name in names):
        with UntilCancelled(control.run):
            await tools.refresh(transcript.messages)
    return tools


def _with_result(plan: Plan, wait: Wait, answer: Answer) -> Answer:
    """The wait has the schema, so even a host that lacks the tool takes no wrong result."""
    if not isinstance(request := wait.request, OutsideResult):
        return answer
    result = None
    if answer.verdict is Verdict.FAILED:
        result = ToolFailure(answer.text or "The call failed.")
    elif answer.verdict is Verdict.RETURNED:
        value, tool = answer.value, plan.tools.get(wait.tool)
        if request.returns:
            value = to_json_value(value)
            if found := schema_problems(request.returns, value, "result"):
                raise InvalidInputError("; ".join(found))
            value = tool.read_result(value) if tool else value
        if isinstance(result := to_outcome(value, final=bool(tool and tool.final)), ToolWait):
            raise InvalidInputError("A result cannot be another wait.")
    return replace(answer, value=None, result=result)


def _no_tool(name: str) -> ConfigurationError:
    return ConfigurationError(
        f"No answer was taken, since this runtime has no tool {name!r} to act on it. "
        "Give it that tool, or deny the call."
    )


def _wrong_verdict(wait: Wait, answer: Answer) -> str | None:
    match wait.request, answer.verdict:
        case OutsideResult(), Verdict.ALLOW | Verdict.REPLY:
            return "A call that runs elsewhere takes `returned`, `failed` or `deny`."
        case request, verdict if verdict in _OUTSIDE and not isinstance(request, OutsideResult):
            return f"Only a wait of kind 'result' takes `{verdict}`, and this is {wait.kind!r}."
        case Approval(), Verdict.REPLY:
            return "A request for permission takes `allow` or `deny`."
        case Question() | Delegation(), Verdict.ALLOW:
            return "A question takes `reply` or `deny`."
        case RetryChoice(options=options), Verdict.REPLY if answer.text not in options:
            return f"The options to retry with are {list(options)}."
        case _:
            return None


def _wrong_extras(plan: Plan, wait: Wait, answer: Answer) -> str | None:
    if answer.remember and not (isinstance(wait.request, Approval) and wait.request.resource):
        return "Only the permission to touch a resource can be remembered."
    if answer.remember is Remember.WORKSPACE and not plan.info.session.workspace:
        return "The session has no workspace to remember it for."
    if answer.arguments is not None and (tool := plan.tools.get(wait.tool)):
        return argument_problems(tool, answer.arguments)
    return None
