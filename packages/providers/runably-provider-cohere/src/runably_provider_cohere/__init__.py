"""Cohere's v2 chat dialect for Runably."""

from runably_provider_cohere._client import CohereClient

__all__ = ["CohereClient"]
