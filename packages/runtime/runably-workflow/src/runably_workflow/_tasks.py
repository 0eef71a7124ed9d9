"""Waiting for tasks that must not outlive the one that waits."""

import asyncio
from collections.abc import Collection
from typing import Any

from runably_plumbing import run_to_end
from runably_tool import Cancellation


async def outlast(tasks: Collection[asyncio.Task[Any]], cancellation: Cancellation) -> None:
    """Wait for all. If the caller is cancelled, so is `cancellation`, and the wait goes on."""

    async def drain() -> None:
        while pending := [task for task in tasks if not task.done()]:  # More may join meanwhile.
            await asyncio.wait(pending)

    await run_to_end(drain(), cancellation.cancel)
