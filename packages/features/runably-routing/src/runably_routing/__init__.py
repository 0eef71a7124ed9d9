"""Turns a provider/model string into a Runably model client."""

from runably_routing._defaults import default_model, still_served
from runably_routing._resolver import ProviderOptions, ProviderResolver
from runably_routing._table import PROVIDERS

__all__ = ["PROVIDERS", "ProviderOptions", "ProviderResolver", "default_model", "still_served"]
