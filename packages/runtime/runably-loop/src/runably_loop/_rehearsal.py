"""What a run would send and decide, with no model asked and no tool invoked."""

from typing import Literal, TypeAlias

from runably_llm import LlmRequest
from runably_loop._checks import Checks, RefusedError
from runably_loop._context import CallScope
from runably_loop._history import History
from runably_loop._long_results import ReadResult
from runably_loop._next_request import Requests
from runably_loop._spec import BoundModel, Journal, LoopPorts, RunSpec
from runably_loop._state import LoopState
from runably_models import Resource, ToolAborted, ToolPart
from runably_tool import Cancellation

Ruling: TypeAlias = Literal["allowed", "asked", "denied", "invalid"]


class Rehearsal:
    def __init__(self, spec: RunSpec, ports: LoopPorts, journal: Journal) -> None:
        self._run = LoopState(spec, ports, journal)

    async def request(self, history: History, sent: LlmRequest, model: BoundModel) -> LlmRequest:
        """What would go to that model in place of one that was sent."""
        run = self._run
        run.model = model
        if any(spec.name == ReadResult.name for spec in sent.tools):  # A long result brought it.
            run.tools.add(ReadResult())
        run.offer_recall()
        await run.tools.refresh(run.transcript.messages)
        return await Requests(run, history).next()

    async def ruling(self, call: ToolPart) -> tuple[Ruling, Resource | None, str]:
        """On a call that the transcript has just been given: with what it touches, and why."""
        try:
            checked = await Checks(CallScope(self._run, call, Cancellation())).clear()
        except RefusedError as refusal:
            denied = isinstance(refusal.result, ToolAborted)
            return "denied" if denied else "invalid", None, refusal.result.text
        resource = checked.request.resource
        if not checked.ask:
            return "allowed", resource, ""
        nobody = self._run.spec.info.session.on_ask == "deny"
        return "denied" if nobody else "asked", resource, checked.ask.reason or ""
