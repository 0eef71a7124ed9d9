"""The parts of the Language Server Protocol that are used."""

import os
from enum import IntEnum
from pathlib import Path
from urllib.parse import unquote, urlsplit

from msgspec import Struct

from runably_models import JsonObject

METHOD_NOT_FOUND = -32601
ASK_AGAIN = (-32801, -32802)
"""The server dropped the request, since its content changed or it is busy."""

SEVERITIES = {1: "error", 2: "warning", 3: "note"}
_KINDS = (
    "file module namespace package class method property field constructor enum interface function "
    "variable constant string number boolean array object key null member struct event operator "
    "type-parameter"
)
SYMBOL_KINDS = dict(enumerate(_KINDS.split(), 1))

# No position encoding is offered, which leaves the one that every server has: UTF-16.
CAPABILITIES: JsonObject = {
    "textDocument": {
        "diagnostic": {"dynamicRegistration": True},
        "documentSymbol": {"hierarchicalDocumentSymbolSupport": True},
        "hover": {"contentFormat": ["markdown", "plaintext"]},
        "publishDiagnostics": {"versionSupport": True},
        "synchronization": {"didSave": True},
    },
    "workspace": {
        "configuration": True,
        "didChangeWatchedFiles": {"dynamicRegistration": True, "relativePatternSupport": True},
        "workspaceFolders": True,
    },
    "window": {"workDoneProgress": True},
    "experimental": {"serverStatusNotification": True},
}


class FileEvent(IntEnum):
    CREATED = 1
    CHANGED = 2
    DELETED = 3


class Position(Struct, frozen=True, order=True):
    line: int = 0
    character: int = 0


class Range(Struct, frozen=True, order=True):
    start: Position = Position()


class Location(Struct, frozen=True, order=True):
    uri: str
    range: Range = Range()


class Diagnostic(Struct, frozen=True):
    range: Range
    message: str
    severity: int | None = None
    code: int | str | None = None

    @property
    def level(self) -> int:
        """One that the server does not grade counts as an error."""
        return self.severity or 1


class Published(Struct, frozen=True):
    uri: str
    diagnostics: list[Diagnostic]
    version: int | None = None


class Pulled(Struct, frozen=True):
    items: list[Diagnostic]


class Symbol(Struct, frozen=True, rename="camel"):
    """A node of an outline, which has a `selection_range`, or a row of a flat list."""

    name: str
    kind: int
    selection_range: Range = Range()
    children: "list[Symbol] | None" = None
    location: Location | None = None
    container_name: str | None = None


class Markup(Struct, frozen=True):
    value: str


class Hover(Struct, frozen=True):
    contents: str | Markup | list[str | Markup]


class Greeting(Struct, frozen=True):
    capabilities: JsonObject


def folders(root: Path) -> list[JsonObject]:
    return [{"uri": root.as_uri(), "name": root.name}]


def path_of(uri: str) -> Path | None:
    """Servers differ in what they escape, so URIs are compared as paths."""
    parts = urlsplit(uri)
    path = unquote(parts.path, errors="surrogateescape")
    return Path(os.path.normpath(path)) if parts.scheme == "file" else None
