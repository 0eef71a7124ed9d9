"""OpenAI Agents SDK with its Chat Completions model; SQLiteSession when durable."""

import _kit as kit

# isort: split
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from agents import (
    Agent,
    ModelSettings,
    OpenAIChatCompletionsModel,
    Runner,
    SQLiteSession,
    function_tool,
    set_tracing_disabled,
)
from openai import AsyncOpenAI

set_tracing_disabled(True)


def open_session(job: kit.Job, session_id: str) -> SQLiteSession:
    return SQLiteSession(session_id, f"{job.store}/sessions.db")


@asynccontextmanager
async def build(job: kit.Job) -> AsyncIterator[kit.Converse]:
    client = AsyncOpenAI(base_url=job.base_url, api_key=kit.API_KEY)
    agent = Agent(
        name="bench",
        instructions=kit.INSTRUCTIONS,
        model=OpenAIChatCompletionsModel(job.model, client),
        model_settings=ModelSettings(include_usage=True),
        tools=[function_tool(kit.lookup)],
    )

    async def converse(session_id: str, prompt: str) -> None:
        session = open_session(job, session_id) if job.store else None
        run = Runner.run_streamed(agent, prompt, max_turns=kit.MAX_TURNS, session=session)
        async for event in run.stream_events():
            raw = event.type == "raw_response_event"
            if raw and event.data.type == "response.output_text.delta":
                kit.on_text(event.data.delta)
        if session is not None:
            session.close()

    async with client:
        yield converse


async def recover(job: kit.Job, session_id: str) -> int:
    items = await open_session(job, session_id).get_items()
    return sum(item.get("output") == kit.RESULT for item in items)


async def seed(job: kit.Job, session_id: str, exchanges: int) -> None:
    session = open_session(job, session_id)
    await session.add_items(kit.EXCHANGE * exchanges)
    session.close()


kit.main(build, recover, seed)
