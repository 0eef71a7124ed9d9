"""Keeping a server's idea of the workspace the same as the disk."""

import asyncio
import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import count
from pathlib import Path

from msgspec import Struct

from runably_models import InvalidInputError
from runably_tools_lsp._files import Survey, read_source, resolve, survey
from runably_tools_lsp._protocol import FileEvent
from runably_tools_lsp._table import LanguageServer

_MAX_OPEN = 20


class Document(Struct, frozen=True):
    text: str
    version: int


class Documents:
    """The files that are open in one server, least recently asked about first."""

    def __init__(
        self, root: Path, server: LanguageServer, notify: Callable[[str, object], None]
    ) -> None:
        self.open: dict[Path, Document] = {}
        self.surveyed = Survey()
        self.hidden: set[Path] = set()
        self.changed_at = 0
        """Diagnostics for an earlier version than this predate a change to some file."""
        self._root = root
        self._server = server
        self._notify = notify
        self._versions = count(1)

    async def take_stock(self) -> None:
        """Before the server starts, so that no change falls between its look and this one."""
        self.surveyed = await asyncio.to_thread(survey, self._root, self._server)

    async def refresh(self, target: Path, may_read: Callable[[Path], bool]) -> None:
        """Tell of every change but to the target's text, which the caller sends last."""
        others = [path for path in self.open if path != target and path not in self.hidden]
        surveyed, hidden, texts = await asyncio.to_thread(self._look, others[-_MAX_OPEN:], may_read)
        changes = surveyed.changes_since(self.surveyed)
        toggled = hidden ^ self.hidden
        changes = dict.fromkeys(map(str, toggled), FileEvent.CHANGED) | changes
        self.surveyed, self.hidden = surveyed, hidden
        # Shown as empty, a file cannot leak through an inferred type or a message.
        texts |= dict.fromkeys(hidden, "")
        closing = [path for path in self.open if path != target and path not in texts]
        sending = {path: text for path, text in texts.items() if not self.holds(path, text)}
        for path in closing:
            self.close(path)
        for path, text in sending.items():
            if path not in self.open:  # Some take what is opened to be what they read from disk.
                self.send(path, "\n")
            self.send(path, text)
        if changes:
            events = [{"uri": Path(path).as_uri(), "type": kind} for path, kind in changes.items()]
            self._notify("workspace/didChangeWatchedFiles", {"changes": events})
        if changes or closing or sending:
            self.changed_at = next(self._versions)
        if target in self.open:
            self.open[target] = self.open.pop(target)

    def holds(self, path: Path, text: str) -> bool:
        return path in self.open and self.open[path].text == text

    def send(self, path: Path, text: str) -> None:
        version = next(self._versions)
        document = {"uri": path.as_uri(), "version": version}
        if path in self.open:
            changed = {"textDocument": document, "contentChanges": [{"text": text}]}
            self._notify("textDocument/didChange", changed)
        else:
            language = self._server.language_of(path) or self._server.imported.get(
                path.suffix.lower()
            )
            opened = document | {"languageId": language, "text": text}
            self._notify("textDocument/didOpen", {"textDocument": opened})
        self.open[path] = Document(text, version)

    def close(self, path: Path) -> None:
        del self.open[path]
        self._notify("textDocument/didClose", {"textDocument": {"uri": path.as_uri()}})

    def _look(
        self, others: Sequence[Path], may_read: Callable[[Path], bool]
    ) -> tuple[Survey, set[Path], dict[Path, str]]:
        surveyed = survey(self._root, self._server)
        texts: dict[Path, str] = {}
        for path in others:
            with suppress(InvalidInputError):
                if resolve(path, self._root) == path and may_read(path):
                    texts[path] = read_source(path, self._root)
        sources = map(Path, surveyed.sources)
        return surveyed, {path for path in sources if not may_read(_behind(path))}, texts


def _behind(path: Path) -> Path:
    """The survey follows no link to a folder, so only the file itself can be one."""
    return Path(os.path.realpath(path)) if path.is_symlink() else path
