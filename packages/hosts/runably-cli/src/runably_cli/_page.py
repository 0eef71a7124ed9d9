"""A conversation as it reads from top to bottom."""

from collections.abc import Callable

from rich.text import Text


class Page:
    """Blocks stand apart, and a run of lines stays together."""

    def __init__(self, write: Callable[[Text], None]) -> None:
        self.in_lines = False
        self._write = write
        self._started = False

    def block(self, text: Text, *, continued: bool = False) -> None:
        self._add(text, apart=not continued)
        self.in_lines = False

    def line(self, text: Text) -> None:
        self._add(text, apart=not self.in_lines)
        self.in_lines = True

    def _add(self, text: Text, *, apart: bool) -> None:
        self._write(Text.assemble("\n", text) if apart and self._started else text)
        self._started = True
