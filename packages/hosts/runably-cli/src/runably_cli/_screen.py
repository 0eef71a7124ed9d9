"""Keeps a streamed reply on standard output and remarks on standard error off each other's line."""

from rich.text import Text

from runably_cli._console import console_on
from runably_cli._streams import Streams
from runably_cli._text import visible


class Screen:
    def __init__(self, streams: Streams) -> None:
        self.console = console_on(streams.err)
        self.wrote_text = False
        self._out = streams.out
        self._mid_line = False

    def write(self, text: str) -> None:
        if text:
            self._out.write(visible(text))
            self.wrote_text, self._mid_line = True, not text.endswith("\n")

    def end_line(self) -> None:
        if self._mid_line:
            self.write("\n")

    def remark(self, text: Text) -> None:
        # The break goes to standard error, so that a reply saved to a file stays as it was.
        self.console.print(Text.assemble("\n" if self._mid_line else "", text))
