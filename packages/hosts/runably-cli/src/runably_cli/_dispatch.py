"""Runs a subcommand as a task, which a request to stop cancels."""

import asyncio
from argparse import Namespace
from collections.abc import Awaitable, Callable
from typing import TypeAlias

from runably_cli._failures import report
from runably_cli._interrupts import Interrupts
from runably_cli._status import Status
from runably_cli._streams import Streams

Command: TypeAlias = Callable[[Namespace, Streams], Awaitable[Status]]


def dispatch(
    command: Command, arguments: Namespace, streams: Streams, interrupts: Interrupts
) -> Status:
    async def run() -> Status:
        loop, task = asyncio.get_running_loop(), asyncio.current_task()

        def on_signal() -> None:
            # Only once, so that the task can clean up undisturbed.
            if interrupts.take() and task and not task.cancelling():
                task.cancel()

        loop.add_reader(interrupts.descriptor, on_signal)
        return await command(arguments, streams)

    try:
        return asyncio.run(run())
    except asyncio.CancelledError:
        return Status.INTERRUPTED
    except Exception as error:
        return report(error, streams).status
