"""Finds the Markdown agents of the user and of a trusted repository. It blocks."""

from collections.abc import Iterator, Mapping
from pathlib import Path, PurePath, PurePosixPath
from stat import S_ISREG

from runably_agents._markdown import MAX_FILE_BYTES, AgentFile, BadFile, key_of, parse

_REPOSITORY_FOLDER = PurePosixPath(".runably/agents")


def find_files(
    user_folder: Path, trusted_files: Mapping[str, bytes], host_tools: frozenset[str]
) -> list[AgentFile | BadFile]:
    """The user's and then the repository's, each in order of name."""
    repository = [
        parse(path, data, host_tools)
        for path, data in sorted(trusted_files.items())
        if PurePosixPath(path.lower()).parent == _REPOSITORY_FOLDER and _is_agent(PurePath(path))
    ]
    return [*_unambiguous(_user_files(user_folder, host_tools)), *_unambiguous(repository)]


def _user_files(folder: Path, host_tools: frozenset[str]) -> list[AgentFile | BadFile]:
    try:
        return [_read(path, host_tools) for path in sorted(folder.iterdir()) if _is_agent(path)]
    except FileNotFoundError:
        return []
    except OSError as error:
        return [BadFile(str(folder), f"it cannot be listed ({error.strerror})", ())]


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
