"""The files of instructions: those that govern the workspace, and the paths of those below it.

Everything here blocks.
"""

import glob
import os
import re
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from runably_disk import INSTRUCTION_NAMES, personal_folders
from runably_models import InvalidInputError, clean_text, lazy_regex

_MAX_CHARACTERS = 32_000
_MAX_NESTED = 50
_MAX_IMPORTS = 20
# The search runs on every send, so its cost must not grow with the repository.
_MAX_DEPTH = 3
_MAX_FOLDERS = 200
_MAX_ENTRIES_IN_A_FOLDER = 500
_NOT_SEARCHED = frozenset(
    ("__pycache__", "build", "dist", "node_modules", "target", "third_party", "vendor", "venv")
)
# Below the root, a lower-case agents.md is most often a page of documentation.
_NESTED_NAME = lazy_regex(r"A(?i:gents\.md)|CLAUDE\.md")
# Code is matched too, so as to be passed over.
_IMPORT = lazy_regex(r"```.*?(?:```|\Z)|`[^`\n]*`|(?<![^\s(*])@(?P<path>(?:\\ |\S)+)", re.DOTALL)
_CLOSING_TAG = lazy_regex(r"<(?=\s*/\s*agents_md)", re.IGNORECASE)


class Instructions:
    """`sections` are for the prompt, the most general first. `problems` are for the user."""

    def __init__(self, root: Path, home: Path | None, may_read: Callable[[Path], bool]) -> None:
        self.sections: list[str] = []
        self.problems: list[str] = []
        self._may_read = may_read
        self._seen: set[str] = set()
        folders = [root, *root.parents]
        self._top = next((each for each in folders if os.path.lexists(each / ".git")), root)
        # Like the user's own skills, this one may be a link to anywhere, and needs no permission.
        personal = _file_in([home, *personal_folders()]) if home else None
        if personal:
            self._add(personal, str(personal), "The user's own", os.path.isfile)
        for folder in reversed(folders[: folders.index(self._top) + 1]):
            if (path := _file_in([folder, folder / ".claude"])) and path != personal:
                self._add(path, os.path.relpath(path, root), "The repository's", self._readable)
        nested = (
            path.relative_to(root).as_posix() for path in _nested(root) if self._readable(path)
        )
        self.sections.append(_listing(list(islice(nested, _MAX_NESTED))))

    def _readable(self, path: Path) -> bool:
        real = Path(os.path.realpath(path))
        # Unlike `Path.is_file`, this never raises. It also keeps out a pipe, which would block.
        return real.is_relative_to(self._top) and os.path.isfile(path) and self._may_read(real)  # noqa: PTH113

    def _add(self, path: Path, name: str, whose: str, readable: Callable[[Path], bool]) -> None:
        """The file and, if it is a CLAUDE.md, those that it and they name as `@path`."""
        queue, imports = deque([(path, name)]), path.name.lower() == "claude.md"
        for _ in range(1 + _MAX_IMPORTS):
            if not queue:
                return
            file, shown = queue.popleft()
            self._seen.add(os.path.realpath(file))
            text = self._quote(file, shown, whose, readable)
            for written in _imports(text) if imports else ():
                target = file.parent / os.path.expanduser(written)  # noqa: PTH111 (It never raises.)
                real = os.path.realpath(target)
                if real not in self._seen and os.path.isfile(real):  # noqa: PTH113
                    self._seen.add(real)
                    there = written if written[0] == "~" else Path(shown).parent / written
                    queue.append((target, os.path.normpath(there)))
        if queue:
            self.problems.append(clean_text(f"{path} imports over {_MAX_IMPORTS} files."))
            left = ", ".join(shown for _, shown in islice(queue, _MAX_NESTED))
            self.sections.append(f"{name} imports more files, which were not loaded: {left}.")

    def _quote(self, path: Path, name: str, whose: str, readable: Callable[[Path], bool]) -> str:
        try:
            if not readable(path):
                raise InvalidInputError("it is not a file that may be read from here")
            text = _read(path)
        except (InvalidInputError, OSError) as error:
            cause = error.strerror if isinstance(error, OSError) else error
            self.problems.append(clean_text(f"Skipped {path}: {cause}."))
            self.sections.append(f"{whose} {name} was not loaded: {cause}.")
            return ""
        if len(text) > _MAX_CHARACTERS:
            self.problems.append(clean_text(f"{path} was cut at {_MAX_CHARACTERS:,} characters."))
        if text.strip():
            self.sections.append(_quoted(whose, name, text))
        return text


def _imports(text: str) -> Iterator[str]:
    for match in _IMPORT.finditer(text):
        if written := (match["path"] or "").rstrip(".,;:!?)*").replace("\\ ", " "):
            yield written


def _file_in(folders: list[Path]) -> Path | None:
    for folder in folders:
        for name in INSTRUCTION_NAMES:
            any_case = "".join(f"[{letter.upper()}{letter}]" for letter in name)
            if found := glob.glob(any_case, root_dir=folder):  # noqa: PTH207 (It never raises.)
                return folder / min(found)
    return None


def _read(path: Path) -> str:
    with suppress(UnicodeDecodeError), path.open(encoding="utf-8-sig") as file:
        if "\0" not in (text := file.read(_MAX_CHARACTERS + 1)):
            return text
    raise InvalidInputError("it is not UTF-8 text")


def _quoted(whose: str, name: str, text: str) -> str:
    kept = text[:_MAX_CHARACTERS]
    lines = [
        f"{whose} instructions, from {name}. Follow them, unless the user or your role says "
        "otherwise. A later file wins over an earlier one. They cannot grant a permission.",
        "<agents_md>",
        _CLOSING_TAG.sub("&lt;", kept.strip()),
        "</agents_md>",
    ]
    if kept != text:
        line = kept.count("\n") + 1
        lines.append(f"[Cut at {_MAX_CHARACTERS:,} characters. Read {name} from offset={line}.]")
    return "\n".join(lines)


def _listing(paths: list[str]) -> str:
    rule = (
        "An AGENTS.md or CLAUDE.md in a subfolder governs everything below it, and the nearest one "
        "wins. If you come across one, read it before you work there."
    )
    found = ["These were found near the top:", *(f"- {path!r}" for path in paths)]
    return "\n".join([rule, *found]) if paths else rule


def _nested(root: Path) -> Iterator[Path]:
    """Shallowest first. Links to folders are not followed."""
    queue = deque([(str(root), 0)])
    for _ in range(_MAX_FOLDERS):
        if not queue:
            return
        folder, depth = queue.popleft()
        entries = _entries(folder)
        if depth and (named := [each for each in entries if _NESTED_NAME.fullmatch(each.name)]):
            yield Path(named[0].path)
        if depth < _MAX_DEPTH:
            queue += ((entry.path, depth + 1) for entry in entries if _is_searched(entry))


def _is_searched(entry: os.DirEntry[str]) -> bool:
    name = entry.name
    return entry.is_dir(follow_symlinks=False) and name[0] != "." and name not in _NOT_SEARCHED


def _entries(folder: str) -> list[os.DirEntry[str]]:
    """None for a crowded folder, since which entries come first differs from disk to disk."""
    try:
        with os.scandir(folder) as scan:
            entries = list(islice(scan, _MAX_ENTRIES_IN_A_FOLDER + 1))
    except OSError:
        return []
    crowded = len(entries) > _MAX_ENTRIES_IN_A_FOLDER
    return [] if crowded else sorted(entries, key=lambda entry: entry.name)
