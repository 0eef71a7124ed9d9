"""One call's dealings with a server: the file in question, and how answers are put."""

import asyncio
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from runably_models import InvalidInputError, JsonObject
from runably_tool import ToolContext
from runably_tools_lsp._files import MAX_SURVEYED, read_source, resolve
from runably_tools_lsp._positions import line_and_column, line_at
from runably_tools_lsp._protocol import Location, path_of
from runably_tools_lsp._wording import counted, name_of, one_line, with_notes

if TYPE_CHECKING:
    from runably_tools_lsp._session import Session

_PAGE = 100


def offset(arguments: JsonObject) -> int:
    return int(arguments.get("offset") or 0)


class Inquiry:
    def __init__(
        self,
        session: "Session",
        path: Path,
        text: str,
        ctx: ToolContext[Any],
        patience: float,
    ) -> None:
        self.session = session
        self.path = path
        self.name = name_of(path, session.root)
        self.conversation = ctx.conversation
        self.lines = text.removesuffix("\n").split("\n")
        self.document: JsonObject = {"textDocument": {"uri": path.as_uri()}}
        self.notes: list[str] = []
        self._root = session.root
        self._may_read = ctx.may_read
        self._patience = patience
        if hidden := len(session.documents.hidden):
            self.notes.append(
                f"The server sees {counted(hidden, 'file')} as empty, which you may not read."
            )
        if not session.documents.surveyed.complete:
            self.notes.append(
                f"The workspace has over {MAX_SURVEYED:,} files, so a change to another file may "
                "have been missed. Ask about that file to bring it up to date."
            )

    async def let_load(self) -> None:
        """Indexing can take an hour, so in the end part of an answer is better than none."""
        try:
            await asyncio.wait_for(self.session.idle(), self._patience)
        except TimeoutError:
            self.notes.append("The server is still loading, so this may be incomplete. Ask again.")

    async def ask(self, method: str, params: JsonObject, shape: Any) -> Any:
        return await self.session.ask(f"textDocument/{method}", self.document | params, shape)

    async def readable(self, locations: Iterable[Location]) -> dict[str, Path]:
        """The file behind each URI that may be revealed."""

        def look() -> dict[str, Path]:
            files: dict[str, Path] = {}
            for uri in {location.uri for location in locations}:
                with suppress(ValueError):
                    if (path := path_of(uri)) and self._may_read(path := resolve(path, self._root)):
                        files[uri] = path
            return files

        return await asyncio.to_thread(look)

    async def places(self, found: Sequence[tuple[Location, str]], offset: int) -> list[str]:
        """A page of rows, each a place and its label or, with none, the line that is there."""
        files = await self.readable(location for location, _ in found)
        allowed = [each for each in found if each[0].uri in files]
        if withheld := len(found) - len(allowed):
            self.notes.append(f"Left out: {withheld:,} in files that you may not read.")
        page = allowed[self.window(len(allowed), offset)]
        paths = {files[location.uri] for location, _ in page}
        texts = await asyncio.to_thread(lambda: {path: self._lines_of(path) for path in paths})
        rows: list[str] = []
        for location, label in page:
            path, start = files[location.uri], location.range.start
            place = f"{name_of(path, self._root)}:{line_and_column(start, texts[path])}"
            rows.append(f"{place}: {one_line(label or line_at(start, texts[path]))}")
        return rows

    def window(self, total: int, offset: int) -> slice:
        if offset >= max(total, 1):
            raise InvalidInputError(f"There are only {total:,}. Use a smaller offset.")
        if (end := offset + _PAGE) < total:
            self.notes.append(f"There are {total:,} in all. Continue with offset={end}.")
        return slice(offset, end)

    def result(self, rows: Iterable[str]) -> str:
        return with_notes(rows, self.notes)

    def _lines_of(self, path: Path) -> Sequence[str]:
        try:
            return read_source(path, self._root).split("\n")
        except InvalidInputError:
            return ()
