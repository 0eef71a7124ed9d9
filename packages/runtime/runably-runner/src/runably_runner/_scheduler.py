"""Who sees a stored request through: this process, or workers that are told of it."""

from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from functools import partial
from typing import Any, Protocol, TypeAlias

from runably_models import ConversationId, NotFoundError, RunResult, Session
from runably_plumbing import run_to_end
from runably_runner._advance import Progress, lease_and_step
from runably_runner._driver import Driver
from runably_runner._ending import end_orphan
from runably_runner._lineage import awaiting
from runably_runner._live import Owner
from runably_runner._options import Submission
from runably_runner._outputs import typed
from runably_runner._run import Run, followed, reported
from runably_runner._services import Services
from runably_runner._submit import Accepted, Submit
from runably_runner._tree import Tree
from runably_tool import CancelReason

Wake: TypeAlias = Callable[[str, Session], Awaitable[None]]
"""Is given an id that has become due, with its session, and has `advance` called somewhere."""


class Scheduler(Protocol):
    async def start(self, submission: Submission) -> Run[Any]:
        """Return once the request is stored and sure to be advanced."""
        ...

    async def run(self, submission: Submission) -> RunResult[Any]:
        """The same, up to its result."""
        ...


class RemoteScheduler:
    """Stores each request, and leaves it to workers."""

    def __init__(self, services: Services, wake: Wake):
        self._services = services
        self._wake = wake

    async def start(self, submission: Submission) -> Run[Any]:
        submit = Submit(self._services, submission, None)
        await submit.plan(AsyncExitStack())  # It opens no context, since it drives nothing.
        # A cancel is put off, or it could leave a stored request that no worker is told of.
        return await run_to_end(self._store_and_wake(submit))

    async def run(self, submission: Submission) -> RunResult[Any]:
        return await (await self.start(submission)).result()

    async def _store_and_wake(self, submit: Submit) -> Run[Any]:
        await submit.create()
        async with AsyncExitStack() as stack:
            accepted = await submit.store(stack)
        if not isinstance(accepted, Accepted):
            return reported(typed(accepted, submit.planned))
        await self._wake(submit.tree.root.id, submit.planned.session)
        for child in submit.tree.transcript.abandoned_children:  # So that nobody answers for it.
            await end_orphan(submit.tree, child)
        replica = submit.tree.replica(submit.tree.root.id)
        return followed(self._services, replica, accepted.position, submit.planned)


async def advance(
    services: Services,
    conversation: ConversationId,
    root: ConversationId,
    hand_over: Callable[[], bool],
    make_context: Callable[[Session], Awaitable[object]] | None,
) -> Progress:
    """One step, for a scheduler that is not this process's own."""
    control = (live := services.live.new(Owner(hand_over))).control

    async def step() -> Progress:
        async with AsyncExitStack() as stack:
            stored = await services.store.get_conversation(conversation)
            open_context = make_context or partial(services.enter_context, stack)
            tree = Tree(services, await services.store.get_conversation(root), open_context)
            task = await awaiting(services.store, stored) if conversation != root else None
            if conversation != root:
                await tree.read(root)
                if not task:
                    await end_orphan(tree, conversation)
                    return Progress()
            async with Driver(tree, stored, live, task) as driver:
                progress = await lease_and_step(driver)
                # Whoever saw the lease held has left the stop to us, and no child listens for it.
                run = tree.replica(conversation).transcript.run
                if progress.children and await services.stop_requests.is_posted(conversation, run):
                    control.run.cancel()
                    progress = await lease_and_step(driver)
        if task or (wakes_at := tree.transcript.wakes_at) is None:
            tree.replica(root).put_by()
            return progress
        if (left := wakes_at - services.ports.clock.now()) > 0:
            return Progress(due_in=left)
        waking = Submit(services, Submission(conversation=root, options={}, unattended=True), None)
        async with AsyncExitStack() as stack:
            await waking.plan(stack)
            await waking.store(stack)
        return await step()

    try:
        return await run_to_end(step(), partial(control.run.cancel, CancelReason.SHUTDOWN))
    except NotFoundError:  # It was deleted, and its work with it.
        return Progress()
