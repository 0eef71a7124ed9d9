"""Tool names and call ids that every provider accepts. The same input always maps alike."""

import re
from collections.abc import Iterable

from runably_models import ToolSpec, derived_id

_SAFE_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_-]{0,63}")
_SAFE_ID = re.compile(r"[A-Za-z0-9_-]{1,40}")
_NINE_CHARACTERS = re.compile(r"[A-Za-z0-9]{9}")
_UNSAFE = re.compile(r"^(?![A-Za-z_])|[^A-Za-z0-9_-]+")


def safe_tool_name(name: str) -> str:
    """The name itself if it is safe, or else a readable one that a digest keeps distinct."""
    if _SAFE_NAME.fullmatch(name):
        return name
    return f"{_UNSAFE.sub('_', name)[:55]}_{_digest(name, 8)}"


def tool_names(tools: Iterable[ToolSpec]) -> dict[str, str]:
    """From the names that the model sees back to the tools' own."""
    return {safe_tool_name(tool.name): tool.name for tool in tools}


def safe_call_id(call_id: str) -> str:
    return call_id if _SAFE_ID.fullmatch(call_id) else derived_id("call", call_id)


def nine_character_id(call_id: str) -> str:
    return call_id if _NINE_CHARACTERS.fullmatch(call_id) else _digest(call_id, 9)


def _digest(text: str, length: int) -> str:
    return derived_id("", text)[-length:]
