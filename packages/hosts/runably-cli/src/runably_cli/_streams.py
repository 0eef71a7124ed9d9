"""Standard output and error, written in order by one thread: a slow reader never holds up a run."""

import os
import sys
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from io import TextIOBase, TextIOWrapper
from typing import Self, TextIO


class Stream(TextIOBase):
    """`file` is None if the process was started with it closed."""

    def __init__(
        self, file: TextIO | None, writer: ThreadPoolExecutor, on_broken: Callable[[], None]
    ) -> None:
        self.failed = False
        """Whether output was lost that its reader still wanted."""
        self._file = file
        self._writer = writer
        self._on_broken = on_broken
        self._terminal = file is not None and file.isatty()
        if isinstance(file, TextIOWrapper):
            encoding = None if self._terminal else "utf-8"  # The locale is the terminal's.
            file.reconfigure(encoding=encoding, errors="backslashreplace")

    def isatty(self) -> bool:
        return self._terminal

    def write(self, text: str) -> int:
        if self._file:
            self._writer.submit(self._write_now, self._file, text)
        return len(text)

    def _write_now(self, file: TextIO, text: str) -> None:
        try:
            print(text, end="", file=file, flush=True)
        except OSError as error:
            # The rest goes nowhere, and so does what Python flushes as it exits.
            os.dup2(os.open(os.devnull, os.O_WRONLY), file.fileno())
            self._on_broken()
            if not isinstance(error, BrokenPipeError):
                self.failed = True
                with suppress(OSError):
                    print(f"runably: Cannot write the output: {error.strerror}.", file=sys.stderr)


class Streams:
    """Leaving the block waits until everything is written."""

    def __init__(self, on_broken: Callable[[], None]) -> None:
        self._writer = ThreadPoolExecutor(1, "runably-output")
        self.out = Stream(sys.stdout, self._writer, on_broken)
        self.err = Stream(sys.stderr, self._writer, on_broken)

    def written(self) -> Future[None]:
        """Done once everything so far is written."""
        return self._writer.submit(lambda: None)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._writer.shutdown()
