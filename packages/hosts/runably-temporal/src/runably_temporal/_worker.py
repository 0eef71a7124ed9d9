"""A worker: the process in which models and tools are called."""

import asyncio
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from datetime import timedelta
from typing import Any

from temporalio import activity
from temporalio.client import Client
from temporalio.exceptions import ApplicationError, ApplicationErrorCategory
from temporalio.worker import Worker

from runably_sdk import BusyError, Component, Progress, RunablySDK, Session, get_logger
from runably_temporal._client import TASK_QUEUE
from runably_temporal._workflow import DRIVE, ConversationWorkflow, Drive, Driven

_log = get_logger(Component.SESSION)


@asynccontextmanager
async def fleet_worker(
    temporal: Client,
    build: Callable[[], RunablySDK],
    *,
    task_queue: str = TASK_QUEUE,
    context: Callable[[Session], Awaitable[object]] | None = None,
    max_drives: int = 500,
    grace: float = 60.0,
    **options: Any,
) -> AsyncGenerator[None]:
    """Drive runs while in the block. Leaving it hands each over at the end of its turn.

    Args:
        build: The application's own function that builds its SDK.
        context: Makes the object that tools are handed, anew each time a run is taken up.
        max_drives: How many conversations this process drives at once.
        grace: Seconds for a turn to end in. After that it is dropped, as in a crash.
        options: Passed on to Temporal's `Worker`.
    """
    async with (
        build() as sdk,
        Worker(
            temporal,
            task_queue=task_queue,
            workflows=[ConversationWorkflow],
            activities=[_Drives(sdk, context, grace).drive],
            max_concurrent_activities=max_drives,
            # Each drive keeps the grace itself. Temporal's worker can hang for good if its own
            # timeout comes just as an activity ends.
            graceful_shutdown_timeout=timedelta(seconds=grace, hours=1),
            # Or the worker that has a parent's workflow would get the first pick of its children.
            disable_eager_activity_execution=True,
            # Temporal would hold each beat back until just before it is overdue.
            max_heartbeat_throttle_interval=timedelta(seconds=0.1),
            **options,
        ),
    ):
        yield


class _Drives:
    def __init__(
        self, sdk: RunablySDK, context: Callable[[Session], Awaitable[object]] | None, grace: float
    ) -> None:
        self._relay = sdk.relay
        self._context = context
        self._grace = grace

    @activity.defn(name=DRIVE)
    async def drive(self, drive: Drive) -> Driven:
        """Temporal tries again after any failure, and is told no more than its type."""
        beating = asyncio.create_task(_beat())
        try:
            progress = await self._advance(drive)
            if not progress.handed_over:
                return Driven(list(progress.children), progress.concurrency, progress.due_in)
            failure = "HandedOver"
        except BusyError:
            failure = "BusyError"
        except Exception as error:
            _log.warning("The drive of %s will be tried again", drive.conversation, exc_info=True)
            failure = type(error).__name__
        finally:
            beating.cancel()
        routine = failure in ("HandedOver", "BusyError")
        category = ApplicationErrorCategory["BENIGN" if routine else "UNSPECIFIED"]
        raise ApplicationError("The drive is to be tried again.", type=failure, category=category)

    async def _advance(self, drive: Drive) -> Progress:
        """A cancel is never a user's interrupt: Temporal has only given up on this attempt."""
        hand_over = asyncio.Event()
        advancing = asyncio.create_task(
            self._relay.advance(
                drive.conversation,
                root=drive.root,
                hand_over=hand_over,
                context=self._context,
            )
        )
        stopping = asyncio.create_task(activity.wait_for_worker_shutdown())
        with suppress(asyncio.CancelledError):
            await asyncio.wait([advancing, stopping], return_when=asyncio.FIRST_COMPLETED)
        stopping.cancel()
        hand_over.set()
        drop = asyncio.get_running_loop().call_later(self._grace, advancing.cancel)
        while not advancing.done():
            with suppress(asyncio.CancelledError):
                await asyncio.wait([advancing])
        drop.cancel()
        return Progress(handed_over=True) if advancing.cancelled() else advancing.result()


async def _beat() -> None:
    timeout = activity.info().heartbeat_timeout
    while timeout:
        await asyncio.sleep(timeout.total_seconds() / 3)
        activity.heartbeat()
