"""Calling a function that does not look async."""

import asyncio
import inspect
from collections.abc import Callable
from typing import cast

from runably_tool import run_in_thread


async def call_in_thread(call: Callable[[], object]) -> object:
    """A plain decorator can hide that a function is async, and then its work has yet to begin."""
    task = cast(asyncio.Task[object], asyncio.current_task())
    cancels = task.cancelling()
    value = await run_in_thread(call)
    if inspect.iscoroutine(value) and task.cancelling() > cancels:
        value.close()
        raise asyncio.CancelledError
    return value
