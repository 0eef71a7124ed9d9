"""`runably workflow`: list the workflows, run one, or carry one on."""

import inspect
import json
from argparse import Namespace
from collections.abc import Awaitable, Callable, Iterable
from contextlib import redirect_stdout
from functools import partial
from typing import Any

from msgspec import to_builtins
from msgspec.structs import replace

from runably_cli._driver import Invocation, drive
from runably_cli._json_view import json_line
from runably_cli._next_steps import answer_commands, command_line
from runably_cli._runtime import without_store
from runably_cli._standing import Problem, Standing
from runably_cli._status import Status
from runably_cli._streams import Streams
from runably_cli._workflow_files import load_workflow, their_traceback
from runably_cli._workflow_runs import find_run, recorded
from runably_cli._workspace import folder_of, warn_of_what_is_ignored
from runably_sdk import (
    Answer,
    ConversationId,
    ExitReason,
    InvalidInputError,
    RunablyError,
    RunablySDK,
    StepFailed,
    Wait,
    WorkflowBudget,
    WorkflowCompleted,
    WorkflowFailed,
    WorkflowInterrupted,
    WorkflowOutcome,
    WorkflowSuspended,
    new_workflow_run_id,
)

_HOW_TO_RUN = """
To run one, or your own:
  runably workflow fanout --input '{"task": "Explain {input}.", "inputs": ["a.py", "b.py"]}'
  runably workflow review
  runably workflow FILE.py:NAME --input JSON
"""


async def main(arguments: Namespace, streams: Streams) -> Status:
    if not (arguments.workflow or arguments.id or arguments.input):
        return await _list(arguments, streams)
    with redirect_stdout(streams.err):  # What a workflow prints is not its result.
        return await drive(_Running(arguments.id or new_workflow_run_id()), arguments, streams)


async def _list(arguments: Namespace, streams: Streams) -> Status:
    async with without_store().build() as sdk:
        summaries = {each.name: inspect.getdoc(each) for each in sdk.list_workflows()}
    for name, summary in summaries.items():
        as_json = json_line({"name": name, "description": summary})
        streams.out.write(as_json if arguments.json else f"{name:8}{summary}\n")
    if not arguments.json:
        streams.out.write(_HOW_TO_RUN)
    return Status.COMPLETED


class _Running:
    _run: Callable[[], Awaitable[WorkflowOutcome[Any]]]

    def __init__(self, run_id: str) -> None:
        self._id = run_id
        self._carry_on = command_line("runably", "workflow", "--id", run_id)
        self.standing = self._under_way = Standing(
            exit=ExitReason.INTERRUPTED,
            fields={"run": run_id, "output": None},
            commands=(self._carry_on,),
        )
        self._steps: dict[ConversationId, list[Wait]] = {}
        """The suspended steps, each with its own waits and its subagents'."""

    async def begin(self, this: Invocation) -> None:
        given = this.arguments
        if not (given.workflow or given.id):
            raise InvalidInputError("Name the workflow to run. `runably workflow` lists them.")
        budget = (
            None if given.concurrency is None else WorkflowBudget(concurrency=given.concurrency)
        )
        booking = await find_run(this, self._id)
        order = booking.order
        workflow = load_workflow(order.workflow)
        async with recorded(this, self._id, booking) as session:
            if folder := await folder_of(this.sdk, session):
                await warn_of_what_is_ignored(this, folder)
            this.view.introduce(order.workflow, self._id)
            start = partial(this.sdk.run_workflow, session, workflow, order.input)
            self._run = partial(start, run_id=self._id, model=order.model, budget=budget)
            outcome = await self._run()
        await self._take(this.sdk, outcome)

    async def go_on(self, this: Invocation, answers: list[Answer]) -> None:
        self.standing = self._under_way
        for step, waits in self._steps.items():
            if own := [each for each in answers if each.wait in {wait.id for wait in waits}]:
                await this.sdk.resume(step, own)
        await self._take(this.sdk, await self._run())

    async def _take(self, sdk: RunablySDK, outcome: WorkflowOutcome[Any]) -> None:
        now = self._under_way
        match outcome:
            case WorkflowCompleted():
                output = _as_json(outcome.output)
                fields = now.fields | {"output": output}
                now = replace(now, exit=ExitReason.COMPLETED, fields=fields, answer=_text(output))
            case WorkflowSuspended(waits):
                self._steps = await _by_step(sdk, waits)
                commands = [line for step in self._steps.items() for line in answer_commands(*step)]
                now = replace(now, exit=ExitReason.WAITING_FOR_INPUT, waits=waits)
                now = replace(now, commands=tuple(commands), then=self._carry_on)
            case WorkflowFailed():
                now = replace(now, exit=ExitReason.ERROR, error=_problem(outcome))
            case WorkflowInterrupted():
                pass
        self.standing = now


async def _by_step(sdk: RunablySDK, waits: Iterable[Wait]) -> dict[ConversationId, list[Wait]]:
    steps: dict[ConversationId, list[Wait]] = {}
    for wait in waits:
        step = wait.conversation
        while parent := (await sdk.get_conversation(step)).parent:
            step = parent.conversation
        steps.setdefault(step, []).append(wait)
    return steps


def _problem(failure: WorkflowFailed) -> Problem:
    match failure.cause:
        case StepFailed(kind=kind, exit=exit_reason):
            return Problem(kind or exit_reason, failure.message)
        case RunablyError() | None:
            return Problem("workflow", failure.message)
        case fault:
            return Problem("workflow", f"{failure.message}\n{their_traceback(fault)}")


def _as_json(output: object) -> object:
    text = json.dumps(to_builtins(output, str_keys=True, enc_hook=_plain))
    return json.loads(text, parse_constant=lambda _: None)  # JSON has no NaN and no infinity.


def _plain(value: Any) -> object:
    """No output is lost for its type: a pydantic model is dumped, and anything else is text."""
    return value.model_dump(mode="json") if hasattr(value, "model_dump") else str(value)


def _text(output: object) -> str:
    if output is None or isinstance(output, str):
        return output or ""
    return json.dumps(output, ensure_ascii=False, indent=2) + "\n"
