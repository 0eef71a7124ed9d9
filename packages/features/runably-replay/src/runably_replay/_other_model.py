"""Puts stored turns to another model, and compares what it calls and what that costs."""

from contextlib import aclosing

import msgspec
from msgspec.structs import replace

from runably_llm import LlmRequest, reply_cost
from runably_loop import BoundModel, as_made
from runably_models import (
    Completed,
    Error,
    JsonObject,
    Message,
    RunablyError,
    Tally,
    ToolCallDelta,
    Usage,
    UsageDelta,
)


class OtherModel:
    def __init__(self, model: BoundModel) -> None:
        self.model = model
        self.used = Tally()
        self.stored = Tally()

    async def differs(self, request: LlmRequest, stored: Message) -> str | None:
        """The provider's own tools are left out, since it would run them."""
        calls = await self._calls(replace(request, provider_tools=()))
        self.stored += Tally.of(stored.usage, stored.cost)
        now = [_written(call.name, call.arguments) for call in calls]
        then = [_written(call.name, call.arguments) for call in map(as_made, stored.calls)]
        return None if now == then else f"it was {_listed(then)}, and is now {_listed(now)}"

    async def _calls(self, request: LlmRequest) -> list[ToolCallDelta]:
        calls: dict[int, ToolCallDelta] = {}
        usage, problem = None, "The reply ended before the model had finished."
        async with aclosing(self.model.client.stream(request)) as events:
            async for event in events:
                match event:
                    case ToolCallDelta():
                        calls.setdefault(event.index, event)
                    case UsageDelta():
                        usage = event.usage + (usage or Usage())
                    case Completed():
                        usage = event.usage or usage
                        cost = reply_cost(self.model.info, usage, event) if usage else None
                        self.used += Tally.of(usage, cost)
                        return [calls[index] for index in sorted(calls)]
                    case Error(error):
                        problem = error.message
                    case _:
                        pass
        raise RunablyError(f"The replay got no reply from its model. {problem}")


def _written(name: str, arguments: JsonObject) -> str:
    return f"{name}({msgspec.json.encode(arguments, order='sorted').decode()})"


def _listed(calls: list[str]) -> str:
    return ", ".join(calls) or "no call"
