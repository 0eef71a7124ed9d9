"""Waiting for tasks that must not outlive the one that waits."""

import asyncio
from collections.abc import Collection
from typing import Any

from runably_tool import Cancellation


async def outlast(tasks: Collection[asyncio.Task[Any]], cancellation: Cancellation) -> None:
    """Wait for all. If the caller is cancelled, so is `cancellation`, and the wait goes on."""
    cancels: list[asyncio.CancelledError] = []
    while pending := [task for task in tasks if not task.done()]:
        try:
            await asyncio.wait(pending)
        except asyncio.CancelledError as cancel:
            cancels.append(cancel)
            cancellation.cancel()
    if cancels:
        raise cancels[0]
