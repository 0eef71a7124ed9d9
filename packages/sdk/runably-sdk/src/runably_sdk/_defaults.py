"""The built-in tools and dialects. Each loads only when it is asked for."""

from collections.abc import Callable

from runably_llm import Endpoint, LlmClient
from runably_tool import Tool


def default_tools() -> list[Tool]:
    """`read`, `write`, `edit`, `list` and `search`."""
    from runably_tools_core import file_tools

    return file_tools()


def _chat_completions(endpoint: Endpoint) -> LlmClient:
    from runably_provider_openai import ChatCompletionsClient

    return ChatCompletionsClient(endpoint)


DIALECTS: dict[str, Callable[[Endpoint], LlmClient]] = {"openai-chat": _chat_completions}
