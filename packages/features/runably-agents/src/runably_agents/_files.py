"""Finds the Markdown agents of the user and of a trusted repository. It blocks."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path, PurePath
from stat import S_ISREG

from runably_agents._markdown import MAX_FILE_BYTES, AgentFile, BadFile, key_of, parse
from runably_disk import PROJECT_FOLDERS

_MAX_DEPTH = 3


def find_files(
    user_folders: Sequence[Path], trusted_files: Mapping[str, bytes], host_tools: frozenset[str]
) -> list[AgentFile | BadFile]:
    """The user's and then the repository's. Of each, the folder that prevails comes last."""
    groups = [list(_user_files(folder, host_tools)) for folder in reversed(user_folders)]
    groups += (
        [
            parse(path, data, host_tools)
            for path, data in sorted(trusted_files.items())
            if path.lower().startswith(f"{folder}/agents/") and _is_agent(PurePath(path))
        ]
        for folder in reversed(PROJECT_FOLDERS)
    )
    return [file for group in groups for file in _unambiguous(group)]


def _user_files(
    folder: Path, host_tools: frozenset[str], depth: int = 0
) -> Iterator[AgentFile | BadFile]:
    try:
        for path in sorted(folder.iterdir()):
            if _is_agent(path):
                yield _read(path, host_tools)
            elif depth < _MAX_DEPTH and path.name[0] != "." and path.is_dir():
                yield from _user_files(path, host_tools, depth + 1)
    except FileNotFoundError:
        pass
    except OSError as error:
        yield BadFile(str(folder), f"it cannot be listed ({error.strerror})", ())


def _is_agent(path: PurePath) -> bool:
    name = path.name.lower()
    return name.endswith(".md") and name != "readme.md" and not name.startswith(".")


def _read(path: Path, host_tools: frozenset[str]) -> AgentFile | BadFile:
    keys = (key_of(path.stem),)
    try:
        if not S_ISREG(path.stat().st_mode):  # Opening a named pipe would never return.
            return BadFile(str(path), "it is not a file", keys)
        with path.open("rb") as file:
            return parse(str(path), file.read(MAX_FILE_BYTES + 1), host_tools)
    except OSError as error:
        return BadFile(str(path), f"it cannot be read ({error.strerror})", keys)


def _unambiguous(files: list[AgentFile | BadFile]) -> Iterator[AgentFile | BadFile]:
    first: dict[str, str] = {}
    for file in files:
        if isinstance(file, AgentFile) and first.setdefault(file.key, file.path) != file.path:
            cause = f"{first[file.key]} defines {file.key!r} too. Rename one of them"
            yield BadFile(file.path, cause, (file.key,))
        else:
            yield file
