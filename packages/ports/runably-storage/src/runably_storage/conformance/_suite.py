"""How a case is run, and how it says what went wrong."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Coroutine, Iterator
from contextlib import AbstractAsyncContextManager, nullcontext, suppress
from types import CoroutineType
from typing import Any, TypeVar

from runably_models import Conversation, ConversationId, NotFoundError, Session, SessionId
from runably_storage._roles import Storage
from runably_storage._values import Lease
from runably_storage.conformance._samples import CHAT, LONG_TTL, SESSION

T = TypeVar("T")
S = TypeVar("S", bound="Suite")

CONTENDERS = 8


class Suite(ABC):
    timeout = 60.0
    """The seconds after which a case counts as hung."""

    @abstractmethod
    def open_store(self) -> AbstractAsyncContextManager[Any]:
        """A new, empty store for one case."""

    def open_peer(self, store: Any) -> AbstractAsyncContextManager[Any]:
        """The same data as another process would reach it. Override this if one can."""
        return nullcontext(store)

    async def given_session(self, store: Any, session: SessionId) -> None:
        """Have this session exist. Override this if the store has no `SessionStore`."""
        try:
            await store.get_session(session)
        except NotFoundError:
            await store.create_session(Session(session))

    async def given_conversation(self, store: Any, conversation: ConversationId) -> None:
        """Have this conversation exist. Override this if the store has no `ConversationStore`."""
        await self.given_session(store, SESSION)
        await store.create_conversation(Conversation(conversation, SESSION))

    async def _leased(self, store: Storage, conversation: ConversationId = CHAT) -> Lease:
        await self.given_conversation(store, conversation)
        return await store.acquire_lease(conversation, LONG_TTL)

    async def _race(
        self,
        store: Any,
        attempt: Callable[[Storage, int], Awaitable[T]],
        *losing: type[Exception],
    ) -> dict[int, T]:
        """Make numbered attempts at once, half through a peer. Returns those that did not lose."""
        results: dict[int, T] = {}

        async def contend(handle: Storage, number: int) -> None:
            with suppress(*losing):
                results[number] = await attempt(handle, number)

        async with self.open_peer(store) as peer, asyncio.TaskGroup() as group:
            for number in range(CONTENDERS):
                group.create_task(contend(peer if number % 2 else store, number))
        return results


def case(check: Callable[[S, Any], Coroutine[Any, Any, None]]) -> Callable[[S], None]:
    """Make a plain test method of `check`, with a store and an event loop of its own."""

    async def run(suite: S) -> None:
        async with suite.open_store() as store:
            # Noted just before the timeout, whose cancelling ends those calls.
            calls: set[str] = set()
            asyncio.get_running_loop().call_later(
                suite.timeout, lambda: calls.update(_unanswered())
            )
            limit = asyncio.timeout(suite.timeout)
            try:
                async with limit:
                    await check(suite, store)
            except TimeoutError as error:
                if not limit.expired():
                    raise
                raise AssertionError(
                    f"Still waiting for {', '.join(sorted(calls)) or 'the store'} after "
                    f"{suite.timeout:g} s. Set `timeout` on your suite to change how long to wait."
                ) from error

    def test(self: S) -> None:
        # With a factory, the thread's current loop is left as a test framework may have set it.
        with asyncio.Runner(loop_factory=asyncio.new_event_loop) as runner:
            runner.run(run(self))

    test.__name__ = check.__name__
    return test


def _unanswered() -> Iterator[str]:
    """The store's methods that a task is suspended in."""
    for task in asyncio.all_tasks():
        step: object = task.get_coro()
        while isinstance(step, CoroutineType):
            if step.__name__ in dir(Storage):
                yield step.__name__
                break
            step = step.cr_await


def expect(actual: object, expected: object, rule: str) -> None:
    if actual != expected:
        raise AssertionError(
            f"{rule}\n  expected: {expected!r:.2000}\n       got: {actual!r:.2000}"
        )


def expect_list(actual: Any, expected: Any, rule: str) -> None:
    """Any kind of sequence will do. Names the first item that differs."""
    for index, (got, wanted) in enumerate(zip(actual, expected, strict=False)):
        expect(got, wanted, f"{rule} Item {index} differs.")
    expect(list(actual), list(expected), rule)


async def expect_refusal(
    call: Awaitable[object], refusal: type[Exception], rule: str, *, about: str | None = None
) -> None:
    wanted = f"{rule}\n  expected: {refusal.__name__}\n       got:"
    try:
        result = await call
    except refusal as error:
        if about is not None:
            expect(error.args, (about,), f"{refusal.__name__} takes an id, and not a message.")
        return
    except Exception as error:
        raise AssertionError(f"{wanted} {error!r:.2000}") from error
    raise AssertionError(f"{wanted} no error, and {result!r:.2000}")


async def cancel_after(steps: int, call: Coroutine[Any, Any, object]) -> None:
    """Give the call so many turns of the event loop, then cancel it."""
    task = asyncio.create_task(call)
    for _ in range(steps):
        await asyncio.sleep(0)
    task.cancel()
    await asyncio.wait([task])
    with suppress(asyncio.CancelledError):
        task.result()
