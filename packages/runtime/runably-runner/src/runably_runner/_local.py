"""The scheduler of a single process: a fleet of one.

It keeps the root's lease for the whole request, hands each transcript from one step to the next,
and starts a child while its parent's reply still streams.
"""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack, suppress
from functools import cached_property, partial
from typing import Any

from runably_engine import LeasedConversation
from runably_log import Component, get_logger
from runably_loop import UntilCancelled
from runably_models import (
    BusyError,
    Delegation,
    Due,
    ExitReason,
    LeaseLostError,
    NotFoundError,
    Paused,
    RunClosed,
    Running,
    RunResult,
    StorageError,
    result_of,
)
from runably_plumbing import Backoff, Latch, run_to_end
from runably_runner._advance import Driver, Progress
from runably_runner._events import EventStream
from runably_runner._final import with_final
from runably_runner._live import LiveRun
from runably_runner._options import Submission
from runably_runner._outputs import with_output
from runably_runner._run import Run, reported, run_events
from runably_runner._services import Services
from runably_runner._stop import interrupt
from runably_runner._submit import Accepted, Submit
from runably_runner._tree import Branch, Tree
from runably_tool import Cancellation, CancelReason

_log = get_logger(Component.SESSION)
_LOOK_AGAIN = 1.0


class LocalScheduler:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._started: set[asyncio.Task[Any]] = set()

    async def run(self, submission: Submission) -> RunResult[Any]:
        """Cancelling the caller interrupts the run, and is raised once the exit is stored."""
        return await _LocalRequest(self._services, submission).run()

    async def start(self, submission: Submission) -> Run[Any]:
        """The run belongs to the runtime, and so outlives the caller."""
        request = _LocalRequest(self._services, submission, keeps_events=True)
        task = asyncio.create_task(request.run())
        self._started.add(task)
        task.add_done_callback(self._forget)
        task.add_done_callback(request.stored.set)
        await request.stored.wait()
        if not request.is_stored:
            result = task.result()  # Whatever kept it from starting is raised.
            if result.error and request.accepted:
                raise StorageError(result.error.message)
            if not request.accepted:
                return reported(result)
        return request.as_run(task)

    def _forget(self, task: asyncio.Task[Any]) -> None:
        self._started.remove(task)
        if not task.cancelled() and (error := task.exception()):
            _log.info("A started run was refused", exc_info=error)


class _LocalRequest:
    def __init__(self, services: Services, submission: Submission, *, keeps_events: bool = False):
        self.accepted: Accepted | None = None
        self.stored = Latch()
        self.is_stored = False
        self._services = services
        self._named = submission.conversation
        self._live = services.live.new(submission.owner)
        self._submit = Submit(services, submission, self._live.control)
        self._keeps_events = keeps_events
        self._events: EventStream | None = None

    async def run(self) -> RunResult[Any]:
        async with AsyncExitStack() as stack:
            stack.enter_context(self._services.live.track(self._named, self._live))
            await self._submit.plan(stack)
            result = await run_to_end(self._see_through(), self._live.control.run.cancel)
        plan = self._submit.planned
        return with_output(with_final(result, plan), plan.output)

    def as_run(self, task: asyncio.Task[RunResult[Any]]) -> Run[Any]:
        assert self.accepted
        root, run, events = self._tree.root.id, self.accepted.run, self._events
        output = self._submit.planned.output
        return Run(
            run,
            root,
            result=partial(asyncio.shield, task),
            events=events or run_events(self._services, root, run, self.accepted.position, output),
            output=output,
            interrupt=partial(interrupt, self._services, root, run),
        )

    @property
    def _tree(self) -> Tree:
        return self._submit.tree

    @cached_property
    def _slots(self) -> asyncio.Semaphore:
        """Held only for a child's step, not while it waits for its own, so none can deadlock."""
        return asyncio.Semaphore(self._tree.config.subagent_concurrency)

    async def _see_through(self) -> RunResult[Any]:
        submit = self._submit
        await submit.create()
        root, driver = self._tree.root, Driver(self._tree, self._tree.root, self._live)
        driver.on_stored = self._note_stored
        events = EventStream(self._services.broadcaster, root.id) if self._keeps_events else None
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
                    await self._run_tree(driver, partial(driver.step, leased))
        except (StorageError, LeaseLostError):
            if not driver.result:
                raise
        finally:
            if events:
                events.close()
        replica = self._tree.replica(root.id)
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
        replica = self._tree.replica(self._tree.root.id)
        while not (replica.result or self._live.control.run.cancelled):
            with suppress(BusyError):
                leased = await stack.enter_async_context(services.engine.lease(replica))
                return None if replica.result else leased
            with suppress(TimeoutError), UntilCancelled(self._live.control.run):
                async with asyncio.timeout(_LOOK_AGAIN):
                    await services.store.wait_for_entries(replica.conversation, replica.length)
            await replica.catch_up()
        return None

    async def _run_tree(self, driver: Driver, step: Callable[[], Awaitable[Progress]]) -> None:
        """What every scheduler does: advance it, then the children that it names, then it again."""
        started: list[Branch] = []
        driver.start_child = partial(self._start_child, driver, started)
        try:
            while (await step()).children:
                await self._await_children(driver)
        except BaseException:
            driver.control.run.cancel(CancelReason.FAILURE)
            raise
        finally:
            await asyncio.gather(*(branch.task for branch in started), return_exceptions=True)

    def _start_child(
        self, parent: Driver, started: list[Branch], task: Delegation, call: Cancellation
    ) -> asyncio.Task[None]:
        if not (branch := self._tree.branches.get(task.child)):
            live = self._services.live.new(self._live.owner)
            links = [node.on_cancel(live.control.run.cancel) for node in (call, parent.control.run)]
            branch = Branch(asyncio.create_task(self._run_child(task, live)), live.control)
            branch.task.add_done_callback(lambda _: [unlink() for unlink in links])
            started[:] = [*(other for other in started if not other.task.done()), branch]
            self._tree.branches[task.child] = branch
        return branch.task

    async def _run_child(self, task: Delegation, live: LiveRun) -> None:
        """One that fails stays among the branches, so that its parent comes to hear why."""
        with suppress(NotFoundError):
            child = await self._services.store.get_conversation(task.child)
            async with Driver(self._tree, child, live, task) as driver:
                await self._run_tree(driver, partial(self._advance_when_free, driver))
        del self._tree.branches[task.child]

    async def _advance_when_free(self, driver: Driver) -> Progress:
        """Someone who answers it holds it for a moment, and a worker may hold it for long."""
        backoff = Backoff()
        while not driver.control.dropped:
            with suppress(BusyError):
                async with AsyncExitStack() as stack:
                    with UntilCancelled(driver.control.run):  # Ending takes no slot.
                        await stack.enter_async_context(self._slots)
                    return await driver.advance()
            if driver.control.exit:  # Its parent has the holder end it.
                break
            await backoff.pause()
        return Progress()

    async def _await_children(self, parent: Driver) -> None:
        """Until none is at work. One that is answered meanwhile carries on at once."""
        tree, store = self._tree, self._services.store
        working: dict[asyncio.Task[Any], Delegation] = {}
        watching: dict[asyncio.Task[Any], Delegation] = {}

        async def attend(task: Delegation) -> None:
            assert parent.start_child
            match await tree.standing(task.child):
                case Paused(waits):
                    for home in {wait.conversation for wait in waits}:
                        change = store.wait_for_entries(home, tree.replica(home).length)
                        watching[asyncio.create_task(change)] = task
                case Due() | Running() if task.child in tree.branches or not parent.leaving:
                    working[parent.start_child(task, parent.control.run)] = task
                case _:
                    pass

        try:
            for wait in tree.replica(parent.id).transcript.waits:
                if isinstance(wait.request, Delegation):
                    await attend(wait.request)
            while working:
                done, _ = await asyncio.wait([*working, *watching], return_when="FIRST_COMPLETED")
                for each in done:
                    with suppress(NotFoundError):
                        each.result()
                    await attend(working.pop(each, None) or watching.pop(each))
        finally:
            for each in watching:
                each.cancel()
            await asyncio.gather(*watching, return_exceptions=True)
