"""Output as a terminal would leave it, so that a line that is redrawn costs only its last frame."""

import re

from runably_models import lazy_regex

_WIDTH = 4096
"""A longer line wraps, and what has wrapped is final."""
_HEIGHT = 50

_CONTROL = lazy_regex(
    r"""
      [\r\n\b]
    | \x1b \[ (?P<number>[0-9]{0,4}) [0-?]{0,60} [ -/]{0,2} (?P<action>[@-~])
    | \x1b \] [^\a\x1b\n]{0,2000} (?:\a|\x1b\\)  # A window's title, or a link's address.
    | \x1b (?:[ -/]{1,2}[0-~]|[0-Z\\^-~])
    """,
    re.VERBOSE,
)
_COLOUR = lazy_regex(r"\x1b\[[0-9;]{0,60}m")
_UNFINISHED = lazy_regex(r"\x1b(?:\[[0-?]{0,64}[ -/]{0,2}|\][^\a\x1b\n]{0,2000}\x1b?|[ -/]{0,2})\Z")


class Screen:
    """Holds the lines that the cursor can still reach, and lets go of the others."""

    def __init__(self) -> None:
        self._lines = [""]
        self._row = self._column = 0
        self._height = 1
        """More only for a program that has been seen to move the cursor up."""
        self._unfinished = ""
        self._final: list[str] = []

    @property
    def text(self) -> str:
        return "\n".join(self._lines)

    def feed(self, text: str) -> str:
        """Returns the text that can no longer change."""
        text, self._unfinished = self._unfinished + text, ""
        if "\x1b" in text:
            if cut := _UNFINISHED.search(text):
                text, self._unfinished = text[: cut.start()], cut[0]
            text = _COLOUR.sub("", text)
        if "\r" in text:
            text = text.replace("\r\n", "\n")
        if self._height == 1 and "\n" in text and not any(each in text for each in "\r\b\x1b"):
            # Most output is plain, and its whole lines need no drawing.
            first, last = text.index("\n"), text.rindex("\n")
            self._draw(text[: first + 1])
            self._final.append(text[first + 1 : last + 1])
            text = text[last + 1 :]
        self._draw(text)
        final, self._final = "".join(self._final), []
        return final

    def close(self) -> str:
        """Returns all that it still holds."""
        text, self._lines = self.text, [""]
        self._row = self._column = 0
        return text

    def _draw(self, text: str) -> None:
        start = 0
        for control in _CONTROL.finditer(text):
            self._write(text[start : control.start()])
            self._obey(control["action"] or control[0], int(control["number"] or 0))
            start = control.end()
        self._write(text[start:])

    def _write(self, text: str) -> None:
        if not text:
            return
        line, end = self._lines[self._row], self._column + len(text)
        line = line[: self._column].ljust(self._column) + text + line[end:]
        if wrapped := (end - 1) // _WIDTH * _WIDTH:
            self._let_go(self._row)
            self._final.append(line[:wrapped])
        self._lines[self._row], self._column = line[wrapped:], end - wrapped

    def _obey(self, action: str, number: int) -> None:
        line, steps = self._lines[self._row], number or 1
        match action:
            case "\n":
                self._row, self._column = self._row + 1, 0
                if self._row == len(self._lines):
                    self._lines.append("")
                self._let_go(len(self._lines) - self._height)
            case "\r" | "G":
                self._column = min(steps - 1, _WIDTH)
            case "\b" | "D":
                self._column = max(self._column - steps, 0)
            case "C":
                self._column = min(self._column + steps, _WIDTH)
            case "A" | "F":
                self._row, self._height = max(self._row - steps, 0), _HEIGHT
            case "B" | "E":
                self._row = min(self._row + steps, len(self._lines) - 1)
            case "K":
                after = line[self._column :].rjust(len(line))
                self._lines[self._row] = {0: line[: self._column], 1: after}.get(number, "")
            case "J" if not number:  # To clear the whole screen would lose what was printed.
                self._lines[self._row :] = [line[: self._column]]
            case _:
                pass
        if action in ("E", "F"):
            self._column = 0

    def _let_go(self, count: int) -> None:
        if count > 0:
            self._final += (f"{line}\n" for line in self._lines[:count])
            del self._lines[:count]
            self._row -= count
