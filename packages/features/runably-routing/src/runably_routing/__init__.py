"""Turns a provider/model string into a Runably model client."""

from runably_routing._resolver import ProviderResolver
from runably_routing._table import PROVIDERS, default_model

__all__ = ["PROVIDERS", "ProviderResolver", "default_model"]
