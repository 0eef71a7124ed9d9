"""Server-sent event framing. Where the chunks are cut never changes what comes out."""

import re
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, repeat

from runably_llm_http._errors import ProviderError
from runably_models import ErrorKind

MAX_EVENT_BYTES = 16 * 1024 * 1024
_BETWEEN = b"\n\ndata: "
_ONE_EVENT = re.compile(rb"(?:event: ([\w.-]+)\n)?data: ([^\r\n]+)\n\n")
_BOM = b"\xef\xbb\xbf"


class SseParser:
    """Gives each event as its name and its data. An event with no data is left out."""

    def __init__(self, limit: int = MAX_EVENT_BYTES) -> None:
        self.stray = bytearray()
        """The lines since the last event that belong to none, such as an error sent unframed."""
        self.join: Callable[[list[bytes]], list[bytes]] | None = None
        """Makes the data of a run of events into fewer, so that there is less to decode."""
        self._limit = limit
        self._size = 0  # Of the data and stray lines since the last event.
        self._name = b""
        self._data: list[bytes] = []
        self._open_line = bytearray()
        self._after_cr = False

    def feed(self, chunk: bytes) -> Iterable[tuple[bytes, bytes]]:
        """Most chunks are one whole event, or a run of `data` lines. Those take no loop."""
        at_rest = not (self._size or self._name or self._data or self._open_line)
        if at_rest and len(chunk) <= self._limit and (whole := _ONE_EVENT.fullmatch(chunk)):
            self._after_cr = False
            return ((whole[1] or b"", whole[2]),)
        first, last = chunk.find(_BETWEEN), chunk.rfind(b"\n\n")
        if 0 <= first < last and len(chunk) <= self._limit and b"\r" not in chunk:
            run = chunk[first + len(_BETWEEN) : last].split(_BETWEEN)
            if all(run) and chunk.count(b"\n", first, last) == 2 * len(run):
                head, tail = self._by_line(chunk[: first + 2]), self._after_run(chunk[last + 2 :])
                return chain(head, zip(repeat(b""), self.join(run) if self.join else run), tail)
        return self._by_line(chunk)

    def _after_run(self, rest: bytes) -> Iterator[tuple[bytes, bytes]]:
        self.stray.clear()
        self._size = 0
        yield from self._by_line(rest)

    def _by_line(self, chunk: bytes) -> Iterator[tuple[bytes, bytes]]:
        for line in self._whole_lines(chunk):
            if (size := self._size + len(line)) > self._limit:
                raise self._too_large()
            if line[:6] == b"data: ":  # Nearly every line that is not blank.
                self._data.append(line[6:])
                self._size = size
            elif line:
                self._read_field(line)
            else:
                name, self._name = self._name, b""
                if self._data:
                    data = b"\n".join(self._data)
                    self._data.clear()
                    self.stray.clear()
                    self._size = 0
                    if data:
                        yield name, data
        if self._size + len(self._open_line) > self._limit:
            raise self._too_large()

    def close(self) -> Iterable[tuple[bytes, bytes]]:
        """The last event, if the stream ended without the blank line that should follow it."""
        return self.feed(b"\r\r")

    def _whole_lines(self, chunk: bytes) -> list[bytes]:
        if not chunk:
            return []
        if self._after_cr:
            chunk = chunk.removeprefix(b"\n")
        self._after_cr = chunk.endswith(b"\r")
        lines = chunk.splitlines()  # Unlike text, bytes split at CR, LF and CRLF alone.
        rest = lines.pop() if lines and not chunk.endswith((b"\n", b"\r")) else b""
        if lines and self._open_line:
            lines[0] = b"".join((self._open_line, lines[0]))
            self._open_line.clear()
        self._open_line += rest
        return lines

    def _read_field(self, line: bytes) -> None:
        field, _, value = line.partition(b":")
        match field.removeprefix(_BOM):
            case b"data":
                self._data.append(value.removeprefix(b" "))
                self._size += len(line)
            case b"event":
                self._name = value.strip()
            case b"error":  # Older llama.cpp servers make up this field.
                self._name, self._data = b"error", [value]
            case b"" | b"id" | b"retry":
                pass
            case _:
                self.stray += line + b"\n"
                self._size += len(line)

    def _too_large(self) -> ProviderError:
        message = f"It sent an event of more than {self._limit:,} bytes, which was refused."
        return ProviderError(ErrorKind.INVALID_RESPONSE, message)
