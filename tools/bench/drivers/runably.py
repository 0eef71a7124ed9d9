"""Runably as a web server would use it: a new `Agent` for each message, on one store.

Every setting is the default but the limit on turns, which the peers' drivers lift too.
"""

import _kit as kit

# isort: split
from collections.abc import AsyncGenerator
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING

from runably_sdk import Agent, LoopConfig, ToolPart, ToolSuccess

if TYPE_CHECKING:
    from runably_sdk import Storage


def open_storage(job: kit.Job) -> "Storage":
    from runably_sdk import SqliteStorage

    return SqliteStorage(f"{job.store}/sessions.db")


def make_agent(job: kit.Job, storage: "Storage | None", session_id: str) -> Agent:
    return Agent(
        f"openai-compatible/{job.model}",
        base_url=job.base_url,
        api_key=kit.API_KEY,
        system=kit.INSTRUCTIONS,
        tools=[kit.lookup],
        storage=storage,
        conversation=session_id,
        config=LoopConfig(max_turns=kit.MAX_TURNS),
    )


@asynccontextmanager
async def build(job: kit.Job) -> AsyncGenerator[kit.Converse]:
    storage = open_storage(job) if job.store else None

    async def converse(session_id: str, prompt: str) -> None:
        async with make_agent(job, storage, session_id) as agent, agent.stream(prompt) as stream:
            async for text in stream.text():
                kit.on_text(text)
        _ = stream.result.text  # Raises unless the run completed.

    yield converse
    if storage:
        await storage.aclose()


async def recover(job: kit.Job, session_id: str) -> int:
    async with make_agent(job, open_storage(job), session_id) as agent:
        messages = (await agent.state()).messages
    parts = (part for message in messages for part in message.parts)
    results = (part.result for part in parts if isinstance(part, ToolPart))
    return sum(isinstance(result, ToolSuccess) and result.text == kit.RESULT for result in results)


kit.main(build, recover)
