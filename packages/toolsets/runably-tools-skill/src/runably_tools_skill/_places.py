"""Where skills and templates are looked for, and what they may be called."""

import re
from collections.abc import Iterator
from pathlib import Path

from runably_disk import PROJECT_FOLDERS, personal_folders
from runably_models import InvalidInputError

_NAME = re.compile(r"\w[\w.:-]{0,63}")


def places(root: Path | None, home: Path | None, *names: str) -> Iterator[tuple[Path, Path | None]]:
    """Each folder, nearest first, with the workspace if it is one of the workspace's.

    What the user keeps for other coding agents is of no use without a workspace.
    """
    if root:
        yield from ((root / folder / name, root) for folder in PROJECT_FOLDERS for name in names)
    if home:
        folders = [home, *personal_folders()] if root else [home]
        yield from ((folder / name, None) for folder in folders for name in names)


def resolved(path: Path, workspace: Path | None) -> Path:
    """The user's own links may lead anywhere. A repository's may not."""
    path.stat()  # Raises an `OSError` for a loop of links, which `resolve` does not always do.
    path = path.resolve()
    if workspace and not path.is_relative_to(workspace):
        raise InvalidInputError("it is a link that leads outside the workspace")
    return path


def name_of(written: str) -> str:
    return "-".join(written.lower().split())


def valid_name(written: str) -> str:
    if not _NAME.fullmatch(name := name_of(written)):
        raise InvalidInputError(f"its name {name!r} is not 1 to 64 letters, digits and hyphens")
    return name
