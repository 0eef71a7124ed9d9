"""What the commands that run agents share: take the work as far as it goes, and report."""

import asyncio
from argparse import Namespace
from collections.abc import AsyncGenerator
from contextlib import asynccontextmanager
from typing import Protocol

from msgspec import Struct
from msgspec.structs import replace

from runably_cli._failures import report
from runably_cli._input import attended
from runably_cli._json_view import JsonView
from runably_cli._mcp_servers import McpServers
from runably_cli._models import usual_model
from runably_cli._runtime import for_runs
from runably_cli._settings import Settings, load_settings
from runably_cli._standing import Problem, Standing
from runably_cli._status import Status
from runably_cli._streams import Streams
from runably_cli._tally import Tally
from runably_cli._timers import SHORT_SLEEP, first_sleeper, seconds_left
from runably_sdk import (
    Answer,
    ConversationId,
    ExitReason,
    JobInfo,
    ModelRef,
    RunablySDK,
    SessionEvent,
    ShellJobs,
    Wait,
)

_STATUSES = {
    ExitReason.COMPLETED: Status.COMPLETED,
    ExitReason.WAITING_FOR_INPUT: Status.WAITING,
    ExitReason.INTERRUPTED: Status.INTERRUPTED,
}


class Notices(Protocol):
    """What the work has to say beside its events."""

    def follow(self, root: ConversationId) -> None:
        """Before a run of the conversation whose answer is the command's output."""

    def introduce(self, workflow: str, run_id: str) -> None:
        """Before a run of a workflow starts, so that its id is known even after a crash."""

    def withhold_text(self) -> None:
        """The output is JSON, so nothing else may go to standard output."""

    def job_ended(self, job: JobInfo) -> None: ...

    def warn(self, text: str) -> None: ...


class View(Notices, Protocol):
    def show(self, event: SessionEvent) -> None: ...

    async def ask(self, waits: tuple[Wait, ...], sdk: RunablySDK) -> list[Answer]:
        """Answers to some of the waits, or none if nobody is there to give them."""
        ...

    def finish(self, standing: Standing, tally: Tally) -> None: ...

    def fail(self, standing: Standing, tally: Tally) -> None:
        """End in place of `finish`. The error is on standard error already."""


class Invocation(Struct, frozen=True):
    arguments: Namespace
    settings: Settings
    usual_model: ModelRef | None
    sdk: RunablySDK
    view: Notices
    mcp: McpServers
    jobs: ShellJobs


class Work(Protocol):
    """A conversation, or a run of a workflow."""

    @property
    def standing(self) -> Standing:
        """While the work is under way, this is what an interrupt would leave."""
        ...

    async def begin(self, this: Invocation) -> None: ...

    async def go_on(self, this: Invocation, answers: list[Answer]) -> None: ...


async def drive(work: Work, arguments: Namespace, streams: Streams) -> Status:
    view, tally = _view(arguments, streams), Tally()
    try:
        await _see_through(work, arguments, view, tally)
        standing = work.standing
    except asyncio.CancelledError:
        standing = replace(work.standing, exit=ExitReason.INTERRUPTED)
    except Exception as error:
        failure = report(error, streams)
        problem = Problem(failure.kind, failure.message)
        view.fail(replace(work.standing, exit=ExitReason.ERROR, error=problem), tally)
        return failure.status
    view.finish(standing, tally)
    return _STATUSES.get(standing.exit, Status.FAILED)


@asynccontextmanager
async def invoked(arguments: Namespace, view: Notices) -> AsyncGenerator[Invocation]:
    settings = load_settings()
    mcp, jobs = McpServers(settings, arguments.mcp_config), ShellJobs(view.job_ended)
    # A prompt brings its own effort, which is then stored, and so outlasts a pause.
    prompts = arguments.command in ("run", "chat")
    defaults = Namespace(**vars(arguments) | {"effort": None}) if prompts else arguments
    builder = (await for_runs(settings, defaults, jobs)).with_toolsets(mcp)
    usual = settings.model_ref
    if "model" in arguments and not arguments.model and (usual := await usual_model(settings)):
        builder.with_model(usual)
    async with builder.build() as sdk:
        yield Invocation(arguments, settings, usual, sdk, view, mcp, jobs)


async def _see_through(work: Work, arguments: Namespace, view: View, tally: Tally) -> None:
    async with invoked(arguments, view) as this:
        this.sdk.subscribe(tally.count)
        this.sdk.subscribe(view.show)
        await work.begin(this)
        while True:
            waits = work.standing.waits
            answers = await view.ask(waits, this.sdk)
            if not (answers or await _slept(waits, view)):
                return
            await work.go_on(this, answers)


async def _slept(waits: tuple[Wait, ...], view: Notices) -> bool:
    sleeper = first_sleeper(waits)
    if not sleeper or (seconds := seconds_left(sleeper)) > SHORT_SLEEP:
        return False
    view.warn(f"Asleep for {max(seconds, 0):.0f} s.")
    await asyncio.sleep(seconds)
    return True


def _view(arguments: Namespace, streams: Streams) -> View:
    if arguments.json:
        return JsonView(streams)

    from runably_cli._human_view import HumanView

    return HumanView(streams, attended=attended(streams))
