"""Rules over paths.

A path is matched as text that ends in a slash, so that a glob is a prefix of whatever it covers: a
file, or a folder and all that is in it. A limit, which is an ask or a deny rule, is matched against
folded text, since many file systems open a file by any spelling of its name.
"""

import os
import re
from collections.abc import Iterable
from functools import lru_cache
from itertools import takewhile
from pathlib import Path, PurePosixPath
from unicodedata import normalize

from msgspec import Struct

from runably_models import InvalidInputError


def as_prefix(path: Path) -> str:
    return path.as_posix().rstrip("/") + "/"


def fold(text: str) -> str:
    return text.lower() if text.isascii() else normalize("NFC", normalize("NFD", text).casefold())


class PathRule(Struct, frozen=True):
    text: str
    writes: bool
    glob: PurePosixPath
    floats: bool
    """Whether it matches at any depth, as a bare name does in a .gitignore."""

    @classmethod
    def parse(cls, text: str, glob: str, *, writes: bool) -> "PathRule":
        path = PurePosixPath(glob)
        if odd := re.search(r"""[\[\]{}\\,]|^[!$%"']|^~(?=[^/])""", glob):
            raise InvalidInputError(
                f"{odd[0]!r} has no meaning in a path. Give one path to a rule, with / between "
                "folders. The wildcards are *, ** and ?, and ? also stands for that character"
            )
        if any("**" in step != "**" for step in path.parts):
            raise InvalidInputError("** must stand alone between slashes, as in docs/**/*.md")
        bare = "/" not in glob.rstrip("/") and glob.rstrip("/") not in ("", ".", "..", "~")
        rule = cls(text, writes, path, bare or glob.startswith("**/"))
        if ".." in rule.tail:
            raise InvalidInputError(".. cannot come after a wildcard")
        return rule

    @property
    def stem(self) -> tuple[str, ...]:
        """The steps before the first wildcard."""
        return tuple(takewhile(lambda step: "*" not in step and "?" not in step, self.glob.parts))

    @property
    def tail(self) -> tuple[str, ...]:
        return self.glob.parts[len(self.stem) :]


class PathSet:
    """Rules, placed in a workspace and among the links that exist now. Making one blocks."""

    def __init__(self, rules: Iterable[PathRule], root: Path | None, *, limits: bool) -> None:
        spell = fold if limits else str
        self._root = spell(as_prefix(root)) if root else None
        self._entries: list[tuple[str | None, re.Pattern[str], PathRule]] = []
        for rule in rules:
            if rule.floats and (limits or root):
                anywhere = _compile(spell(f"**/{rule.glob}"))
                self._entries.append((None if limits else self._root, anywhere, rule))
            below = _compile(spell("/".join(rule.tail)))
            for base in _bases(rule.stem, root, limits=limits):
                self._entries.append((spell(as_prefix(base)), below, rule))

    def __bool__(self) -> bool:
        return bool(self._entries)

    def find(self, path: str) -> PathRule | None:
        """The first rule that covers a prefix, which for limits must be folded."""
        for base, pattern, rule in self._entries:
            if base is None:
                # The folders above the workspace are not part of the names of its files.
                base = self._root if self._root and path.startswith(self._root) else ""
            if path.startswith(base) and pattern.match(path, len(base)):
                return rule
        return None


def _bases(stem: tuple[str, ...], root: Path | None, *, limits: bool) -> set[Path]:
    """Where a stem leads. A link in the workspace extends a limit, and never what is allowed."""
    written = Path(*stem).expanduser() if stem[:1] == ("~",) else Path(*stem)
    if root:
        written = root / written
    elif not written.is_absolute():
        return set()
    if limits:
        return set(map(Path, {os.path.normpath(written), os.path.realpath(written)}))
    base = Path()
    for step in written.parts:
        inside = root and base.is_relative_to(root)
        base = Path((os.path.normpath if inside else os.path.realpath)(base / step))
    return {base}


@lru_cache(maxsize=4096)
def _compile(glob: str) -> re.Pattern[str]:
    """Each wildcard takes the least that it can and keeps it, so no path makes this backtrack."""
    runs = [""]
    for step in filter(None, glob.split("/")):
        if step == "**":
            runs.append("")
        else:
            runs[-1] += _translate(step)
    return re.compile(runs[0] + "".join(f"(?>(?:[^/]*/)*?{run})" for run in runs[1:]))


def _translate(step: str) -> str:
    first, *rest = ("[^/]".join(map(re.escape, run.split("?"))) for run in f"{step}/".split("*"))
    return first + "".join(f"(?>[^/]*?{run})" for run in rest)
