"""Where each command of a line may run, given the `cd`s before it. It blocks."""

# Unlike those of Path, the tests in os.path take any word, however long or odd.
# ruff: noqa: PTH111, PTH112

import os
from collections.abc import Sequence
from pathlib import Path

from runably_permissions._programs import Part
from runably_permissions._words import as_path, is_glob

_MAX_FOLDERS = 16


def folders_of(parts: Sequence[Part], root: Path) -> list[set[Path] | None]:
    """For each part, and then for the line's end. None once there is no telling.

    A `cd` may fail, be skipped or happen in a subshell. So the folder that it left is ruled out
    only for what follows it by `&&`.
    """
    found: list[set[Path] | None] = []
    visited, current = {root}, {root}
    for part, following in zip(parts, (*parts[1:], Part(())), strict=False):
        found.append(current)
        if part.changes_folder:
            target = _target(part)
            if target is None or len(visited) > _MAX_FOLDERS:
                return [*found, *[None] * (len(parts) + 1 - len(found))]
            arrived = {place for each in current for place in _arrivals(each, target)}
            visited = visited | arrived
            sure = set(following.joints) == {"&&"} and part.joints <= {"&&", ";", "("}
            current = arrived if sure else visited
        elif not (following.joints and following.joints <= {"&&", "|", "|&"}):
            current = visited
    return [*found, visited]


def _target(part: Part) -> str | None:
    if len(part.words) != 2 or part.words[0] != "cd" or is_glob(part.written[1]):
        return None
    path = as_path(part.written[1])
    return None if not path or path.startswith("-") else os.path.expanduser(path)


def _arrivals(folder: Path, target: str) -> set[Path]:
    """Bash takes `..` from the path as written, and if that fails from where its links lead."""
    written = Path(os.path.normpath(folder / target))
    return (
        {written} if os.path.isdir(written) else {written, Path(os.path.realpath(folder / target))}
    )
