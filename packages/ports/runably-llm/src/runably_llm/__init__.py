"""The port through which Runably talks to a model."""

from runably_llm._arguments import MAX_ARGUMENT_CHARACTERS, ReplyCalls, StreamedCall
from runably_llm._catalog import Ability, ModelCatalog, ModelInfo, NoCatalog, Price
from runably_llm._client import LlmClient, LlmRequest
from runably_llm._cost import reply_cost
from runably_llm._encoding import EncodingCache
from runably_llm._objects import MAX_ARGUMENT_DEPTH
from runably_llm._providers import CloudCredentials, Endpoint, KeyFunction, Provider, Quirk
from runably_llm._resolver import LlmResolver, NullResolver

__all__ = [
    "MAX_ARGUMENT_CHARACTERS",
    "MAX_ARGUMENT_DEPTH",
    "Ability",
    "CloudCredentials",
    "EncodingCache",
    "Endpoint",
    "KeyFunction",
    "LlmClient",
    "LlmRequest",
    "LlmResolver",
    "ModelCatalog",
    "ModelInfo",
    "NoCatalog",
    "NullResolver",
    "Price",
    "Provider",
    "Quirk",
    "ReplyCalls",
    "StreamedCall",
    "reply_cost",
]
