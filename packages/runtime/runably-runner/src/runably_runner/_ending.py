"""Ends runs that may have no driver at the moment. It needs no model and no tools."""

import asyncio

from runably_engine import Hold
from runably_loop import abandoned
from runably_models import (
    BusyError,
    CallSettled,
    ConversationId,
    Entry,
    ErrorInfo,
    ExitReason,
    RunClosed,
    RunId,
    RunOpened,
    Transcript,
    new_id,
)
from runably_runner._bridge import still_on_its_task
from runably_runner._stops import Stop
from runably_runner._survey import Survey, has_ended
from runably_runner._tree import Services

_FIRST_POLL, _LAST_POLL = 0.05, 2.0


def reopen(hold: Hold) -> None:
    """From here on the conversation reads as one that was cut short, and so is due."""
    _record(hold, RunOpened(RunId(new_id("run"))))


def close(hold: Hold, exit_reason: ExitReason, error: ErrorInfo | None = None) -> None:
    reopen(hold)
    for call in hold.transcript.unsettled:
        _record(hold, CallSettled(call.id, abandoned(call)))
    _record(hold, RunClosed(exit_reason, error))


async def end(services: Services, survey: Survey, conversation: ConversationId) -> None:
    """Interrupt a conversation and all below it, and wait until that is on record."""
    reading = await survey.read(conversation)
    seen, delay = len(reading.exits), _FIRST_POLL

    async def goes_on() -> bool:
        """A run that begins after this one has ended is not the one that was meant."""
        await survey.read(conversation)
        only_paused = all(run.waits for _, run in reading.exits[seen:])
        return only_paused and not has_ended(reading.transcript)

    while await goes_on():
        try:
            async with services.engine.hold(conversation) as hold:
                if await goes_on():
                    close(hold, ExitReason.INTERRUPTED)
        except BusyError:
            await services.stops.request(conversation, Stop("run"))
            await asyncio.sleep(delay)
            delay = min(delay * 2, _LAST_POLL)
    await end_abandoned(services, survey, reading.transcript)


async def end_abandoned(services: Services, survey: Survey, parent: Transcript) -> None:
    """All at once, so that one whose driver is slow to stop keeps no other at work."""
    ends = [end_orphan(services, survey, child) for child in sorted(parent.abandoned_children)]
    for failure in filter(None, await asyncio.gather(*ends, return_exceptions=True)):
        raise failure


async def end_orphan(services: Services, survey: Survey, child: ConversationId) -> None:
    """Unless it is gone, or the host has taken it up as a conversation of its own."""
    if (reading := await survey.find(child)) and still_on_its_task(reading.transcript.messages):
        await end(services, survey, child)


def _record(hold: Hold, entry: Entry) -> None:
    hold.transcript.apply(entry)
    hold.journal.record(entry)
