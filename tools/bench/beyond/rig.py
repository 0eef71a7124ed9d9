"""What these benchmarks share: a fresh process for each sample, and checked conversations."""

import asyncio
import multiprocessing
import os
import re
import resource
import tempfile
from collections.abc import Callable, Coroutine, Generator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from servers.process import Server
from servers.scripts import ANSWER_DELTAS, WORD

from runably_sdk import Agent, LoopConfig, RunablySDK, SqliteStorage

T = TypeVar("T")

MODELS = {
    "chat": "openai-compatible/gpt-4.1",
    "responses": "openai/gpt-5.5",
    "messages": "anthropic/claude-sonnet-4-6",
    "gemini": "google/gemini-3.5-flash",
    "cohere": "cohere/command-a-03-2025",
}
_INSTRUCTIONS = "You are a helpful assistant."
_RESULT = "RESULT:" + "x" * 1013 + ":END"
_CONFIG = LoopConfig(max_turns=10_000)


class WrongWorkError(Exception):
    """The work was not done as asked, so its figures would mean nothing."""


@dataclass(frozen=True)
class Options:
    quick: bool
    cache: Path
    tree: Path | None


def require(what: str, found: object, expected: object) -> None:
    if found != expected:
        raise WrongWorkError(f"{what}: expected {expected!r:.200}, found {found!r:.200}")


@contextmanager
def own_home() -> Generator[Path]:
    """The user's own rules, catalog, proxy and limit on open files stay out of it."""
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    with tempfile.TemporaryDirectory() as home:
        os.environ.pop("RUNABLY_DATABASE_URL", None)
        os.environ.update(HOME=home, RUNABLY_HOME=home, RUNABLY_OFFLINE="1", no_proxy="127.0.0.1")
        yield Path(home)


def in_new_process(sample: Callable[[], Coroutine[Any, Any, T]]) -> T:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_run, sample).result()


def _run(sample: Callable[[], Coroutine[Any, Any, T]]) -> T:
    return asyncio.run(sample())


def memory_mb(field: str) -> float:
    """`VmRSS` is the resident size now, and `VmHWM` its peak."""
    [kibibytes] = re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())
    return int(kibibytes) * 1024 / 1e6


async def lookup(key: str) -> str:
    """Look up the value stored under a key."""
    return _RESULT


def own_agent(server: Server, script: str, dialect: str = "chat") -> Agent:
    """One with a runtime of its own, in memory."""
    return Agent(
        MODELS[dialect],
        base_url=f"{server.url}/{dialect}/{script}",
        api_key="unused",
        system=_INSTRUCTIONS,
        tools=[lookup],
        config=_CONFIG,
    )


def sdk_on_sqlite(server: Server, script: str, folder: str) -> RunablySDK:
    return (
        RunablySDK.builder()
        .with_provider("openai-compatible", base_url=f"{server.url}/chat/{script}")
        .with_model(MODELS["chat"])
        .with_storage(SqliteStorage(Path(folder, "sessions.db")))
        .build()
    )


def agent_of(sdk: RunablySDK) -> Agent:
    return sdk.agent(system=_INSTRUCTIONS, tools=[lookup], config=_CONFIG)


async def converse(agent: Agent, deltas: int = ANSWER_DELTAS) -> None:
    """Stream one run, reading its text, and close the agent."""
    async with agent, agent.stream("Go.") as stream:
        characters = 0
        async for text in stream.text():
            characters += len(text)
    require("the answer", stream.result.text, WORD * deltas)
    require("characters streamed", characters, len(WORD) * deltas)


def bytes_moved(server: Server, calls: int, conversations: int = 1) -> float:
    """Since the last reset. Each conversation must have sent its whole history on every turn."""
    stats = server.stats(reset=True)
    require("requests", stats["requests"], (calls + 1) * conversations)
    require("tool results sent", stats["results_seen"], calls * (calls + 1) // 2 * conversations)
    return stats["bytes"]
