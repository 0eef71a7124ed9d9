"""The scheduler of a single process: a fleet of one.

It keeps the root's lease for the whole request, and hands its transcript from one step to the next.
"""

import asyncio
from contextlib import AsyncExitStack, suppress
from functools import partial
from typing import Any

from runably_engine import LeasedConversation
from runably_log import Component, get_logger
from runably_loop import UntilCancelled
from runably_models import (
    BusyError,
    ExitReason,
    LeaseLostError,
    RunClosed,
    RunResult,
    StorageError,
    result_of,
)
from runably_plumbing import Latch, run_to_end
from runably_runner._advance import step
from runably_runner._branches import run_tree, start_child
from runably_runner._driver import Driver
from runably_runner._events import EventStream
from runably_runner._options import Submission
from runably_runner._outputs import typed
from runably_runner._run import Run, reported, run_events
from runably_runner._services import Services
from runably_runner._submit import Accepted, Submit

_log = get_logger(Component.SESSION)
_LOOK_AGAIN = 1.0


class LocalScheduler:
    def __init__(self, services: Services) -> None:
        self._services = services

    async def run(self, submission: Submission) -> RunResult[Any]:
        """Cancelling the caller interrupts the run, and is raised once the exit is stored."""
        return await _LocalRequest(self._services, submission).run()

    async def start(self, submission: Submission) -> Run[Any]:
        """The run belongs to the runtime, and so outlives the caller."""
        request = _LocalRequest(self._services, submission, started=True)
        task = asyncio.create_task(request.run())
        self._services.live.tasks.add(task)
        task.add_done_callback(request.on_end)
        await request.stored.wait()
        if not request.is_stored:
            result = task.result()  # Whatever kept it from starting is raised.
            if result.error and request.accepted:
                raise StorageError(result.error.message)
            if not request.accepted:
                return reported(result)
        return request.as_run(task)


class _LocalRequest:
    def __init__(self, services: Services, submission: Submission, *, started: bool = False):
        self.accepted: Accepted | None = None
        self.stored = Latch()
        self.is_stored = False
        self._services = services
        self._live = services.live.new(submission.owner)
        self._submit = Submit(services, submission, self._live.control)
        self._started = started
        """Whether it has a task of its own, and keeps its events for a `Run`."""
        self._events: EventStream | None = None

    async def run(self) -> RunResult[Any]:
        with self._live.under(self._submit.given.conversation):
            async with AsyncExitStack() as stack:
                await self._submit.plan(stack)
                work = self._see_through()
                if not self._started or self._services.open_context:  # The host can cancel it.
                    work = run_to_end(work, self._live.control.run.cancel)
                result = await work
        return typed(result, self._submit.planned)

    def as_run(self, task: asyncio.Task[RunResult[Any]]) -> Run[Any]:
        assert self.accepted
        root, run, events = self._submit.tree.root.id, self.accepted.run, self._events
        output = self._submit.planned.output
        events = events or run_events(self._services, root, run, self.accepted.position, output)
        return Run(self._services, run, root, partial(asyncio.shield, task), events, output)

    def on_end(self, task: asyncio.Task[Any]) -> None:
        self._services.live.tasks.remove(task)
        self.stored.set()
        if not task.cancelled() and (error := task.exception()):
            _log.info("A started run was refused", exc_info=error)

    async def _see_through(self) -> RunResult[Any]:
        submit = self._submit
        await submit.create()
        tree, root = submit.tree, submit.tree.root
        driver = Driver(tree, root, self._live, start_child=start_child)
        driver.on_stored = self._note_stored
        events = EventStream(self._services.broadcaster, root.id) if self._started else None
        try:
            async with driver, AsyncExitStack() as stack:
                accepted = await submit.store(stack)
                if not isinstance(accepted, Accepted):
                    return accepted
                self.accepted = accepted
                if leased := submit.leased:
                    self._events = events
                    driver.announce(leased, accepted.position, accepted.events)
                else:
                    self._note_stored()
                    leased = await self._join(stack)
                if leased:
                    await run_tree(driver, partial(step, leased=leased))
        except (StorageError, LeaseLostError):
            if not driver.result:
                raise
        finally:
            if events:
                events.close()
        replica = tree.replica(root.id)
        left = RunClosed(ExitReason.INTERRUPTED)
        result = driver.result or replica.result or result_of(root.id, replica.transcript, left)
        replica.put_by()
        return result

    def _note_stored(self) -> None:
        self.is_stored = True
        self.stored.set()

    async def _join(self, stack: AsyncExitStack) -> LeasedConversation | None:
        """Wait for the run's driver to end it. Should the root come free first, take over."""
        services = self._services
        replica = self._submit.tree.replica(self._submit.tree.root.id)
        while not (replica.result or self._live.control.run.cancelled):
            with suppress(BusyError):
                leased = await stack.enter_async_context(services.engine.lease(replica))
                return None if replica.result else leased
            with suppress(TimeoutError), UntilCancelled(self._live.control.run):
                async with asyncio.timeout(_LOOK_AGAIN):
                    await services.store.wait_for_entries(replica.conversation, replica.length)
            await replica.catch_up()
        return None
