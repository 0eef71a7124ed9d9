"""The `search` tool."""

import os
import time
from collections.abc import Iterable, Iterator

from msgspec import structs

from runably_models import JsonObject, ToolData, ToolSpec, ToolSuccess
from runably_tools_core._base import FileTool, parameters, path_parameter
from runably_tools_core._glob import GLOB_PARAMETER, Glob
from runably_tools_core._omissions import Omission, Omissions
from runably_tools_core._scanner import MAX_SHOWN, Hit, Scanner
from runably_tools_core._target import Target
from runably_tools_core._text import CHUNK_BYTES, LiveDatabaseError, open_file, require_text
from runably_tools_core._walk import Kind, Walk
from runably_tools_core._wording import with_notes

_MAX_MATCHES = 200


class SearchTool(FileTool):
    """The lines that match a regular expression. After `timeout` seconds, those found so far."""

    name = "search"
    spec = ToolSpec(
        name,
        "Find the lines that match a regular expression, in a file or in every text file below a "
        "folder. Each comes as path:line:text. What Git ignores is left out, unless you give it as "
        f"path. It stops at {_MAX_MATCHES} lines, so narrow a broad search with path or glob. "
        "Use read to see the lines around a match, and list to find files by name.",
        parameters(
            {
                "pattern": {
                    "type": "string",
                    "description": "An RE2 expression, matched against one line at a time. It is "
                    "case-sensitive unless it starts with (?i). Escape literal punctuation: "
                    r"main\(\). \w and \b know only ASCII; \pL is any letter. "
                    "No lookaround or backreferences.",
                }
            },
            {"path": path_parameter("The file or folder (default: .)"), "glob": GLOB_PARAMETER},
        ),
    )
    _main_argument = "pattern"

    def __init__(self, *, timeout: float = 60) -> None:
        self._timeout = timeout

    def _run(self, target: Target, arguments: JsonObject) -> ToolSuccess:
        search = _Search(target, arguments, self._timeout)
        hits, omissions = search.run(), search.omissions
        rows = [f"{hit.path}:{hit.line}:{hit.text}" for hit in hits]
        notes = omissions.notes()
        if any(hit.cut for hit in hits):
            notes.append(f"… marks a line cut to {MAX_SHOWN} characters. Use read to see more.")
        matches = [structs.asdict(hit) for hit in hits]
        return ToolSuccess(
            with_notes(rows or [search.why_nothing()], notes),
            ToolData("matches", {"path": target.name, "matches": matches, **omissions.data()}),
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

    def run(self) -> list[Hit]:
        hits: list[Hit] = []
        advice = "For the rest, narrow the pattern, the path or the glob."
        try:
            for hit in self._hits():
                if len(hits) == _MAX_MATCHES:
                    self.omissions.stop(f"Stopped at {_MAX_MATCHES} matching lines. {advice}")
                    break
                hits.append(hit)
        except _OutOfTimeError:
            self.omissions.stop(f"Stopped after {self._timeout:g} s, incomplete. {advice}")
        return hits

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

    def _hits(self) -> Iterator[Hit]:
        for path, kind in self._entries():
            match kind:
                case Kind.FILE:
                    self._saw_a_file = True
                    try:
                        yield from self._scanner.scan(path)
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
