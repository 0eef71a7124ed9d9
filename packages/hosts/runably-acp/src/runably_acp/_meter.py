"""How full a conversation's context is, and what it has cost."""

from acp import schema

from runably_sdk import Message, Role, RunablySDK


class Meter:
    def __init__(self, sdk: RunablySDK, context_limit: int | None) -> None:
        self._sdk = sdk
        self._context_limit = context_limit
        self._latest: Message | None = None
        self._cost: float | None = 0.0

    def count(self, message: Message, *, own: bool) -> None:
        """A subagent's reply costs money, and takes no room."""
        if message.role is Role.ASSISTANT and message.usage:
            self._latest = message if own else self._latest
            known = self._cost is not None and message.cost is not None
            self._cost = (self._cost or 0) + (message.cost or 0) if known else None

    async def reading(self) -> list[schema.UsageUpdate]:
        """None unless a reply has been counted since the last."""
        reply, self._latest = self._latest, None
        if not (reply and reply.usage):
            return []
        models = await self._sdk.list_models((reply.model or "").partition("/")[0])
        window = next((each.context_limit for each in models if str(each.model) == reply.model), 0)
        return [
            schema.UsageUpdate(
                used=reply.usage.input_tokens + reply.usage.output_tokens,
                size=window or self._context_limit or 0,
                cost=None if self._cost is None else schema.Cost(amount=self._cost, currency="USD"),
            )
        ]
