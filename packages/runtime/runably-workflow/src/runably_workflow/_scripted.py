"""An invoker for tests: a function stands in for every agent."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any, TypeAlias, TypeVar

import msgspec
from msgspec.structs import replace

from runably_functions import json_type
from runably_tool import Cancellation
from runably_workflow._invoker import AgentInvocation
from runably_workflow._outcomes import StepCompleted, StepInterrupted, StepOutcome

T = TypeVar("T")

_Reply: TypeAlias = str | StepOutcome[Any]


class ScriptedInvoker:
    """The script, sync or async, gives an outcome or an answer: text, or JSON for a typed step."""

    def __init__(
        self, script: Callable[[AgentInvocation[Any]], _Reply | Awaitable[_Reply]]
    ) -> None:
        self.invocations: list[AgentInvocation[Any]] = []
        self._script = script

    async def invoke(
        self, invocation: AgentInvocation[T], cancellation: Cancellation
    ) -> StepOutcome[T]:
        self.invocations.append(invocation)
        playing = asyncio.create_task(self._play(invocation))
        cancellation.on_cancel(lambda _: playing.cancel())
        await asyncio.wait([playing])
        outcome = StepInterrupted() if playing.cancelled() else playing.result()
        return replace(outcome, session=invocation.session, conversation=invocation.conversation)

    def parse(self, text: str, output: type[T]) -> T:
        return json_type(output).convert(text if output is str else msgspec.json.decode(text))

    async def _play(self, invocation: AgentInvocation[T]) -> StepOutcome[T]:
        reply = self._script(invocation)
        if isinstance(reply, Awaitable):
            reply = await reply
        if isinstance(reply, str):
            return StepCompleted(reply, self.parse(reply, invocation.output))
        return reply
