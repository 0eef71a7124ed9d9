"""Forked processes, each of which waits for the parent's word after all that it says."""

import asyncio
import gc
import multiprocessing
import select
import threading
import traceback
from collections.abc import Callable, Coroutine, Sequence
from multiprocessing.connection import Connection
from typing import Any, NamedTuple, Self

from runably_sdk import Agent, MockLlmClient, Turn

_PATIENCE = 60.0


class BreachError(Exception):
    """The runtime broke a promise."""


def expect(condition: object, otherwise: str) -> None:
    if not condition:
        raise BreachError(otherwise)


def warm_up() -> None:
    """Run a call once, in memory, so that no child pays for what is loaded on first use."""

    async def warm() -> None:
        pass

    async def run() -> None:
        model = MockLlmClient.from_turns(Turn().tool_call("warm"), "Done.")
        async with Agent(model, tools=[warm]) as agent:
            await agent.prompt("Warm up.")

    asyncio.run(run())
    gc.freeze()  # Or each child's collector would copy every page.


class Finished(NamedTuple):
    """A child's last word."""

    failure: str | None = None


class Parent:
    """The parent, as a child sees it."""

    def __init__(self, pipe: Connection) -> None:
        self._pipe = pipe
        self._speaking = threading.Lock()

    def tell(self, news: object) -> None:
        """Block this thread until the parent lets it go on, which it may never do."""
        with self._speaking:
            self._pipe.send(news)
            self._pipe.recv()


class Child:
    """Leaving the block kills it, unless it has finished."""

    def __init__(self, work: Callable[[Parent], Coroutine[Any, Any, None]]) -> None:
        self._pipe, theirs = multiprocessing.Pipe()
        self._process = multiprocessing.get_context("fork").Process(
            target=self._live, args=(work, theirs)
        )
        self._process.start()
        theirs.close()

    def _live(self, work: Callable[[Parent], Coroutine[Any, Any, None]], pipe: Connection) -> None:
        self._pipe.close()  # So that it notices if the parent dies.
        try:
            asyncio.run(work(Parent(pipe)))
            pipe.send(Finished())
        except Exception:
            pipe.send(Finished(traceback.format_exc()))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()

    def kill(self) -> None:
        self._process.kill()
        self._process.join()
        self._pipe.close()

    def fileno(self) -> int:
        return self._pipe.fileno()

    def speaks_within(self, seconds: float) -> bool:
        # Unlike `poll`, this can wait for less than a millisecond.
        return bool(select.select([self], [], [], max(seconds, 0))[0])

    def hear(self) -> object:
        news = next_to_speak([self])._pipe.recv()
        if isinstance(news, Finished):
            self._process.join()
            expect(not news.failure, f"A process failed.\n{news.failure}")
        return news

    def let_go_on(self) -> None:
        self._pipe.send(None)


def next_to_speak(children: Sequence[Child]) -> Child:
    speakers = select.select(children, [], [], _PATIENCE)[0]
    expect(speakers, f"A process hung for {_PATIENCE:g} s.")
    return speakers[0]
