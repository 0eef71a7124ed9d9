"""The runably command."""

from runably_cli._main import main

__all__ = ["main"]
