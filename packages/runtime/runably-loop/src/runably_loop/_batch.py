"""The calls of one reply, each in its own task."""

import asyncio

from runably_loop._call import Call
from runably_loop._context import CallScope
from runably_loop._gate import GateTicket
from runably_loop._state import LoopState
from runably_models import PartId, ToolPart
from runably_tool import Cancellation


class CallBatch:
    def __init__(
        self, run: LoopState, cancellation: Cancellation, tasks: asyncio.TaskGroup
    ) -> None:
        self.cancellation = cancellation
        self._run = run
        self._tasks = tasks
        self._last_ticket: GateTicket | None = None

    def expect(self, part: PartId) -> None:
        """Make a call known, so that it can be cancelled while its arguments still stream."""
        self._run.spec.control.calls[part] = self.cancellation.child()

    def dispatch(self, call: ToolPart) -> None:
        """Start an expected call. Calls must be dispatched in the order the model made them."""
        scope = CallScope(self._run, call, self._run.spec.control.calls[call.id])
        self._last_ticket = GateTicket(self._last_ticket)
        self._tasks.create_task(Call(scope, self._last_ticket, self.cancellation, CallBatch).run())
