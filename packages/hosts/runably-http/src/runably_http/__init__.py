"""Runably behind the AI SDK's UI message stream and AG-UI."""

from runably_http._app import create_app
from runably_http._limits import Limits
from runably_http._view import Visible

__all__ = ["Limits", "Visible", "create_app"]
