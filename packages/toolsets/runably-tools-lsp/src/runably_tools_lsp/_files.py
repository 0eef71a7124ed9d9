"""The workspace's files, as a server is told of them. All of it blocks."""

import glob
import os
import stat
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path

from msgspec import Struct

from runably_disk import is_live_database
from runably_models import InvalidInputError, clean_text
from runably_tools_lsp._protocol import FileEvent
from runably_tools_lsp._table import LanguageServer
from runably_tools_lsp._wording import name_of

MAX_SURVEYED = 200_000
_MAX_FILE_BYTES = 2 * 1024 * 1024
_MAX_PATH_LENGTH = 4096
_SKIPPED = frozenset((".git", ".hg", ".jj", "__pycache__", "node_modules"))
_MARKS_OF_NO_SOURCE = frozenset(("CACHEDIR.TAG", "pyvenv.cfg"))


class Survey(Struct, frozen=True):
    """Most servers leave it to their client to watch the disk. Two of these tell what changed."""

    stamps: Mapping[str, tuple[int, ...]] = {}
    sources: tuple[str, ...] = ()
    complete: bool = True

    def changes_since(self, earlier: "Survey") -> dict[str, FileEvent]:
        changes = dict.fromkeys(sorted(earlier.stamps.keys() - self.stamps), FileEvent.DELETED)
        for path, stamp in self.stamps.items():
            if path not in earlier.stamps:
                changes[path] = FileEvent.CREATED
            elif stamp != earlier.stamps[path]:
                changes[path] = FileEvent.CHANGED
        return changes


def survey(root: Path, server: LanguageServer) -> Survey:
    walk, suffixes = _walk(str(root)), (*server.languages, *server.imported)
    sources = tuple(path for path in islice(walk, MAX_SURVEYED) if path.lower().endswith(suffixes))
    stamps: dict[str, tuple[int, ...]] = {}
    globs = (f"{glob.escape(str(root))}{os.sep}{pattern}" for pattern in server.watched)
    for path in chain(sources, *(glob.iglob(each, recursive=True) for each in globs)):  # noqa: PTH207
        with suppress(OSError):
            status = os.stat(path)  # noqa: PTH116
            stamps[path] = (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    return Survey(stamps, sources, next(walk, None) is None)


def _walk(root: str) -> Iterator[str]:
    for folder, folders, files in os.walk(root):
        if folder == root or _MARKS_OF_NO_SOURCE.isdisjoint(files):
            folders[:] = (name for name in folders if name not in _SKIPPED)
            yield from (f"{folder}{os.sep}{name}" for name in files)
        else:
            folders.clear()


def resolve(given: str | Path, root: Path) -> Path:
    """Follow every link in a path that a model or a server gave."""
    given = str(given)
    if "\0" in given or len(given) > _MAX_PATH_LENGTH:
        raise InvalidInputError(f"A path has no NUL, and at most {_MAX_PATH_LENGTH:,} characters.")
    resolved = os.path.realpath(root / given)
    # `realpath` gives up at a loop, and leaves any link that comes after it unresolved.
    if os.path.realpath(resolved) != resolved or clean_text(resolved) != resolved:
        raise InvalidInputError("The path has a loop of links, or a name that is not UTF-8.")
    return Path(resolved)


def read_source(path: Path, root: Path) -> str:
    """A file's text with no BOM, and LF for every line end."""
    name = name_of(path, root)
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode) or is_live_database(str(path)):
            raise InvalidInputError(f"{name} is not a source file. Name one that is.")
        if status.st_size > _MAX_FILE_BYTES:
            raise InvalidInputError(f"{name} has over {_MAX_FILE_BYTES:,} bytes. Use search on it.")
        text = path.read_text(encoding="utf-8-sig", errors="replace")
    except OSError as error:
        raise InvalidInputError(f"Cannot read {name}: {error.strerror}.") from error
    if "\0" in text:
        raise InvalidInputError(f"{name} is binary, or encoded as UTF-16. Convert it to UTF-8.")
    return text
