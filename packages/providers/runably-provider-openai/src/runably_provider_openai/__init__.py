"""OpenAI's wire dialects for Runably."""

from runably_provider_openai._chat import ChatCompletionsClient

__all__ = ["ChatCompletionsClient"]
