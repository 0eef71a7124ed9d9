"""What a tool call touches. Permission is decided over these, never over tool names."""

from typing import TypeAlias

from msgspec import Struct


class _Resource(Struct, frozen=True, omit_defaults=True):
    pass


class ReadPath(_Resource, frozen=True, tag="read_path"):
    """A file or folder, as an absolute path with every link resolved."""

    path: str


class WritePath(_Resource, frozen=True, tag="write_path"):
    """A file, as an absolute path with every link resolved."""

    path: str


class Command(_Resource, frozen=True, tag="command"):
    command: str


class Url(_Resource, frozen=True, tag="url"):
    url: str


class Mcp(_Resource, frozen=True, tag="mcp"):
    server: str
    tool: str


class Custom(_Resource, frozen=True, tag="custom"):
    """Anything else. With `always_ask`, a person is asked in bypass mode too."""

    name: str
    always_ask: bool = False


Resource: TypeAlias = ReadPath | WritePath | Command | Url | Mcp | Custom
