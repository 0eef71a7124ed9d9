"""Gives the loop a conversation to drive, one driver at a time."""

from collections.abc import AsyncGenerator, Container, Coroutine, Sequence
from contextlib import asynccontextmanager
from typing import Any

from runably_engine._answers import check_answers, check_runnable
from runably_engine._journal import EngineStore, HeldJournal, MemoryJournal, StoredJournal, Timing
from runably_event import WaitAnswered
from runably_loop import Chore, LoopPorts, RunSpec, do_chore, drive, run_to_end
from runably_models import (
    Answer,
    CallAnswered,
    ConversationId,
    Entry,
    ExitReason,
    InvalidInputError,
    Message,
    MessageAdded,
    MessageId,
    RunClosed,
    RunOpened,
    RunResult,
    Transcript,
    Wait,
)
from runably_tool import ToolBox


class Engine:
    def __init__(
        self, tools: ToolBox, ports: LoopPorts, store: EngineStore | None, timing: Timing
    ) -> None:
        self.tools = tools
        self.emit = ports.sink.emit
        self._ports = ports
        self._store = store
        self._timing = timing

    @asynccontextmanager
    async def hold(
        self, conversation: ConversationId, *, after: "Hold | None" = None
    ) -> AsyncGenerator["Hold"]:
        """Take a conversation and load it, or raise `BusyError`.

        With a store, the hold ends at its first exit. Without one, the conversation starts empty,
        and lasts for as many runs as the block makes. What was loaded for the hold
        `after` is not read again.
        """
        journal = (
            StoredJournal(self._store, conversation, self._timing, after.journal if after else None)
            if self._store
            else MemoryJournal()
        )
        try:
            await run_to_end(journal.open())
            yield Hold(conversation, self._ports, journal)
        finally:
            await run_to_end(journal.close())


class Hold:
    """Cancelling a caller interrupts its run, and is raised once the exit is stored."""

    def __init__(
        self, conversation: ConversationId, ports: LoopPorts, journal: HeldJournal
    ) -> None:
        self.transcript = journal.transcript
        self._conversation = conversation
        self._ports = ports
        self.journal = journal

    async def run(self, spec: RunSpec, message: Message) -> RunResult[Any]:
        """Send a message. One whose key has been seen is that same message, not a new one."""
        if message.key not in self.transcript.keys:
            return await self._drive(spec, message)
        entries = await self.journal.read_all()
        sent = {e.message.id: e.message for e in entries if isinstance(e, MessageAdded)}
        original = next(earlier for earlier in sent.values() if earlier.key == message.key)
        if original.parts != message.parts:
            raise InvalidInputError(
                f"The key {message.key!r} was used for another prompt. Give each its own key."
            )
        return self._result_if_overtaken(original, entries, sent) or await self.continue_from(spec)

    async def continue_from(self, spec: RunSpec, *, has_input: bool = False) -> RunResult[Any]:
        """Carry on from the record. A conversation that is at rest only reports where it is.

        `has_input` says that a turn preparer has a message for it, even if it has completed.
        """
        match self.transcript.closed:
            case RunClosed(ExitReason.COMPLETED) as closed if not has_input:
                return self._report(closed)
            case RunClosed(ExitReason.WAITING_FOR_INPUT) as closed if not (
                spec.control.run.cancelled or self.transcript.awaits_children
            ):
                return self._report(closed)
            case _:
                pass
        if not self.transcript.messages:
            raise InvalidInputError(f"{self._conversation!r} has no message yet. Send one.")
        return await self._drive(spec)

    async def do(self, spec: RunSpec, chore: Chore) -> RunResult[Any]:
        """Work on the history of a conversation that is between turns."""
        run = do_chore(spec, self._ports, self.transcript, self.journal, chore)
        return await self._run_to_end(spec, run)

    def close_on(self, waits_below: Sequence[Wait]) -> None:
        """Record that a run which is parked on its subagents has ended, since they need people."""
        entry = RunClosed(ExitReason.WAITING_FOR_INPUT, waits_below=tuple(waits_below))
        self.transcript.apply(entry)
        self.journal.record(entry)

    def ending(self) -> RunResult[Any] | None:
        """How the conversation has ended, unless it is paused or was cut short by a crash."""
        closed = self.transcript.closed
        return self._report(closed) if closed and not self.transcript.waits else None

    def check(self, spec: RunSpec, answers: Sequence[Answer]) -> list[Answer]:
        """The answers as they would be stored. Raises as a claim of them would."""
        return check_answers(spec, self.transcript.waits, answers)

    async def check_runnable(self, spec: RunSpec, answers: Sequence[Answer]) -> None:
        """Raises if this process lacks a tool, or a context, that the answers would need."""
        await check_runnable(spec, self.transcript, answers)

    async def resume_from(self, spec: RunSpec, answers: Sequence[Answer]) -> RunResult[Any]:
        await self.claim_resume(spec, answers)
        return await self.drive_resume(spec)

    async def claim_resume(self, spec: RunSpec, answers: Sequence[Answer]) -> None:
        """Store all of the answers or, with an error, none. Only one claim of a wait succeeds."""
        if answers := self.check(spec, answers):
            await run_to_end(self.journal.claim(answers))
            for answer in answers:
                self.transcript.apply(CallAnswered(answer))
                if not answer.result:
                    self._ports.sink.emit(WaitAnswered(self._conversation, answer))

    drive_resume = continue_from
    """Claimed answers are part of the record, so acting on them is just carrying on."""

    def _report(self, closed: RunClosed) -> RunResult[Any]:
        text, waits = self.transcript.reply_text, self.transcript.waits
        return RunResult(self._conversation, closed.exit, text, waits=waits, error=closed.error)

    async def _drive(self, spec: RunSpec, message: Message | None = None) -> RunResult[Any]:
        self.journal.check_open()
        run = drive(spec, self._ports, self.transcript, self.journal, message)
        return await self._run_to_end(spec, run)

    async def _run_to_end(
        self, spec: RunSpec, run: Coroutine[Any, Any, RunResult[Any]]
    ) -> RunResult[Any]:
        self.journal.broken.on_cancel(spec.control.run.cancel)
        return await run_to_end(run, on_cancel=spec.control.run.cancel)

    def _result_if_overtaken(
        self, prompt: Message, entries: Sequence[Entry], stored: Container[MessageId | None]
    ) -> RunResult[Any] | None:
        """What came of a prompt, if a later one has been sent since."""
        then, seen = Transcript(), False
        for entry in entries:
            if isinstance(entry, RunOpened) and entry.prompt in stored:
                if seen:
                    closed = then.closed
                    if closed and closed.exit is not ExitReason.WAITING_FOR_INPUT:
                        exit_reason, error = closed.exit, closed.error
                    else:
                        exit_reason, error = ExitReason.INTERRUPTED, None
                    return RunResult(self._conversation, exit_reason, then.reply_text, error=error)
                seen = entry.prompt == prompt.id
            then.apply(entry)
        return None
