"""Keeps text from being duplicated when a model that was asked to continue starts again."""

_SHORTEST_ECHO = 3
"""Anything shorter may well come twice in a row, as in "11"."""


class EchoFilter:
    """Holds a reply back for as long as it could be a repeat of the text that is already kept."""

    def __init__(self, kept: str) -> None:
        self._kept = kept if len(kept) >= _SHORTEST_ECHO else ""
        self._matched = 0

    def feed(self, text: str) -> str:
        """The part of the reply so far that is now known to be new."""
        if not self._kept:
            return text
        expected = self._kept[self._matched : self._matched + len(text)]
        if not text.startswith(expected):
            return self.release() + text
        self._matched += len(expected)
        if self._matched == len(self._kept):
            self._kept = ""
        return text[len(expected) :]

    def release(self) -> str:
        """Stop filtering, and give up what was held back."""
        held, self._kept = self._kept[: self._matched], ""
        return held
