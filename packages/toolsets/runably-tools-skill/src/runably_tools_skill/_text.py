"""Reads a skill's files, within a bound."""

import os
from pathlib import Path

from msgspec import Struct

from runably_disk import is_live_database
from runably_models import InvalidInputError, clean_text

MAX_CHARACTERS = 50_000


class Text(Struct, frozen=True):
    content: str
    cut: bool


def place_of(folder: Path, name: str) -> str:
    """Where a name leads in a resolved folder, whether or not a file is there."""
    path = os.path.realpath(folder / clean_text(name).replace("\0", "?"))
    if not Path(path).is_relative_to(folder):
        raise InvalidInputError(f"{name!r} leads outside its folder")
    return path


def inside(folder: Path, name: str) -> Path:
    """The resolved path of a regular file in a resolved folder."""
    path = place_of(folder, name)
    # By the name as given, since `realpath` leaves a link unresolved if a loop comes before it.
    if clean_text(path) != path or clean_text(name) != name or not (folder / name).is_file():
        raise InvalidInputError(f"there is no file {name!r} in its folder")
    return Path(path)


def read_text(path: Path) -> Text:
    if is_live_database(str(path)):
        raise InvalidInputError(f"{path.name!r} belongs to a SQLite database in use")
    try:
        with path.open(encoding="utf-8-sig") as file:
            content = file.read(MAX_CHARACTERS + 1)
        if "\0" not in content:
            return Text(content[:MAX_CHARACTERS], len(content) > MAX_CHARACTERS)
    except UnicodeDecodeError:
        pass
    raise InvalidInputError(f"{path.name!r} is not UTF-8 text")


def cause_of(error: InvalidInputError | OSError) -> str:
    return f"it cannot be read ({error.strerror})" if isinstance(error, OSError) else str(error)
