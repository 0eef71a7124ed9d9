"""The indexes and the model of one toolset. All of it blocks, and importing it is slow."""

import asyncio
import threading
import time
from collections.abc import Callable, Generator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

from msgspec import structs

from runably_tool import ToolContext, ToolsetStatus
from runably_tools_code_index._chore import Chore
from runably_tools_code_index._embedder import Embedder
from runably_tools_code_index._errors import CodeIndexError, NoModelError
from runably_tools_code_index._index import Index
from runably_tools_code_index._listing import find_git
from runably_tools_code_index._model import Model
from runably_tools_code_index._results import Findings
from runably_tools_code_index._search import search
from runably_tools_code_index._store import DamagedError, open_store

_IDLE_INDEXES = 8
_PROGRESS_SECONDS = 0.25


class Service:
    def __init__(self, model: str | Path | Embedder | None, wait: float) -> None:
        self._model = Model(model)
        self._wait = wait
        self._lock = threading.Lock()
        self._indexes: dict[tuple[Path, Path], Index] = {}
        """The one that was searched last is last."""
        self._in_use: list[Index] = []
        self._closed = False
        # One for every workspace, so that embedding never takes more than a core.
        self._embedding = Chore(self._embed_some)

    def search(
        self, root: Path, home: Path, query: str, limit: int, ctx: ToolContext[Any]
    ) -> Findings:
        with self._using(root, home) as index:
            with suppress(DamagedError):  # It has been deleted, so the next attempt starts anew.
                return self._search(index, query, limit, ctx)
            return self._search(index, query, limit, ctx)

    def status(self, root: Path | None, home: Path | None) -> list[ToolsetStatus]:
        model, embedder = self._model_status()
        try:
            find_git()
            index = ToolsetStatus("code index", True, _describe(root, home, embedder))
        except CodeIndexError as error:
            index = ToolsetStatus("code index", False, str(error))
        return [index, model]

    def close(self) -> None:
        with self._lock:
            self._closed = True
        self._model.close()
        self._embedding.stop()
        for index in self._indexes.values():
            index.reader.stop()

    def _search(self, index: Index, query: str, limit: int, ctx: ToolContext[Any]) -> Findings:
        wait = partial(_wait, time.monotonic() + self._wait, ctx)
        download = self._model.fetch()
        survey = index.refresh(ctx.may_read)
        wait(index.reader.wait, lambda: f"Indexing: {len(index.unread()):,} files to go.")
        if index.reader.wait(0) and (failure := index.reader.failure) and index.unread():
            raise failure
        if download:
            wait(download.wait, lambda: download.state)
        findings = search(index, survey, self._model, query, limit)
        failure = self._embedding.failure
        if findings.no_model is None:
            self._embedding.wake()
        if failure and findings.unembedded:
            return structs.replace(findings, stalled=repr(failure))
        return findings

    @contextmanager
    def _using(self, root: Path, home: Path) -> Generator[Index]:
        """Only a few indexes that are not in use stay in memory."""
        with self._lock:
            if self._closed:
                raise CodeIndexError("The code index was closed. Search again.")
            index = self._indexes.pop((root, home), None) or Index(root, home)
            unused = [key for key, each in self._indexes.items() if each not in self._in_use]
            idle = [key for key in unused if self._indexes[key].reader.wait(0)]
            for key in idle[:-_IDLE_INDEXES]:
                self._indexes.pop(key).reader.stop()
            self._indexes[root, home] = index
            self._in_use.append(index)
        try:
            yield index
        finally:
            with self._lock:
                self._in_use.remove(index)

    def _embed_some(self) -> bool:
        embedder = self._model.load()
        with self._lock:
            indexes = list(self._indexes.values())
        return any(index.embed_some(embedder) for index in reversed(indexes))

    def _model_status(self) -> tuple[ToolsetStatus, Embedder | None]:
        status = partial(ToolsetStatus, "code index model")
        try:
            embedder = self._model.load()
        except NoModelError as error:
            return status(not self._model.needs_attention, str(error)), None
        return status(True, "Ready."), embedder


def _wait(
    deadline: float, ctx: ToolContext[Any], ends: Callable[[float], bool], say: Callable[[], str]
) -> None:
    while not ends(min(_PROGRESS_SECONDS, max(0, deadline - time.monotonic()))):
        if ctx.cancellation.cancelled:
            raise asyncio.CancelledError
        ctx.progress(say())
        if time.monotonic() >= deadline:
            return


def _describe(root: Path | None, home: Path | None, embedder: Embedder | None) -> str:
    if root is None or home is None or not (folder := Index(root, home).folder).is_dir():
        return "A workspace is indexed at its first search."
    with open_store(folder) as store:
        files = store.files().values()
    embedded = sum(each.embedded_by == embedder.name for each in files) if embedder else 0
    return f"Files indexed: {len(files):,}. With embeddings: {embedded:,}. Kept in {folder}."
