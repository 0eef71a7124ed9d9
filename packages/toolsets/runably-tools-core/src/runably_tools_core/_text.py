"""What a text file is, to every tool: UTF-8, with lines that end in LF or CRLF."""

import errno
import os
import stat
from codecs import BOM_UTF8, BOM_UTF16_BE, BOM_UTF16_LE, BOM_UTF32_BE
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from pathlib import Path

from runably_disk import is_live_database
from runably_models import InvalidInputError
from runably_tools_core._target import Target

CHUNK_BYTES = 64 * 1024
_SNIFF_BYTES = 8000  # As far as Git looks to tell a binary from text.
_READ_FLAGS = os.O_RDONLY | sum(
    getattr(os, flag, 0) for flag in ("O_BINARY", "O_NOFOLLOW", "O_NONBLOCK")
)


class LiveDatabaseError(OSError):
    def __init__(self) -> None:
        super().__init__(
            errno.EBUSY,
            "It belongs to a SQLite database in use, which could lose writes if it were opened as "
            "a file. Use a SQLite client",
        )


def refuse_live_database(path: str | Path) -> None:
    if is_live_database(str(path)):
        raise LiveDatabaseError


def open_for_reading(path: str | Path) -> int:
    """The one way in which these tools open a file that is there.

    Should a link or a pipe have taken the file's place, it is not followed or waited on.
    """
    refuse_live_database(path)
    return os.open(path, _READ_FLAGS)


def require_file(status: os.stat_result, name: str) -> None:
    if stat.S_ISDIR(status.st_mode):
        raise InvalidInputError(f"{name} is a folder, not a file. Use list to see what is in it.")
    if not stat.S_ISREG(status.st_mode):
        raise InvalidInputError(f"{name} is a pipe, socket or device. Name a regular file.")


@contextmanager
def open_file(target: Target) -> Generator[int]:
    # Checked before it is opened, since opening a pipe or a device has effects of its own.
    require_file(target.path.stat(), target.name)
    descriptor = open_for_reading(target.path)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def is_wide(head: bytes) -> bool:
    """Whether a file starts with the mark of UTF-16 or UTF-32."""
    return head.startswith((BOM_UTF16_LE, BOM_UTF16_BE, BOM_UTF32_BE))


def is_binary(head: bytes) -> bool:
    return head.find(b"\0", 0, _SNIFF_BYTES) >= 0


def has_only_cr(head: bytes) -> bool:
    """Whether a file has classic Mac line ends. As to Git, it is then one line."""
    return b"\n" not in head and b"\r" in head


def require_text(head: bytes, name: str) -> None:
    if is_wide(head):
        raise InvalidInputError(f"{name} is encoded as UTF-16 or UTF-32. Convert it to UTF-8.")
    if is_binary(head):
        raise InvalidInputError(
            f"{name} is a binary file, or text in an encoding such as UTF-16: it has NUL bytes. "
            "Use a program that knows its format."
        )


def to_bytes(text: str, argument: str) -> bytes:
    try:
        return text.encode()
    except UnicodeEncodeError as error:
        raise InvalidInputError(
            f"{argument} has half of a surrogate pair at character {error.start + 1}, "
            "which UTF-8 cannot hold. Send the whole character."
        ) from error


def to_text(data: bytes) -> str:
    return data.decode(errors="replace")


def is_utf8(data: bytes) -> bool:
    try:
        data.decode()
    except UnicodeDecodeError:
        return False
    return True


def read_on(descriptor: int, head: bytes, size: int) -> bytes:
    """`head` and what follows it: `size` bytes in all, or fewer if that is the whole file."""
    while more := os.read(descriptor, min(size - len(head), max(CHUNK_BYTES, 4 * len(head)))):
        head += more
    return head


def line_blocks(
    descriptor: int, head: bytes, longest: int, checkpoint: Callable[[], None]
) -> Iterator[tuple[bytes, bool]]:
    """A file as blocks of whole lines, each with whether it is cut. `head` is its start.

    Every line ends in LF, and the BOM is gone. A line of over `longest` bytes, which must be no
    less than a chunk or `head`, is cut: its block is its first `longest + 1` bytes, with no LF.
    """
    buffer = head.removeprefix(BOM_UTF8)
    while True:
        checkpoint()
        if len(buffer) > longest and buffer.find(b"\n", 0, longest + 1) < 0:
            yield buffer[: longest + 1], True
            while buffer and b"\n" not in buffer:
                checkpoint()
                buffer = os.read(descriptor, CHUNK_BYTES)
            buffer = buffer.partition(b"\n")[2]
        whole = buffer.rfind(b"\n") + 1
        if whole:
            lines = buffer[:whole]
            yield (lines.replace(b"\r\n", b"\n") if b"\r" in lines else lines), False
        rest = buffer[whole:]
        # Reads grow with an unfinished line, so that a long one is not copied over and over.
        more = os.read(descriptor, max(CHUNK_BYTES, len(rest)))
        if not more:
            if rest:
                yield rest + b"\n", False
            return
        buffer = rest + more
