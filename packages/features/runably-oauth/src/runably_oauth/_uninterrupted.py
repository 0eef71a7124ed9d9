"""Work that a cancel must not cut short."""

import asyncio
from collections.abc import Coroutine
from contextvars import ContextVar, copy_context
from typing import Any, TypeVar

T = TypeVar("T")

_within = ContextVar("runably_oauth_within_uninterrupted_work", default=False)


class _Uninterrupted(asyncio.Task[T]):
    def cancel(self, msg: Any | None = None) -> bool:
        # A timeout that the work set fires in the work's own context. No other cancel does.
        return _within.get() and super().cancel(msg)


async def uninterrupted(work: Coroutine[Any, Any, T]) -> T:
    """Await `work`, which must end by itself. A cancel reaches the caller only after that.

    `asyncio.shield` is not enough: its task outlives the caller, and is cancelled with every
    other when the program ends.
    """
    context = copy_context()
    context.run(_within.set, True)
    return await _Uninterrupted(work, context=context)
