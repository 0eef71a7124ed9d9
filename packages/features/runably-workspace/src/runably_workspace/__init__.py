"""The folders that Runably's agents work in, and whether their own settings are trusted."""

from runably_workspace._trust import Trust, TrustState, TrustStatus
from runably_workspace._workspaces import Workspaces

__all__ = ["Trust", "TrustState", "TrustStatus", "Workspaces"]
