"""Runably's permission modes and remembered answers."""

from runably_permissions._grants import Grants
from runably_permissions._modes import ModePolicy

__all__ = ["Grants", "ModePolicy"]
