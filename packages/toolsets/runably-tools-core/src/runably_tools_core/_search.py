"""The `search` tool."""

import os
import time
from collections.abc import Iterable, Iterator
from itertools import groupby, islice
from operator import itemgetter
from typing import TypeVar

from msgspec import structs

from runably_models import JsonObject, ToolData, ToolSpec, ToolSuccess
from runably_tools_core._base import FileTool, parameters, path_parameter
from runably_tools_core._glob import GLOB_PARAMETER, Glob
from runably_tools_core._omissions import Omission, Omissions
from runably_tools_core._scanner import MAX_SHOWN, Hit, Scanner
from runably_tools_core._surroundings import lines_around
from runably_tools_core._target import Target
from runably_tools_core._text import CHUNK_BYTES, LiveDatabaseError, open_file, require_text
from runably_tools_core._walk import Kind, Walk
from runably_tools_core._wording import with_notes

T = TypeVar("T")

_MAX_MATCHES = 200
_MAX_FILES = 500
_MAX_CONTEXT = 50
_MAX_ROWS = 1000


class SearchTool(FileTool):
    """The lines that match a regular expression. After `timeout` seconds, those found so far."""

    name = "search"
    spec = ToolSpec(
        name,
        "Find the lines that match a regular expression, in a file or in every text file below a "
        "folder. Each comes as path:line:text. What Git ignores is left out, unless you give it as "
        f"path. It stops at {_MAX_MATCHES} lines, so narrow a broad search with path or glob. "
        "Use list to find files by name.",
        parameters(
            {
                "pattern": {
                    "type": "string",
                    "description": "An RE2 expression, matched against one line at a time. It is "
                    "case-sensitive unless it starts with (?i). Escape literal punctuation: "
                    r"main\(\). No lookaround or backreferences.",
                }
            },
            {
                "path": path_parameter("The file or folder (default: .)"),
                "glob": GLOB_PARAMETER,
                "context": {
                    "type": "integer",
                    "minimum": 0,
                    "maximum": _MAX_CONTEXT,
                    "description": "How many lines to show before and after each match.",
                },
                "output": {
                    "type": "string",
                    "enum": ["lines", "files", "counts"],
                    "description": "files gives only the paths that match, and counts gives "
                    "path:number of matching lines. Default: lines.",
                },
            },
        ),
    )
    _main_argument = "pattern"

    def __init__(self, *, timeout: float = 60) -> None:
        self._timeout = timeout

    def _run(self, target: Target, arguments: JsonObject) -> ToolSuccess:
        search = _Search(target, arguments, self._timeout)
        output = arguments.get("output") or "lines"
        notes: list[str] = []
        if output == "lines":
            rows, hits = search.lines(int(arguments.get("context") or 0))
            kind, found = "matches", [structs.asdict(hit) for hit in hits]
            if any(hit.cut for hit in hits):
                notes.append(f"… marks a line cut to {MAX_SHOWN} characters. Use read to see more.")
        else:
            files = search.files(counting=output == "counts")
            kind, found = "files", [{"path": path, "count": n} for path, n in files.items()]
            rows = [path if n is None else f"{path}:{n}" for path, n in files.items()]
        omissions = search.omissions
        return ToolSuccess(
            with_notes(rows or [search.why_nothing()], [*omissions.notes(), *notes]),
            ToolData(kind, {"path": target.name, kind: found, **omissions.data()}),
        )


class _OutOfTimeError(Exception):
    pass


class _Search:
    def __init__(self, target: Target, arguments: JsonObject, timeout: float) -> None:
        self._target = target
        self._pattern: str = arguments["pattern"]
        self._timeout = timeout
        self._deadline = time.monotonic() + timeout
        self._saw_a_file = False
        self.omissions = Omissions()
        glob = Glob(arguments["glob"]) if arguments.get("glob") else None
        self._walk = Walk(target, glob, True, self.omissions, self._checkpoint)
        self._scanner = Scanner(self._pattern, target, self.omissions, self._checkpoint)

    def lines(self, reach: int) -> tuple[list[str], list[Hit]]:
        most = min(_MAX_MATCHES, _MAX_ROWS // (2 * reach + 1))
        found = list(self._up_to(most, "matching lines", self._hits(None)))
        rows: list[str] = []
        for path, pairs in groupby(found, key=itemgetter(0)):
            rows += self._rows(path, {hit.line: hit.text for _, hit in pairs}, reach)
        return rows[1:] if reach else rows, [hit for _, hit in found]

    def files(self, *, counting: bool) -> dict[str, int | None]:
        by_file = groupby(self._hits(None if counting else 1), key=lambda pair: pair[1].path)
        counts = ((name, sum(1 for _ in hits) if counting else None) for name, hits in by_file)
        return dict(self._up_to(_MAX_FILES, "files", counts))

    def _up_to(self, most: int, what: str, found: Iterator[T]) -> Iterator[T]:
        advice = "For the rest, narrow the pattern, the path or the glob."
        try:
            yield from islice(found, most)
            if next(found, None):
                self.omissions.stop(f"Stopped at {most} {what}. {advice}")
        except _OutOfTimeError:
            self.omissions.stop(f"Stopped after {self._timeout:g} s, incomplete. {advice}")

    def _rows(self, path: str, matches: dict[int, str], reach: int) -> Iterator[str]:
        """As grep writes them. With context, each stretch of lines comes after a `--`."""
        name, lines = self._target.name_of(path), matches
        if reach:
            lines = lines_around(path, matches, reach, self._target.stop_if_cancelled) | matches
        for number in sorted(lines):
            if reach and number - 1 not in lines:
                yield "--"
            mark = ":" if number in matches else "-"
            yield f"{name}{mark}{number}{mark}{lines[number]}"

    def why_nothing(self) -> str:
        if self.omissions.incomplete:
            verdict = "Nothing matched in the part that could be searched."
        else:
            verdict = "No matches."
        if self._walk.glob and not self._saw_a_file:
            return f"{verdict} No file fits the glob. One with a slash is matched from path."
        if "\n" in self._pattern or r"\n" in self._pattern:
            return f"{verdict} A match cannot span lines, so search for one line of the text."
        return verdict

    def _checkpoint(self) -> None:
        self._target.stop_if_cancelled()
        if time.monotonic() >= self._deadline:
            raise _OutOfTimeError

    def _entries(self) -> Iterable[tuple[str, Kind]]:
        target = self._target
        if target.path.is_dir() or not target.may_read(target.path):
            return self._walk
        with open_file(target) as descriptor:
            require_text(os.read(descriptor, CHUNK_BYTES), target.name)
        return [(str(target.path), Kind.FILE)]

    def _hits(self, most_in_a_file: int | None) -> Iterator[tuple[str, Hit]]:
        for path, kind in self._entries():
            match kind:
                case Kind.FILE:
                    self._saw_a_file = True
                    try:
                        for hit in islice(self._scanner.scan(path), most_in_a_file):
                            yield path, hit
                    except LiveDatabaseError:
                        self.omissions.add(Omission.BINARY)
                    except OSError as error:
                        self._walk.unreadable(path, error)
                case Kind.LINK:
                    self.omissions.add(Omission.LINK)
                case Kind.SPECIAL:
                    self.omissions.add(Omission.BINARY)
                case Kind.FOLDER:
                    pass
