"""Output for programs: one event per line, and then the result."""

import json

from msgspec import to_builtins

from runably_cli._failures import Failure
from runably_cli._next_steps import answer_commands
from runably_cli._streams import Streams
from runably_sdk import Answer, RunResult, SessionEvent, Wait


class JsonView:
    def __init__(self, streams: Streams) -> None:
        self._streams = streams

    def note(self, text: str) -> None:
        pass

    def show(self, event: SessionEvent) -> None:
        self._print(event)

    async def ask(self, waits: tuple[Wait, ...]) -> list[Answer]:
        return []

    def finish(self, result: RunResult[str]) -> None:
        for command in answer_commands(result.conversation, result.waits):
            self._streams.err.write(f"{command}\n")
        self._print_result(result, result.error)

    def fail(self, result: RunResult[str], failure: Failure) -> None:
        self._print_result(result, {"kind": failure.kind, "message": failure.message})

    def _print_result(self, result: RunResult[str], error: object) -> None:
        waits = [
            {"id": wait.id, "kind": wait.kind, "tool": wait.tool, "arguments": wait.arguments}
            for wait in result.waits
        ]
        self._print(
            {
                "type": "result",
                "conversation": result.conversation,
                "exit": result.exit,
                "text": result.partial_text,
                "error": error,
                "usage": result.usage,
                "waits": waits,
            }
        )

    def _print(self, value: object) -> None:
        # Plain ASCII: no terminal obeys it, and no reader finds a line break inside it.
        self._streams.out.write(f"{json.dumps(to_builtins(value))}\n")
