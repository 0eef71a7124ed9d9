"""Ends a run, and with it the subagents that nobody waits for any more."""

import asyncio
from contextlib import suppress

from runably_engine import LeasedConversation
from runably_log import Component, get_logger
from runably_loop import Recorder, reconcile
from runably_models import (
    BusyError,
    Conversation,
    ConversationId,
    ConversationStatus,
    Ended,
    ExitReason,
    NotFoundError,
    RunClosed,
    RunId,
    RunOpened,
    StorageError,
    standing,
)
from runably_plumbing import Backoff
from runably_runner._driver import Driver
from runably_runner._stop_requests import Stop
from runably_runner._subagents import still_on_its_task
from runably_runner._tree import Tree

_log = get_logger(Component.SESSION)

MAX_STARTS = 5
_MAX_STARTS_TO_RECONCILE = 3 * MAX_STARTS
_RUNNING = ConversationStatus.RUNNING


async def close(driver: Driver, leased: LeasedConversation, closed: RunClosed) -> bool:
    """Settle all that is open, and record the exit. False if the driver had to let go first."""
    if leased.transcript.reconcilable:
        await _reconcile(driver, leased)
        if driver.control.dropped:
            return False
    Recorder(driver.id, leased, driver.services.ports.sink.emit).wind_up()
    await end_abandoned(driver.tree, leased)
    leased.record(closed)
    return True


async def end_abandoned(tree: Tree, leased: LeasedConversation) -> None:
    """All at once, so that one whose driver is slow to stop keeps no other at work."""
    if children := leased.transcript.abandoned_children:
        await leased.flush()  # From here on, any step of theirs finds that nobody waits.
        ends = (end_orphan(tree, child) for child in children)
        for failure in filter(None, await asyncio.gather(*ends, return_exceptions=True)):
            raise failure
        for child in children:
            tree.count_child(leased, child, ended=True)


async def end_orphan(tree: Tree, child: ConversationId) -> None:
    """Unless it is gone, or the host has taken it up as a conversation of its own."""
    if branch := tree.branches.get(child):
        branch.control.run.cancel()
        await branch.task
    with suppress(NotFoundError):
        await end(tree, await tree.services.store.get_conversation(child), orphan=True)


async def end(
    tree: Tree, conversation: Conversation, *, wait: bool = True, orphan: bool = False
) -> None:
    """Interrupt a conversation and all below it: here if it has no driver, or else by a request."""
    services, replica, backoff = tree.services, tree.replica(conversation.id), Backoff()
    meant: RunId | None = None
    while not isinstance(await tree.standing(conversation.id), Ended):
        transcript = replica.transcript
        if orphan and not still_on_its_task(transcript.messages):
            return
        if transcript.run_is_open:
            if meant not in (None, transcript.run):  # It has ended, and another has begun.
                return
            meant = transcript.run
            await services.stop_requests.post(conversation.id, Stop("run", run=meant))
            for live in services.live.of(conversation.id):
                if live.driving == meant:
                    live.cancel(live.control.run)
            if not wait and await services.store.get_status(conversation.id) is _RUNNING:
                return
        with suppress(BusyError):
            await _end_here(Driver(tree, conversation, services.live.new()), meant)
            return
        await backoff.pause()


async def _end_here(driver: Driver, meant: RunId | None) -> None:
    driver.control.run.cancel()
    async with driver, driver.tree.lease(driver.id) as leased:
        transcript = leased.transcript
        if meant in (None, transcript.run) and not isinstance(standing(transcript, {}), Ended):
            await driver.begin(leased)
            await close(driver, leased, RunClosed(ExitReason.INTERRUPTED))


async def _reconcile(driver: Driver, leased: LeasedConversation) -> None:
    """It counts as a start, with a limit of its own, in case it is what kills the process."""
    transcript, tree, services = leased.transcript, driver.tree, driver.services
    if transcript.starts >= _MAX_STARTS_TO_RECONCILE:
        return
    leased.record(RunOpened(transcript.run))
    await leased.flush()
    try:
        plan = driver.plan or await services.planner.connect(
            await tree.plan_for(driver.conversation)
        )
    except StorageError:
        raise
    except Exception:
        _log.warning("Calls that were cut short cannot be reconciled here", exc_info=True)
        return
    await reconcile(plan.spec(transcript.run, driver.control, tree.spent), services.ports, leased)
