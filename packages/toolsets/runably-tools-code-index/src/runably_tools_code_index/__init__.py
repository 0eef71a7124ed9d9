"""Semantic code search for Runably."""

from runably_tools_code_index._embedder import Embedder
from runably_tools_code_index._toolset import CodeIndexToolset

__all__ = ["CodeIndexToolset", "Embedder"]
