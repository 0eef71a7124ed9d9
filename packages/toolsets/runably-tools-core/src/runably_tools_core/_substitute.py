"""Exact replacement in a file's bytes, of text as `read` shows it."""

from io import BytesIO
from unicodedata import normalize

from runably_models import InvalidInputError
from runably_tools_core._near_miss import lines_of, nearest
from runably_tools_core._text import has_only_cr, is_utf8, to_text

_MAX_PLACES = 100_000


class Substitution:
    """The places where `old` stands in `data`, and what `data` is with `new` there instead.

    An LF in `old` matches either line end. If `old` has a CR, the caller is spelling line ends
    out, and both texts are taken byte for byte.
    """

    def __init__(self, data: bytes, old: bytes, new: bytes) -> None:
        self._data, self._old, self._new = data, old, new
        self._verbatim = b"\r" in old or b"\r\n" not in data
        self._shown = data if self._verbatim else data.replace(b"\r\n", b"\n")
        self.places = self._shown.count(old)

    def check(self, name: str, *, everywhere: bool, may_show: bool) -> None:
        """Refuse a substitution that is absent, ambiguous, or would mix two encodings."""
        shown, old = self._shown, self._old
        if not self.places:
            near = nearest(old, shown) if may_show else ""
            raise InvalidInputError(
                f"old_string was not found in {name}. {self._why_absent()}{near}"
            )
        if not everywhere and shown.find(old, shown.find(old) + 1) >= 0:
            # `places` leaves out those that overlap, which are just as ambiguous.
            found = f"{self.places:,} times" if self.places > 1 else "in places that overlap"
            raise InvalidInputError(
                f"old_string was found {found} in {name}. Add the lines around it to pick one "
                f"place, or set replace_all to change them all.{lines_of(old, shown) * may_show}"
            )
        if self.places > _MAX_PLACES:
            raise InvalidInputError(
                f"old_string was found {self.places:,} times in {name}, and one edit changes at "
                f"most {_MAX_PLACES:,} places. Use a longer old_string."
            )
        brought_in = "".join(set(to_text(self._new)) - set(to_text(old)))
        if not brought_in.isascii() and not is_utf8(shown):
            raise InvalidInputError(
                f"The encoding of {name} is not UTF-8, so text beyond ASCII would be garbled in "
                "it. Keep new_string to ASCII, or convert the file to UTF-8 first."
            )

    def _why_absent(self) -> str:
        shown, old = self._shown, self._old
        if not old.isascii() and not is_utf8(shown):
            return "The file's encoding is not UTF-8, so match only its ASCII text."
        if b"\n" in old and has_only_cr(shown):
            return "The file's lines end in a bare CR, so use CR in place of each newline."
        if old.endswith(b"\n") and shown.endswith(old[:-1]):
            return "The file has no final newline, so leave that off old_string."
        if normalize("NFD", to_text(old)).encode() in shown:
            return "The file has its accents as separate characters (NFD). Match the text nearby."
        if _without_blanks(old) in _without_blanks(shown):
            return (
                "The file differs from it in white space: look for tabs, trailing or no-break "
                "spaces, and blank lines."
            )
        return "Copy the file's text exactly, without the line numbers."

    def result(self) -> bytes:
        if self._verbatim:
            return self._data.replace(self._old, self._new)
        data, shown = self._data, self._shown
        # Lines that only give context stay as they are, each with its own ending.
        lead, length, new = _changed_part(self._old, self._new)
        new_with_crlf = new.replace(b"\r\n", b"\n").replace(b"\n", b"\r\n")
        pieces: list[bytes] = []
        copied = copied_shown = next_search = 0
        line_end, crlf = -1, False
        for _ in range(self.places):
            found = shown.find(self._old, next_search)
            start = _advance(data, copied, found + lead - copied_shown)
            if line_end < start:
                line_end, crlf = _line_end(data, start)
            pieces += data[copied:start], new_with_crlf if crlf else new
            copied, copied_shown = _advance(data, start, length), found + lead + length
            next_search = found + len(self._old)
        return b"".join([*pieces, data[copied:]])


def _without_blanks(data: bytes) -> bytes:
    return data.replace("\N{NO-BREAK SPACE}".encode(), b"").translate(None, b" \t\r\n")


def _changed_part(old: bytes, new: bytes) -> tuple[int, int, bytes]:
    """Less the lines that both begin and end with: where `old` starts, its length, and `new`."""
    old_lines, new_lines = list(BytesIO(old)), list(BytesIO(new))
    most = min(len(old_lines), len(new_lines))
    lead = next((i for i in range(most) if old_lines[i] != new_lines[i]), most)
    most -= lead
    trail = next((i for i in range(most) if old_lines[~i] != new_lines[~i]), most)
    return (
        sum(map(len, old_lines[:lead])),
        sum(map(len, old_lines[lead : len(old_lines) - trail])),
        b"".join(new_lines[lead : len(new_lines) - trail]),
    )


def _line_end(data: bytes, position: int) -> tuple[int, bool]:
    """Where this line ends, and whether in CRLF. An unended last line follows the one before."""
    end = data.find(b"\n", position)
    if end < 0:
        return len(data), data.endswith(b"\r", 0, data.rfind(b"\n"))
    return end, data.endswith(b"\r", 0, end)


def _advance(data: bytes, position: int, length: int) -> int:
    """Move on by `length` bytes, counting each CRLF as one."""
    while length:
        position, length = position + length, data.count(b"\r\n", position, position + length + 1)
    return position
