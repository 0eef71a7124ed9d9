"""The work of `run`, `answer` and `resume`: one conversation, with its subagents."""

import json
from argparse import Namespace
from collections.abc import Awaitable, Callable
from typing import Any, TypeAlias

from msgspec import UNSET
from msgspec.structs import replace

from runably_cli._driver import Invocation, drive
from runably_cli._lookup import conversation_meant
from runably_cli._next_steps import answer_commands, command_line
from runably_cli._sending import resume
from runably_cli._standing import Standing, problem_of
from runably_cli._status import Status
from runably_cli._streams import Streams
from runably_cli._timers import first_sleeper
from runably_sdk import (
    Answer,
    ConversationId,
    ExitReason,
    JsonObject,
    RunEnded,
    RunResult,
    SessionEvent,
    new_conversation_id,
)

FirstRun: TypeAlias = Callable[[Invocation, ConversationId], Awaitable[RunResult[Any]]]


async def converse(arguments: Namespace, streams: Streams, first_run: FirstRun) -> Status:
    named = arguments.conversation or new_conversation_id()
    return await drive(_Conversing(named, first_run), arguments, streams)


class _Conversing:
    def __init__(self, named: ConversationId, first_run: FirstRun) -> None:
        self.root = named
        self._first_run = first_run
        self._result: RunResult[Any] = RunResult(named, ExitReason.INTERRUPTED)

    @property
    def standing(self) -> Standing:
        result, conversation = self._result, self._result.conversation
        commands = answer_commands(conversation, result.waits)
        if not commands or first_sleeper(result.waits):
            commands.append(command_line("runably", "resume", conversation))
        fields: JsonObject = {"conversation": conversation, "text": result.partial_text}
        fields["sources"] = [{"url": each.url, "title": each.title} for each in result.sources]
        answer = result.partial_text
        if result.parsed is not UNSET:
            fields["output"], answer = result.parsed, f"{json.dumps(result.parsed)}\n"
        return Standing(
            exit=result.exit,
            fields=fields,
            answer=answer,
            error=problem_of(result),
            waits=result.waits,
            commands=tuple(commands),
        )

    async def begin(self, this: Invocation) -> None:
        self.root = await conversation_meant(this.sdk, this.arguments, self.root)
        self._result = replace(self._result, conversation=self.root)
        this.view.follow(self.root)
        this.sdk.subscribe(self._note, self.root)
        self._result = await self._first_run(this, self.root)

    async def go_on(self, this: Invocation, answers: list[Answer]) -> None:
        self._result = replace(self._result, waits=())
        self._result = await resume(this, self.root, answers)

    def _note(self, event: SessionEvent) -> None:
        if isinstance(event, RunEnded) and event.conversation == self.root:
            # A cancelled run returns nothing, so this is all that is known of it.
            self._result = replace(event.result, waits=())
