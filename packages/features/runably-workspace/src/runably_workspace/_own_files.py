"""Reads a repository's own settings. Anyone may have written the repository."""

import os
import stat
from collections.abc import Generator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

from runably_disk import PROJECT_FOLDERS, is_live_database
from runably_models import InvalidInputError, clean_text
from runably_workspace._scripts import named_scripts

_FILES = (".mcp.json", ".runably/settings.toml")
_MAX_BYTES = 256 * 1024
_MAX_AGENTS = 200
_MAX_DEPTH = 3


class UnusableFileError(InvalidInputError):
    def __init__(self, name: str, problem: str) -> None:
        super().__init__(name, problem)
        self.name = name

    def __str__(self) -> str:
        return "{!r} cannot be trusted: {}. Mend or remove it.".format(*self.args)


def read_own_files(root: Path) -> dict[str, bytes]:
    """Each file's content by its relative path, in order. It blocks."""
    files: dict[str, bytes] = {}
    agents = (name for each in PROJECT_FOLDERS for name in _agent_files(root, f"{each}/agents"))
    for name in sorted((*_FILES, *agents)):
        with _if_present(name):
            files[name] = _read(root, name)
    scripts = named_scripts(root, files[".mcp.json"]) if ".mcp.json" in files else ()
    for name in scripts:
        with _if_present(name):
            files[name] = _digest(root / name)
    return dict(sorted(files.items()))


def _digest(script: Path) -> bytes:
    """It stands for the content, which may be a large bundle, and which nothing here reads."""
    from hashlib import file_digest

    with open(script, "rb", opener=_open_without_waiting) as file:
        return file_digest(file, "sha256").digest()


def _agent_files(root: Path, folder: str, depth: int = 0) -> list[str]:
    entries: list[os.DirEntry[str]] = []
    with _if_present(folder), os.scandir(_resolve(root, folder)) as scan:
        entries = list(islice(scan, _MAX_AGENTS + 1))
    names: list[str] = []
    # As in a shell, `*.md` leaves out hidden names, which editors give to their lock files.
    for entry in (each for each in entries if each.name[0] != "."):
        if entry.name[-3:].lower() == ".md":
            names.append(f"{folder}/{entry.name}")
        elif depth < _MAX_DEPTH and entry.is_dir(follow_symlinks=False):
            names += _agent_files(root, f"{folder}/{entry.name}", depth + 1)
    if max(len(entries), len(names)) > _MAX_AGENTS:
        raise UnusableFileError(folder, f"it holds more than {_MAX_AGENTS} files")
    return names


def _read(root: Path, name: str) -> bytes:
    if clean_text(name) != name:
        raise UnusableFileError(clean_text(name), "its name is not UTF-8")
    path = _resolve(root, name)
    if is_live_database(str(path)):
        raise UnusableFileError(name, "it belongs to a SQLite database in use")
    with open(path, "rb", opener=_open_without_waiting) as file:
        if not stat.S_ISREG(os.fstat(file.fileno()).st_mode):
            raise UnusableFileError(name, "it is not a regular file")
        content = file.read(_MAX_BYTES + 1)
    if len(content) > _MAX_BYTES:
        raise UnusableFileError(name, f"it is larger than {_MAX_BYTES // 1024} KiB")
    return content


def _resolve(root: Path, name: str) -> Path:
    path = Path(os.path.realpath(root / name, strict=True))
    if not path.is_relative_to(root):
        raise UnusableFileError(name, "a link leads it out of the workspace")
    return path


def _open_without_waiting(path: str, flags: int) -> int:
    """A plain open of a FIFO waits for a writer. Windows has neither FIFOs nor the flag."""
    return os.open(path, flags | getattr(os, "O_NONBLOCK", 0))


@contextmanager
def _if_present(name: str) -> Generator[None]:
    try:
        yield
    except (FileNotFoundError, NotADirectoryError):
        pass
    except OSError as error:
        raise UnusableFileError(name, f"it cannot be read ({error.strerror})") from error
