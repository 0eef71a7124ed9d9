"""A job's output: a little of it in memory, and up to a cap in a file."""

import codecs
import re
import threading
import time
from collections.abc import Callable, Generator
from contextlib import contextmanager

from msgspec import Struct

from runably_disk import HEAD_LENGTH, TAIL_LENGTH, gap_note
from runably_tools_shell._logs import Log
from runably_tools_shell._screen import Screen

_PROGRESS_SECONDS = 0.1


class Excerpt(Struct, frozen=True):
    text: str
    left_out: int
    """How many characters of the middle `text` lacks."""


class _Ends:
    """The head and tail of a text of any length."""

    def __init__(self) -> None:
        self.head = ""
        self.tail = ""
        self.length = 0

    @property
    def left_out(self) -> int:
        return self.length - len(self.head) - len(self.tail)

    def add(self, text: str) -> None:
        room = HEAD_LENGTH - len(self.head)
        self.head += text[:room]
        self.tail = (self.tail + text[room:][-TAIL_LENGTH:])[-TAIL_LENGTH:]
        self.length += len(text)

    def excerpt(self, advice: str = "", after: str = "") -> Excerpt:
        gap = gap_note(self.left_out, advice)
        text = self.head + (gap if self.left_out else "") + self.tail + after
        return Excerpt(text, self.left_out)


class Output:
    """The job's thread adds to it, and the event loop takes from it."""

    def __init__(self, log: Log, progress: Callable[[str], None] | None) -> None:
        self.log = log
        self.progress = progress
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._screen = Screen()
        self._lock = threading.Lock()
        self._unread = _Ends()
        self._open = ""
        """The lines after those, which may yet be redrawn."""
        self._open_read = ""
        """What was taken of them."""
        self._lines = 0
        self._lines_read = 0
        self._unshown = _Ends()
        self._next_progress = 0.0
        self._watchers: list[Callable[[str], None]] = []

    def add(self, data: bytes, *, final: bool = False) -> None:
        # `read` would take a file with a NUL for binary.
        raw = self._decoder.decode(data, final).replace("\0", "␀")
        text = self._screen.feed(raw) + (self._screen.close() if final else "")
        self.log.write(text)
        if self.progress:
            self._unshown.add(re.sub(r"\r\n?", "\n", raw) if "\r" in raw else raw)
        with self._lock:
            self._lines += text.count("\n")
            self._open, read = self._screen.text, self._open_read
            for watcher in self._watchers:
                watcher(text + self._open)
            unchanged = text.startswith(read[: len(text)])
            self._unread.add(text[len(read) :] if unchanged else text)
            self._open_read = read[len(text) :] if unchanged else ""

    @contextmanager
    def watched(self, watcher: Callable[[str], None]) -> Generator[None]:
        """Show a watcher what is unread, and then, in the job's thread, whatever comes."""
        with self._lock:
            watcher(self._unread.excerpt(after=self._open).text)
            self._watchers.append(watcher)
        try:
            yield
        finally:
            with self._lock:
                self._watchers.remove(watcher)

    def show_progress(self) -> float | None:
        """Pass on what is new, unless it is too soon. Then, the seconds until it is not."""
        if (progress := self.progress) and self._unshown.length:
            if (early := self._next_progress - time.monotonic()) > 0:
                return early
            progress(self._unshown.excerpt().text)
            self._unshown = _Ends()
            self._next_progress = time.monotonic() + _PROGRESS_SECONDS
        return None

    def close(self) -> None:
        self.add(b"", final=True)
        self.log.close()
        self._next_progress = 0.0
        self.show_progress()

    def take(self) -> Excerpt:
        """What has come since the last time."""
        with self._lock:
            unread, self._unread = self._unread, _Ends()
            lines_before, self._lines_read = self._lines_read, self._lines
            redrawn, self._open_read = self._open.removeprefix(self._open_read), self._open
        return unread.excerpt(self.log.advice(lines_before + unread.head.count("\n") + 1), redrawn)
