"""Google's Gemini dialect for Runably."""

from runably_provider_google._client import GeminiClient

__all__ = ["GeminiClient"]
