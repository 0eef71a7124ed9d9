"""Runably's agent definitions."""

from runably_agents._builtin import BUILT_IN_AGENTS
from runably_agents._catalog import AgentCatalog

__all__ = ["BUILT_IN_AGENTS", "AgentCatalog"]
