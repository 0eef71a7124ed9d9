"""Advances a tree in this process, with a task for each subagent.

A child starts while its parent's reply still streams.
"""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack, suppress
from typing import Any

from runably_loop import UntilCancelled
from runably_models import BusyError, Delegation, Due, NotFoundError, Paused, Running
from runably_plumbing import Backoff
from runably_runner._advance import Progress, lease_and_step
from runably_runner._driver import Driver
from runably_runner._live import LiveRun
from runably_runner._tree import Branch, Tree
from runably_tool import Cancellation, CancelReason


async def run_tree(driver: Driver, step: Callable[[Driver], Awaitable[Progress]]) -> None:
    """What every scheduler does: advance it, then the children that it names, then it again."""
    try:
        while (await step(driver)).children:
            await _await_children(driver)
    except BaseException:
        driver.control.run.cancel(CancelReason.FAILURE)
        raise
    finally:
        if own := [each.task for each in driver.tree.branches.values() if each.parent == driver.id]:
            await asyncio.gather(*own, return_exceptions=True)


def start_child(parent: Driver, task: Delegation, call: Cancellation) -> asyncio.Task[None]:
    tree = parent.tree
    if not (branch := tree.branches.get(task.child)):
        live = tree.services.live.new(parent.live.owner)
        links = [node.on_cancel(live.control.run.cancel) for node in (call, parent.control.run)]
        branch = Branch(parent.id, asyncio.create_task(_run_child(tree, task, live)), live.control)
        branch.task.add_done_callback(lambda _: [unlink() for unlink in links])
        tree.branches[task.child] = branch
    return branch.task


async def _run_child(tree: Tree, task: Delegation, live: LiveRun) -> None:
    """One that fails stays among the branches, so that its parent comes to hear why."""
    with suppress(NotFoundError):
        child = await tree.services.store.get_conversation(task.child)
        async with Driver(tree, child, live, task, start_child) as driver:
            await run_tree(driver, _step_when_free)
    del tree.branches[task.child]


async def _step_when_free(driver: Driver) -> Progress:
    """Someone who answers it holds it for a moment, and a worker may hold it for long."""
    backoff = Backoff()
    while not driver.control.dropped:
        with suppress(BusyError):
            async with AsyncExitStack() as stack:
                with UntilCancelled(driver.control.run):  # Ending takes no slot.
                    await stack.enter_async_context(driver.tree.slots)
                return await lease_and_step(driver)
        if driver.control.exit:  # Its parent has the holder end it.
            break
        await backoff.pause()
    return Progress()


async def _await_children(parent: Driver) -> None:
    """Until none is at work. One that is answered meanwhile carries on at once."""
    tree, store = parent.tree, parent.services.store
    working: dict[asyncio.Task[Any], Delegation] = {}
    watching: dict[asyncio.Task[Any], Delegation] = {}

    async def attend(task: Delegation) -> None:
        match await tree.standing(task.child):
            case Paused(waits):
                for home in {wait.conversation for wait in waits}:
                    change = store.wait_for_entries(home, tree.replica(home).length)
                    watching[asyncio.create_task(change)] = task
            case Due() | Running() if task.child in tree.branches or not parent.leaving:
                working[start_child(parent, task, parent.control.run)] = task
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
