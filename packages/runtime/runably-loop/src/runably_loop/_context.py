"""One call's view of its run, and the context that its tool is given."""

import asyncio
import threading
from contextlib import suppress
from functools import partial
from typing import Any

from msgspec.structs import replace

from runably_event import ToolProgress, ToolUpdate, ToolUpdated
from runably_loop._state import LoopState
from runably_models import (
    Answer,
    AnsweredWait,
    Approval,
    CallInfo,
    Delegation,
    Message,
    Period,
    Preview,
    Question,
    SetDisplay,
    ToolData,
    ToolPart,
    Until,
    WaitRequest,
    clean_text,
)
from runably_tool import Cancellation, PermissionRequest, ToolContext


class CallScope:
    def __init__(self, run: LoopState, call: ToolPart, cancellation: Cancellation) -> None:
        self.run = run
        self.info = CallInfo(run.spec.info, call.id, call.name)
        self.cancellation = cancellation
        self.label = call.label
        self.in_script = call.script is not None
        self.ran: Period | None = None
        self.open = True
        """Updates are dropped once the call has ended or the run has let go of it."""
        self._loop = asyncio.get_running_loop()
        self._loop_thread = threading.get_ident()
        self._base = self._base_context(call)

    @property
    def call(self) -> ToolPart:
        return self.run.transcript.call(self.info.part)

    def last_answer(self, kind: type[WaitRequest]) -> AnsweredWait | None:
        for given in reversed(self.call.answered):
            if isinstance(given.wait.request, kind):
                return given
        return None

    def context(self, request: PermissionRequest, **more: object) -> ToolContext[Any]:
        if self.call.answered:
            more |= {"answers": self._replies(), "approved": self._approved()}
        may_read = partial(self.run.ports.permissions.may_read, request)
        # These stay out of the base, or it and this scope would be a cycle.
        own, progress = self._messages, self._report_progress
        return replace(self._base, messages=own, may_read=may_read, progress=progress, **more)

    def _replies(self) -> tuple[Answer, ...]:
        return tuple(
            given.answer
            for given in self.call.answered
            if isinstance(asked := given.wait.request, Question | Until)
            or (isinstance(asked, Delegation) and not asked.key)
        )

    def _approved(self) -> Preview | None:
        match self.last_answer(Approval):
            case AnsweredWait(wait) if isinstance(wait.request, Approval):
                return wait.request.preview
            case _:
                return None

    def _messages(self) -> list[Message]:
        view, replaced = self.run.transcript.view
        return [*view, *self.run.transcript.messages[replaced:]]

    def _base_context(self, call: ToolPart) -> ToolContext[Any]:
        run, ports = self.info.run, self.run.ports
        ctx = ToolContext(
            context=run.context,
            session=run.session.id,
            conversation=run.conversation,
            run=run.id,
            part=call.id,
            depth=run.depth,
            in_script=self.in_script,
            root=run.root,
            home=run.home,
            scratch=run.scratch,
            idempotency_key=call.idempotency_key,
            now=ports.clock.now,
            cancellation=self.cancellation,
            record_change=partial(ports.snapshots.record, self.info),
            ask=partial(ports.user_input.ask, self.info),
        )
        spawner = self.run.spec.spawner
        return replace(ctx, delegate=partial(spawner.prepare, self.info)) if spawner else ctx

    def show(self, label: str) -> None:
        if (label := clean_text(label)) != self.label:
            self.label = label
            self.update(SetDisplay(label))

    def update(self, update: ToolUpdate) -> None:
        if self.open:
            self.run.emit(ToolUpdated(self.run.conversation, self.info.part, update))

    def _report_progress(self, text: str, data: ToolData | None = None) -> None:
        progress = ToolProgress(clean_text(text), data)
        if threading.get_ident() == self._loop_thread:
            self.update(progress)
        else:
            with suppress(RuntimeError):  # An abandoned thread can outlive the event loop.
                self._loop.call_soon_threadsafe(self.update, progress)
