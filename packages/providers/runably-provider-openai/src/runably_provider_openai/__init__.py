"""OpenAI's wire dialects for Runably. Each loads when its client is first used."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from runably_provider_openai._chat import ChatCompletionsClient
    from runably_provider_openai._responses import ResponsesClient

__all__ = ["ChatCompletionsClient", "ResponsesClient"]
_HOMES = {"ChatCompletionsClient": "_chat", "ResponsesClient": "_responses"}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
