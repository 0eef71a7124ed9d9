"""Where sign-ins are kept."""

from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from mcp.client.oauth import OAuthStore


class Tokens:
    def __init__(self, home: Path | None) -> None:
        self._home = home

    @cached_property
    def store(self) -> "OAuthStore":
        from mcp.client.oauth import FileOAuthStore, InMemoryOAuthStore

        if self._home is None:
            return InMemoryOAuthStore()
        return FileOAuthStore(self._home / "mcp", encryption_key=None)
