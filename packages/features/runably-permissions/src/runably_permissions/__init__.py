"""Runably's permission modes, rules and remembered answers."""

from runably_permissions._grants import Grants
from runably_permissions._policy import ModePolicy
from runably_permissions._rules import PermissionRules

__all__ = ["Grants", "ModePolicy", "PermissionRules"]
