"""Amazon Bedrock's Converse dialect for Runably."""

from runably_provider_bedrock._client import ConverseClient

__all__ = ["ConverseClient"]
