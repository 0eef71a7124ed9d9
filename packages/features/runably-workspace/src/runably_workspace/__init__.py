"""The folders that Runably's agents work in."""

from runably_workspace._workspaces import Workspaces

__all__ = ["Workspaces"]
