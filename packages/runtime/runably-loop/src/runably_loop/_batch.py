"""The calls of one reply, each in its own task."""

import asyncio

from runably_loop._call import Call
from runably_loop._context import CallScope
from runably_loop._gate import Place
from runably_loop._run import Run
from runably_models import PartId, ToolPart
from runably_tool import Cancellation


class CallBatch:
    def __init__(self, run: Run, cancellation: Cancellation, tasks: asyncio.TaskGroup) -> None:
        self.cancellation = cancellation
        self._run = run
        self._tasks = tasks
        self._last_place: Place | None = None

    def expect(self, part: PartId) -> None:
        """Make a call known, so that it can be cancelled while its arguments still stream."""
        self._run.spec.control.calls[part] = self.cancellation.child()

    def dispatch(self, call: ToolPart) -> None:
        """Start an expected call. Calls must be dispatched in the order the model made them."""
        scope = CallScope(self._run, call, self._run.spec.control.calls[call.id])
        self._last_place = Place(self._last_place)
        self._tasks.create_task(Call(scope, self._last_place, self.cancellation, CallBatch).run())
