"""Where a reply goes: to a terminal as it comes, and to a file only if it is the answer."""

from rich.text import Text

from runably_cli._console import console_on
from runably_cli._streams import Streams
from runably_cli._text import visible


class Screen:
    def __init__(self, streams: Streams) -> None:
        self.console = console_on(streams.err)
        self._out = streams.out
        self._held: list[str] = []
        """What may yet turn out to be the answer, if standard output is redirected."""
        self._streamed = self._mid_line = False

    def write(self, text: str) -> None:
        if not self._out.isatty():
            self._held.append(text)
        elif text:
            self._out.write(visible(text))
            self._streamed, self._mid_line = True, not text.endswith("\n")

    def end_reply(self) -> None:
        """What has been written so far is not the answer."""
        if self._mid_line:
            self.write("\n")
        if aside := "".join(self._held).strip():
            self.remark(Text(visible(aside)))
        self._held.clear()

    def answer(self, text: str) -> None:
        if not self._out.isatty():
            self._held.clear()
            self._out.write(text)
            # Standard error may lead to the same place, as after `2>&1` or `| tee`.
            if text and not text.endswith("\n"):
                self.console.print()
        elif not self._streamed:
            self.write(text)

    def remark(self, text: Text) -> None:
        self.console.print(Text.assemble("\n" if self._mid_line else "", text))
        self._mid_line = False
