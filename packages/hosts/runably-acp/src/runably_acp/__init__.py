"""Runably as an agent for editors, over the Agent Client Protocol."""

from runably_acp._options import AcpOptions
from runably_acp._serve import serve

__all__ = ["AcpOptions", "serve"]
