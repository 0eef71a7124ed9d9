"""The application under test. Run as a script, it is one worker process.

Its model keeps nothing in memory: a prompt is a plan, and each reply asks for the plan's next
calls. Its tools leave their evidence in a file, where no fault can take it back.
"""

import asyncio
import json
import logging
import signal
import sys
from datetime import timedelta
from pathlib import Path
from typing import TypeAlias

import msgspec
from temporalio.client import Client

from runably_sdk import (
    AgentDefinition,
    AgentTool,
    LeaseLostError,
    LlmRequest,
    MockLlmClient,
    PostgresStorage,
    RunablySDK,
    Turn,
    tool,
)
from runably_temporal import fleet_worker

Plan: TypeAlias = list[list[tuple[str, dict[str, str]]]]
"""For each turn, its calls."""

ANSWER = "All of it is done."
_WORDS = "I will see to the next part of the plan. " * 10
_RESULT = "It was done as it was asked to be, and this is the record of it. " * 15


class Settings(msgspec.Struct, frozen=True):
    database: str
    temporal: str
    folder: str
    lease_ttl: float
    pace: float
    """Seconds that a reply takes, and a call."""
    name: str = "client"

    def note(self, file: str, line: str) -> None:
        with Path(self.folder, file).open("a") as evidence:
            evidence.write(f"{line}\n")

    @property
    def gate(self) -> Path:
        """While this file exists, no call ends."""
        return Path(self.folder, "gate")

    def notes(self, file: str) -> list[str]:
        path = Path(self.folder, file)
        return path.read_text().splitlines() if path.exists() else []


def build(settings: Settings) -> RunablySDK:
    async def write(name: str) -> str:
        await asyncio.sleep(settings.pace / 2)
        settings.note("effects", name)
        while settings.pace and settings.gate.exists():  # noqa: ASYNC110
            await asyncio.sleep(0.05)
        await asyncio.sleep(settings.pace / 2)
        return _RESULT

    def reply(request: LlmRequest) -> Turn:
        plan: Plan = json.loads(request.messages[0].text)
        asked = [call.arguments for message in request.messages for call in message.calls]
        turn = Turn().wait(lambda: asyncio.sleep(settings.pace))
        for calls in plan:
            if due := [call for call in calls if call[1] not in asked]:
                turn = turn.text(_WORDS)
                for name, arguments in due:
                    turn = turn.tool_call(name, {**arguments})
                return turn
        return turn.text(ANSWER)

    # Each process has a role of its own, so that the server can tell who wrote what.
    url = settings.database.replace("postgres@", f"{settings.name}@")
    return (
        RunablySDK.builder()
        .with_home(Path(settings.folder, "home"))
        .with_storage(PostgresStorage(url), lease_ttl=settings.lease_ttl)
        .with_model(MockLlmClient(default=reply))
        .with_toolsets([write, tool(write, name="pay", approval=True), AgentTool()])
        .with_agents(AgentDefinition("helper", description="Does a part of the plan."))
        .build()
    )


async def _work(settings: Settings) -> None:
    def note_refusals(record: logging.LogRecord) -> bool:
        if record.exc_info and isinstance(error := record.exc_info[1], LeaseLostError):
            settings.note(f"refused-{settings.name}", error.args[0])
        return True

    logging.basicConfig(format="%(asctime)s %(name)s %(message)s")
    logging.root.handlers[0].addFilter(note_refusals)
    stop = asyncio.Event()
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, stop.set)
    async with fleet_worker(
        await Client.connect(settings.temporal),
        lambda: build(settings),
        sticky_queue_schedule_to_start_timeout=timedelta(seconds=2),
    ):
        settings.note("ready", settings.name)
        await stop.wait()


if __name__ == "__main__":
    asyncio.run(_work(msgspec.json.decode(sys.argv[1], type=Settings)))
