"""Checks a request and stores it. One that is refused changes nothing."""

import math
from collections.abc import Sequence
from contextlib import AsyncExitStack, suppress
from typing import Any, NamedTuple, cast

from msgspec.structs import replace

from runably_event import SessionEvent
from runably_loop import Recorder
from runably_models import (
    AlreadyExistsError,
    BusyError,
    Ended,
    InvalidInputError,
    Message,
    MessageId,
    Paused,
    RunId,
    RunResult,
    Segment,
    Transcript,
    WaitingError,
    derived_id,
    new_id,
    result_of,
    standing,
)
from runably_plumbing import Backoff
from runably_runner._claim import claim, with_the_clocks
from runably_runner._repeats import result_if_overtaken
from runably_runner._request import FINAL, PlannedRequest, is_scheduled
from runably_storage import QueuedInput

_LEASE_OUTLASTS_EXIT = 2.0
"""Seconds for which a caller that drives waits for a lease whose run has ended."""


class Accepted(NamedTuple):
    run: RunId
    position: int
    """Where in the root's journal the run's events begin for this caller."""
    events: Sequence[SessionEvent] = ()
    """Those of what has been recorded, for a driver to emit once it has said that it runs."""


class Submit(PlannedRequest):
    """`plan` it, `create` what is new, and `store` it."""

    async def store(self, stack: AsyncExitStack) -> Accepted | RunResult[Any]:
        """A result if nothing is left to do. The root's lease, if it is free, lasts with `stack`.

        A prompt is only recorded. It is the lease's holder who waits for it to be on disk.
        """
        engine, backoff = self.services.engine, Backoff()
        replica = self.tree.replica(self.tree.root.id)
        if self.refused:  # It leaves no trace, so it overtakes no wait either.
            nothing = Transcript([replace(self.entry(), run=RunId(new_id("run")))])
            nothing.handed_to = (await replica.catch_up()).handed_to
            return result_of(replica.conversation, nothing, self.refused)
        while True:
            with suppress(BusyError):
                self.leased = self.leased or await stack.enter_async_context(engine.lease(replica))
            in_use_here = self.here and not self.leased and replica.conversation in engine.leased
            transcript = await replica.catch_up()
            if self.is_stale:
                raise BusyError(replica.conversation)
            if self.leased or transcript.run_is_open:
                if accepted := await self._accept(transcript):
                    if isinstance(accepted, Accepted):
                        replica.awaited = accepted.run
                    return accepted
            elif in_use_here or self.given.unattended or not transcript.closed:
                raise BusyError(replica.conversation)
            if backoff.waited > (_LEASE_OUTLASTS_EXIT if self.here else math.inf):
                raise BusyError(replica.conversation)
            await backoff.pause()  # An exit can be read before its lease is free.

    async def _accept(self, transcript: Transcript) -> Accepted | RunResult[Any] | None:
        """None if it must be tried again in a moment."""
        root, journals = self.tree.root.id, self.services.engine.journals
        if message := self.message:
            if message.key not in transcript.keys:
                return await self._queue(transcript, message) or await self._send(
                    transcript, message
                )
            if overtaken := await result_if_overtaken(journals, root, message):
                return overtaken
        if self.given.unattended and not self.leased:
            raise BusyError(root)
        if not (answers := await with_the_clocks(self)):
            return await self._carry_on(transcript)
        position = await claim(self, answers)
        return None if position is None else Accepted(self.tree.transcript.run, position)

    async def _queue(self, transcript: Transcript, message: Message) -> RunResult[Any] | None:
        """A prompt that may not decline what waits. The result is that of the run that paused."""
        root, on_wait = self.tree.root.id, self.given.options.get("on_wait") or "decline"
        if on_wait == "decline" or not self.leased:
            return None
        if message.key is not None:  # A repeat must find it, queued or delivered.
            message = replace(message, id=MessageId(derived_id("msg", root, message.key)))
            if (
                any(earlier.id == message.id for earlier in transcript.messages)
                and transcript.closed
            ):
                return result_of(root, transcript, transcript.closed)
        if not transcript.waits:
            return None
        if not (transcript.closed and on_wait == "queue"):
            raise WaitingError(root)
        item = QueuedInput(
            message.id, root, "follow_up", cast("tuple[Segment, ...]", message.parts)
        )
        with suppress(AlreadyExistsError):
            await self.services.store.enqueue(item)
        return result_of(root, transcript, transcript.closed)

    async def _send(self, transcript: Transcript, message: Message) -> Accepted:
        if not (leased := self.leased) or is_scheduled(transcript):
            raise BusyError(self.tree.root.id)
        await self.check_ready(carries_on=False)
        await self.services.remember_approvals(self.planned.info.session, transcript)
        await self._prepare()
        if not (self.is_new or transcript.messages):
            await self.services.sessions.change(self.tree.root.id, excerpt=self.excerpt())
        events: list[SessionEvent] = []
        recorder = Recorder(self.tree.root.id, leased, events.append)
        position = leased.replica.length
        recorder.finish_cut_reply()
        # A new message overtakes calls, but not a full set of answers that a crash left unused,
        # nor a call whose outcome can still be found out.
        defers = transcript.has_unused_answers or bool(transcript.reconcilable)
        if transcript.deferred and not defers:
            recorder.wind_up()
        request = replace(
            self.entry(),
            run=RunId(new_id("run")),
            prompt=message.id,
            deferred=message if defers else None,
        )
        self.open(leased, request)
        if not defers:
            recorder.add_prompt(message)
        return Accepted(request.run, position, events)

    async def _carry_on(self, transcript: Transcript) -> Accepted | RunResult[Any]:
        tree, leased = self.tree, self.leased
        root, position = tree.root.id, tree.replica(tree.root.id).length
        if not self.here and transcript.run_is_open and (not leased or is_scheduled(transcript)):
            request, mine = transcript.request, self.entry()
            if (
                self.planned.conversation != tree.root
                or not request
                or request.config != mine.config
            ):
                raise BusyError(root)  # A run that is under way cannot take other options.
            return Accepted(transcript.run, position)
        if not leased:
            raise BusyError(root)
        if not transcript.messages:
            raise InvalidInputError(f"{root!r} has no message yet. Send one.")
        now = standing(transcript, await tree.below(transcript))
        if self.given.unattended and isinstance(now, Ended | Paused):
            raise BusyError(root)  # Another process has carried it on since it was listed.
        completed = isinstance(now, Ended) and now.closed.exit in FINAL
        if transcript.closed and (
            isinstance(now, Paused)
            or (completed and not await self.services.store.list_queued(root))
        ):
            await self.remember_options()
            return result_of(root, transcript, transcript.closed)
        await self.check_ready(carries_on=True)
        await self._prepare()
        position = leased.replica.length
        self.open(leased, request := self.entry())
        return Accepted(request.run, position)

    async def _prepare(self) -> None:
        await self.remember_options()
        await self.read_children()
