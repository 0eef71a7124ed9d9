"""Mends results before the `mcp` package validates them, where one bad item would fail them all."""

from collections.abc import Awaitable, Callable
from typing import Any

import msgspec
from mcp.types import ContentBlock
from pydantic import TypeAdapter

from runably_models import JsonObject
from runably_tools_mcp._schemas import modern

_BLOCK = TypeAdapter[ContentBlock](ContentBlock)
_MAX_SCHEMA_BYTES = 100_000


class _Tool(msgspec.Struct, rename="camel"):
    name: str
    description: str | None = None
    input_schema: JsonObject | None = None


class Repair:
    """A middleware of `mcp.Client`."""

    def __init__(self) -> None:
        self.left_out: list[str] = []

    async def __call__(
        self, message: Any, call_next: Callable[[Any], Awaitable[JsonObject]]
    ) -> JsonObject:
        result = await call_next(message)
        if message.method == "tools/list":
            listed = msgspec.convert(result.get("tools"), list[JsonObject])
            result["tools"] = [tool for item in listed if (tool := self._tool(item))]
        elif message.method == "tools/call" and result.get("resultType") != "input_required":
            blocks = msgspec.convert(result.get("content") or [], list[JsonObject])
            result["content"] = [_block(block) for block in blocks]
        return result

    def _tool(self, item: JsonObject) -> JsonObject | None:
        """Only what is used, so a flaw in the rest costs nothing. A read-only hint is not used."""
        try:
            tool = msgspec.convert(item, _Tool)
            if len(msgspec.json.encode((tool.name, tool.input_schema))) > _MAX_SCHEMA_BYTES:
                raise ValueError(f"Its schema has more than {_MAX_SCHEMA_BYTES:,} bytes")
        except (msgspec.ValidationError, ValueError) as error:
            self.left_out.append(f"Its tool {item.get('name')!r:.80} is left out. {error}.")
            return None
        schema = modern(tool.input_schema or {})
        return {"name": tool.name, "description": tool.description or "", "inputSchema": schema}


def _block(block: JsonObject) -> JsonObject:
    block = {key: value for key, value in block.items() if key not in ("annotations", "_meta")}
    try:
        _BLOCK.validate_python(block, by_name=False)
    except ValueError:
        note = f"[Content of type {block.get('type')!r:.80} is left out, as it cannot be read.]"
        return {"type": "text", "text": note}
    return block
