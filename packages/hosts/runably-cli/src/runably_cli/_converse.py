"""What `run`, `answer` and `resume` share: take a conversation as far as it goes, and report."""

import asyncio
import sys
from argparse import Namespace
from collections.abc import Awaitable, Callable
from typing import Protocol, TypeAlias

from msgspec import Struct
from msgspec.structs import replace

from runably_cli._failures import Failure, report
from runably_cli._json_view import JsonView
from runably_cli._runtime import build_sdk
from runably_cli._settings import Settings, home, load_settings
from runably_cli._status import Status
from runably_cli._streams import Streams
from runably_sdk import (
    Answer,
    ConversationId,
    ExitReason,
    LoopConfig,
    RunablySDK,
    RunEnded,
    RunResult,
    SessionEvent,
    UsageReported,
    Wait,
)

_STATUSES = {
    ExitReason.COMPLETED: Status.COMPLETED,
    ExitReason.WAITING_FOR_INPUT: Status.WAITING,
    ExitReason.INTERRUPTED: Status.INTERRUPTED,
}


class View(Protocol):
    def note(self, text: str) -> None:
        """A remark that only a person needs."""

    def show(self, event: SessionEvent) -> None: ...

    async def ask(self, waits: tuple[Wait, ...]) -> list[Answer]:
        """Answers to some of the waits, or none if nobody is there to give them."""
        ...

    def finish(self, result: RunResult[str]) -> None: ...

    def fail(self, result: RunResult[str], failure: Failure) -> None:
        """End in place of `finish`. The failure is on standard error already."""


class Invocation(Struct, frozen=True):
    arguments: Namespace
    conversation: ConversationId
    settings: Settings
    sdk: RunablySDK
    view: View


FirstRun: TypeAlias = Callable[[Invocation], Awaitable[RunResult[str]]]


async def converse(
    conversation: ConversationId, arguments: Namespace, streams: Streams, first_run: FirstRun
) -> Status:
    view = _view(arguments, streams)
    tally = _Tally(conversation)
    try:
        settings = load_settings()
        async with build_sdk(home(), _limits(arguments, settings)) as sdk:
            sdk.subscribe(view.show, conversation)
            sdk.subscribe(tally.count, conversation)
            tally.take(await first_run(Invocation(arguments, conversation, settings, sdk, view)))
            while answers := await view.ask(tally.result.waits):
                tally.take(replace(tally.result, waits=()))
                tally.take(await sdk.resume(conversation, answers))
        result = tally.result
    except asyncio.CancelledError:
        result = replace(tally.result, exit=ExitReason.INTERRUPTED)
    except Exception as error:
        failure = report(error, streams)
        view.fail(replace(tally.result, exit=ExitReason.ERROR), failure)
        return failure.status
    view.finish(result)
    return _STATUSES.get(result.exit, Status.FAILED)


class _Tally:
    """The latest result, with the usage of every reply since the command began."""

    def __init__(self, conversation: ConversationId) -> None:
        self.result: RunResult[str] = RunResult(conversation, ExitReason.INTERRUPTED)

    def take(self, result: RunResult[str]) -> None:
        self.result = replace(result, usage=self.result.usage)

    def count(self, event: SessionEvent) -> None:
        if isinstance(event, UsageReported):
            self.result = replace(self.result, usage=self.result.usage + event.usage)
        elif isinstance(event, RunEnded) and event.conversation == self.result.conversation:
            # A cancelled run returns nothing, so this is all that is known of it.
            self.take(replace(event.result, waits=()))


def _view(arguments: Namespace, streams: Streams) -> View:
    if arguments.json:
        return JsonView(streams)

    from runably_cli._human_view import HumanView

    # A question is asked on standard error, so that must reach the person too.
    attended = sys.stdin is not None and sys.stdin.isatty() and streams.err.isatty()
    return HumanView(streams, attended=attended)


def _limits(arguments: Namespace, settings: Settings) -> LoopConfig:
    limits = {
        name: value
        for source in (settings, arguments)
        for name in ("max_turns", "max_retries")
        if (value := getattr(source, name)) is not None
    }
    return LoopConfig(**limits)
