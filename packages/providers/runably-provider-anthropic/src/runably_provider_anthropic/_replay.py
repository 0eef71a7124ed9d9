"""A stored reply as the blocks that go back to a model."""

from runably_llm_http import safe_call_id, safe_tool_name
from runably_models import JsonObject, Message, ReasoningPart, TextPart, ToolPart
from runably_provider_anthropic._blocks import (
    THINKING,
    call_block,
    extended,
    text_block,
    thinking_block,
)
from runably_provider_anthropic._model import Model


class Replay:
    """A reply, less whatever another model made for itself."""

    def __init__(self, model: Model, reply: Message) -> None:
        self.calls: list[ToolPart] = []
        self.server_blocks: list[JsonObject] = []
        self.container: str | None = None
        self.paused = False
        """Whether the model can take it up where it stopped."""
        self._blocks: list[JsonObject] = []
        self._prefixes: list[int | None] = []  # What each block of reasoning is bound to.
        from_first_call: list[JsonObject] = []
        for part in reply.parts:
            if isinstance(part, TextPart):
                if part.text.strip():  # Text is refused between a call and its result.
                    self._blocks.append(text_block(part.text))
            elif isinstance(part, ToolPart):
                self.calls.append(part)
                call_id, name = safe_call_id(part.call_id), safe_tool_name(part.name)
                from_first_call.append(call_block(call_id, name, part.arguments))
            elif (
                isinstance(part, ReasoningPart)
                and part.opaque
                and (part.opaque.provider, part.opaque.model) == (model.provider, model.name)
            ):
                blocks = from_first_call if self.calls else self._blocks
                self._add_own(part.text, part.opaque.data, blocks)
        self._blocks += from_first_call
        while self._blocks and self._blocks[-1]["type"] in THINKING:  # No reply may end with it.
            del self._blocks[-1], self._prefixes[-1]

    def blocks(self, prefix: int) -> list[JsonObject]:
        """What to send after that prefix. Reasoning goes back all or not at all."""
        checked = at = 0
        for bound_to in self._prefixes:
            while self._blocks[at]["type"] not in THINKING:
                at += 1
            if bound_to is not None:
                prefix, checked = extended(prefix, self._blocks[checked:at]), at
                if prefix != bound_to:
                    return [block for block in self._blocks if block["type"] not in THINKING]
            at += 1
        return self._blocks

    def keep_only_text_and_calls(self) -> None:
        self._blocks = [block for block in self._blocks if block["type"] in ("text", "tool_use")]
        self._prefixes, self.paused = [], False

    def _add_own(self, text: str, data: JsonObject, blocks: list[JsonObject]) -> None:
        if "paused" in data:
            self.paused, self.container = data["paused"], data["container"]
        if not (block := data.get("block")):
            return
        kind = block["type"]
        blocks.append(thinking_block(text, block["signature"]) if kind == "thinking" else block)
        if kind in THINKING:
            self._prefixes.append(data.get("prefix"))
        else:
            self.server_blocks.append(block)
