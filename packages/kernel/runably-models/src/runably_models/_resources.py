"""What a tool call touches. Permission is decided over these."""

import os
from pathlib import Path
from typing import Self, TypeAlias

from msgspec import Struct


class _Resource(Struct, frozen=True, omit_defaults=True):
    pass


class _Path(_Resource, frozen=True):
    path: str
    via: str | None = None
    """The absolute path that was asked for, if a link led elsewhere. Limits hold for it too."""

    @classmethod
    def reached(cls, resolved: Path, named: Path) -> Self:
        """For a file that a call names by an absolute path, which may go through links."""
        direct = os.path.normpath(named) == str(resolved)
        return cls(str(resolved), None if direct else str(named))


class ReadPath(_Path, frozen=True, tag="read_path"):
    """A file or folder, as an absolute path with every link resolved."""


class WritePath(_Path, frozen=True, tag="write_path"):
    """A file, as an absolute path with every link resolved."""


class Command(_Resource, frozen=True, tag="command"):
    """A shell command that a call would run."""

    command: str


class Url(_Resource, frozen=True, tag="url"):
    """An address that a call would fetch."""

    url: str


class Mcp(_Resource, frozen=True, tag="mcp"):
    """A tool of an MCP server that a call would use."""

    server: str
    tool: str


class Custom(_Resource, frozen=True, tag="custom"):
    """Anything else. With `always_ask`, a person is asked in bypass mode too."""

    name: str
    always_ask: bool = False


Resource: TypeAlias = ReadPath | WritePath | Command | Url | Mcp | Custom
"""What a call touches, which permission rules are matched against."""
