"""JSON values, and text that is safe to encode."""

from typing import Any, TypeAlias

JsonObject: TypeAlias = dict[str, Any]


def clean_text(text: str) -> str:
    """Replace lone surrogates, which no store or provider accepts, with "?"."""
    return text if text.isascii() else text.encode(errors="replace").decode()
