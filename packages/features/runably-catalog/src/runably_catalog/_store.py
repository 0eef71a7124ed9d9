"""The catalog on disk: a small file for each provider, and an index.

Each file is replaced whole and carries its own date, so processes need no lock: whoever writes,
and wherever a writer is killed, a reader finds a true listing and knows how old it is.
"""

import math
import os
import time
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

import msgspec
from msgspec import Struct

from runably_catalog._errors import CatalogError
from runably_llm import ModelInfo
from runably_plumbing import replace_file

T = TypeVar("T")

NEVER = -math.inf
_ABANDONED_SECONDS = 3600


class Listing(Struct, frozen=True):
    """One provider's models, by name."""

    fetched: float
    models: dict[str, ModelInfo]


class Index(Struct, frozen=True):
    fetched: float
    providers: list[str]


class Snapshot(Struct, frozen=True):
    """The whole catalog in memory. It is read as a `Store` is."""

    fetched: float
    providers: dict[str, dict[str, ModelInfo]]

    def index(self) -> Index:
        return Index(self.fetched, sorted(self.providers))

    def listing(self, provider: str) -> Listing:
        return Listing(self.fetched, self.providers.get(provider, {}))


class Store:
    """Every method blocks. What cannot be read counts as never fetched."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def index(self) -> Index:
        return self._read("index", Index) or Index(NEVER, [])

    def listing(self, provider: str) -> Listing:
        if listing := self._read(f"{provider}.json", Listing):
            return listing
        index = self.index()
        return Listing(NEVER if provider in index.providers else index.fetched, {})

    def last_failure(self) -> float:
        return self._read("failed", float) or NEVER

    def note_failure(self, now: float) -> None:
        with suppress(OSError):
            self._write("failed", now)

    def save(self, snapshot: Snapshot) -> None:
        try:
            for provider in snapshot.providers:
                self._write(f"{provider}.json", snapshot.listing(provider))
            self._write("index", snapshot.index())
            self._sweep(keep={self._path(f"{provider}.json") for provider in snapshot.providers})
        except OSError as error:
            raise CatalogError(
                f"The model catalog cannot be saved in {self._folder}: {error.strerror}. "
                "Check the folder's owner and its free space."
            ) from error

    def _path(self, name: str) -> Path:
        return self._folder / f"models-dev.{name}"

    def _read(self, name: str, shape: type[T]) -> T | None:
        try:
            return msgspec.json.decode(self._path(name).read_bytes(), type=shape)
        except (OSError, ValueError, RecursionError):
            return None

    def _write(self, name: str, value: object) -> None:
        # The folder may be the first thing made in Runably's home, which is private.
        self._folder.parent.mkdir(0o700, parents=True, exist_ok=True)
        self._folder.mkdir(0o700, exist_ok=True)
        draft = self._path(f"{os.urandom(8).hex()}.draft")
        replace_file(self._path(name), msgspec.json.encode(value), draft)

    def _sweep(self, keep: set[Path]) -> None:
        """Remove providers that have left the catalog, and drafts whose writer was killed."""
        for file in {*self._folder.glob("models-dev.*.json"), self._path("failed")} - keep:
            file.unlink(missing_ok=True)
        for draft in self._folder.glob("models-dev.*.draft"):
            with suppress(FileNotFoundError):
                if time.time() - draft.stat().st_mtime > _ABANDONED_SECONDS:
                    draft.unlink()
