"""Output for programs: one event per line, and then the result."""

import json

from msgspec import to_builtins

from runably_cli._shell import ending_of
from runably_cli._standing import Standing, why_stopped
from runably_cli._streams import Streams
from runably_cli._tally import Tally
from runably_cli._text import one_line
from runably_sdk import (
    AbortReason,
    Answer,
    ConversationId,
    ExitReason,
    JobInfo,
    JsonObject,
    RunablySDK,
    SessionEvent,
    ToolAborted,
    ToolEnded,
    Wait,
)


def json_line(value: object) -> str:
    # Plain ASCII: no terminal obeys it, and no reader finds a line break inside it.
    return f"{json.dumps(to_builtins(value))}\n"


class JsonView:
    def __init__(self, streams: Streams) -> None:
        self._streams = streams
        self._denied: list[JsonObject] = []

    def show(self, event: SessionEvent) -> None:
        self._print(event)
        match event:
            case ToolEnded(result=ToolAborted(reason=AbortReason.DENIED, text=text)):
                self._denied.append({"tool": event.tool, "label": event.label, "text": text})
            case _:
                pass

    def follow(self, root: ConversationId) -> None:
        """Every event names its conversation."""

    def introduce(self, workflow: str, run_id: str) -> None:
        self._print({"type": "workflow_started", "workflow": workflow, "run": run_id})

    def withhold_text(self) -> None:
        """Text is only ever inside an event."""

    def job_ended(self, job: JobInfo) -> None:
        self.warn(ending_of(job))

    def warn(self, text: str) -> None:
        self._streams.err.write(f"{one_line(text)}\n")

    async def ask(self, waits: tuple[Wait, ...], sdk: RunablySDK) -> list[Answer]:
        return []

    def finish(self, standing: Standing, tally: Tally) -> None:
        if standing.waits:
            for command in filter(None, (*standing.commands, standing.then)):
                self.warn(command)
        elif standing.exit not in (ExitReason.COMPLETED, ExitReason.INTERRUPTED):
            # Standard output is usually in a file, so a job's log would not say why it failed.
            self._streams.err.write(f"{why_stopped(standing.exit, standing.error)}\n")
        self.fail(standing, tally)

    def fail(self, standing: Standing, tally: Tally) -> None:
        # In a workflow, only the wait can say in which conversation to answer it.
        located = "conversation" not in standing.fields
        self._print(
            {
                "type": "result",
                "exit": standing.exit,
                **standing.fields,
                "error": standing.error,
                "usage": tally.usage,
                "cost": tally.cost,
                "waits": [_brief(wait, located=located) for wait in standing.waits],
                "denied": self._denied,
            }
        )

    def _print(self, value: object) -> None:
        self._streams.out.write(json_line(value))


def _brief(wait: Wait, *, located: bool) -> JsonObject:
    brief: JsonObject = {
        "id": wait.id,
        "kind": wait.kind,
        "tool": wait.tool,
        "arguments": wait.arguments,
    }
    if wait.until is not None:
        brief["until"] = wait.until
    return brief | {"conversation": wait.conversation} if located else brief
