"""Runably as a web server would use it: one `Agent` per conversation; SqliteStorage when durable.

Every setting is the default but the limit on turns, which the peers' drivers lift too.
"""

import _kit as kit

# isort: split
from collections.abc import AsyncGenerator
from contextlib import asynccontextmanager

from runably_sdk import Agent, LoopConfig, ToolPart, ToolSuccess


def make_agent(job: kit.Job, session_id: str) -> Agent:
    storage = None
    if job.store:
        from runably_sdk import SqliteStorage

        storage = SqliteStorage(f"{job.store}/sessions.db")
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
    async def converse(session_id: str, prompt: str) -> None:
        async with make_agent(job, session_id) as agent, agent.stream(prompt) as stream:
            async for text in stream.text():  # This reads every event, and passes on the text.
                kit.on_text(text)
        _ = stream.result.text  # Raises unless the run completed.

    yield converse


async def recover(job: kit.Job, session_id: str) -> int:
    async with make_agent(job, session_id) as agent:
        messages = (await agent.state()).messages
    parts = (part for message in messages for part in message.parts)
    results = (part.result for part in parts if isinstance(part, ToolPart))
    return sum(isinstance(result, ToolSuccess) and result.text == kit.RESULT for result in results)


kit.main(build, recover)
