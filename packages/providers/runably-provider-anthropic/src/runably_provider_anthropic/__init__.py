"""Anthropic's Messages dialect for Runably."""

from runably_provider_anthropic._client import AnthropicClient

__all__ = ["AnthropicClient"]
