"""Reads a skill's files, within a bound."""

import os
from pathlib import Path

from msgspec import Struct

from runably_models import InvalidInputError, clean_text

MAX_CHARACTERS = 50_000


class Text(Struct, frozen=True):
    content: str
    cut: bool


def inside(folder: Path, name: str) -> Path:
    """The resolved path of a regular file in a resolved folder."""
    path = os.path.realpath(folder / clean_text(name).replace("\0", "?"))
    if not Path(path).is_relative_to(folder):
        raise InvalidInputError(f"{name!r} leads outside its folder")
    # By the name as given, since `realpath` leaves a link unresolved if a loop comes before it.
    if clean_text(path) != path or clean_text(name) != name or not (folder / name).is_file():
        raise InvalidInputError(f"there is no file {name!r} in its folder")
    return Path(path)


def read_text(path: Path) -> Text:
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
