"""What each Claude takes, for another dialect that serves it."""

from runably_provider_anthropic._model import Model, binds_signatures
from runably_provider_anthropic._output_schema import enforceable
from runably_provider_anthropic._settings import effort, generation, max_tokens
from runably_provider_anthropic._tool_schema import input_schema

__all__ = [
    "Model",
    "binds_signatures",
    "effort",
    "enforceable",
    "generation",
    "input_schema",
    "max_tokens",
]
