"""Keeping one workspace's index up to date."""

import os
import shutil
import stat
import threading
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path

from msgspec import Struct

from runably_disk import index_folder
from runably_models import clean_text
from runably_tools_code_index._chore import Chore
from runably_tools_code_index._chunks import Chunk, split
from runably_tools_code_index._embedder import Embedder
from runably_tools_code_index._errors import CodeIndexError
from runably_tools_code_index._files import Source, read_source, stamp_of
from runably_tools_code_index._grammars import has_grammar
from runably_tools_code_index._listing import Listing
from runably_tools_code_index._store import File, Store, open_store
from runably_tools_code_index._vectors import VectorCache, to_bytes, unit_vectors

_MAX_FILES = 100_000
_READ_FILES = 200
_READ_SECONDS = 0.3
_EMBED_CHUNKS = 16
_UNUSED_SECONDS = 30 * 24 * 3600


class Survey(Struct, frozen=True):
    """The workspace as one call may see it."""

    paths: Sequence[str]
    denied: int
    unreadable: int


class Index:
    """Any number of threads and processes may use one at once."""

    def __init__(self, root: Path, home: Path) -> None:
        self.root = root
        self.folder = index_folder(root, home)
        self.vectors = VectorCache()
        self.reader = Chore(self._read_some)
        self._lock = threading.Lock()
        self._paths: dict[str, Path] = {}
        """Those last listed. Making them anew would be a good part of each search."""
        self._known: tuple[tuple[int, int], Mapping[str, File]] | None = None
        self._unread: dict[str, object] = {}
        """Each with a token of its latest request, so that one made during a read is not lost."""
        self._unembedded: list[str] = []
        """The next is last."""

    def refresh(self, may_read: Callable[[Path], bool]) -> Survey:
        """Forget the files that are gone, and set the reader to those that have changed."""
        self._claim_folder()
        listing = Listing(self.root, self.folder / "git")
        listed = listing.paths
        if len(listed) > _MAX_FILES:
            raise CodeIndexError(
                f"The workspace has over {_MAX_FILES:,} files, too many to index. "
                "Add what is generated to .gitignore, or work in a smaller folder."
            )
        self._paths = paths = {name: self._paths.get(name) or self.root / name for name in listed}
        allowed = [name for name, path in paths.items() if may_read(path)]
        statuses, unreadable = self._statuses(allowed)
        with open_store(self.folder) as store:
            with store.snapshot():
                known = self.files(store)
            # What this call may not read stays, for a call that may.
            if gone := known.keys() - statuses.keys() - (paths.keys() - allowed):
                with store.writing():
                    for path in gone:
                        store.remove(path)
        changed = [
            p for p, s in statuses.items() if p not in known or known[p].stamp != stamp_of(s)
        ]
        if changed:
            changed.sort(
                key=lambda path: statuses[path].st_size
            )  # The largest are often generated.
            with self._lock:
                self._unread |= dict.fromkeys(_code_first(changed), object())
            self.reader.wake()
        return Survey(list(statuses), len(listed) - len(allowed), unreadable + listing.unreadable)

    def files(self, store: Store) -> Mapping[str, File]:
        """Those in the store, which is read again only if it has changed. Call it in a snapshot."""
        version, known = store.version, self._known
        if known is None or known[0] != version:
            known = self._known = version, store.files()
        return known[1]

    def unread(self) -> set[str]:
        with self._lock:
            return set(self._unread)

    def plan_embedding(self, paths: Iterable[str]) -> None:
        """In place of any earlier plan, so that an embedder sees only what the last call may."""
        self._unembedded = _code_first(paths)[::-1]

    def embed_some(self, embedder: Embedder) -> bool:
        """Whether there was anything left to do. For one thread at a time."""
        if not (waiting := self._unembedded):
            return False
        with open_store(self.folder) as store:
            file = store.file(waiting[-1])
            if file is None or _embed_some_of(file, embedder, store):
                waiting.pop()
            if not waiting:
                store.prune_vectors()
        return True

    def _claim_folder(self) -> None:
        """Mark it as in use, and delete the indexes that have long not been."""
        indexes = self.folder.parent
        for folder in indexes.parent, indexes, self.folder:
            folder.mkdir(0o700, parents=True, exist_ok=True)
        os.utime(self.folder)
        for other in indexes.iterdir():
            with suppress(OSError):  # Another process may be deleting it too.
                if time.time() - other.stat().st_mtime > _UNUSED_SECONDS:
                    shutil.rmtree(other)

    def _statuses(self, paths: Iterable[str]) -> tuple[dict[str, os.stat_result], int]:
        """Those of the regular files, and how many paths cannot be looked at or named."""
        statuses: dict[str, os.stat_result] = {}
        unreadable, root = 0, str(self.root)
        for path in paths:
            try:
                status = os.lstat(f"{root}/{path}")
            except OSError:
                status = None
            if status is None or clean_text(path) != path:
                unreadable += 1
            elif stat.S_ISREG(status.st_mode):
                statuses[path] = status
        return statuses, unreadable

    def _read_some(self) -> bool:
        with self._lock:
            requests = dict(islice(self._unread.items(), _READ_FILES))
        deadline = time.monotonic() + _READ_SECONDS
        read: list[tuple[str, Source, list[Chunk] | None]] = []
        with open_store(self.folder) as store:
            for path in requests:
                source, known = read_source(self.root / path), store.file(path)
                same = known is not None and known.digest == source.digest
                read.append((path, source, None if same else split(path, source.text)))
                if time.monotonic() > deadline:
                    break
            with store.writing():
                for path, source, chunks in read:
                    if chunks is None:
                        store.restamp(path, source)
                    else:
                        store.replace(path, source, chunks)
        with self._lock:
            for path, _, _ in read:
                if self._unread[path] is requests[path]:
                    del self._unread[path]
            return bool(self._unread)


def _embed_some_of(file: File, embedder: Embedder, store: Store) -> bool:
    """Whether the file is now done."""
    texts = store.unembedded(file, embedder.name, _EMBED_CHUNKS)
    vectors = unit_vectors(embedder.embed_code([*texts.values()]), len(texts)) if texts else ()
    with store.writing():
        store.add_vectors(embedder.name, dict(zip(texts, map(to_bytes, vectors), strict=True)))
        if done := not store.unembedded(file, embedder.name, 1):
            store.mark_embedded(file, embedder.name)
    return done


def _code_first(paths: Iterable[str]) -> list[str]:
    return sorted(paths, key=lambda path: not has_grammar(path))
