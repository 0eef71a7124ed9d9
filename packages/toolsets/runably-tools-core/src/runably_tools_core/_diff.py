"""Unified diffs, bounded in time and size whatever the files hold."""

from bisect import bisect
from collections.abc import Callable, Iterator
from difflib import Match, SequenceMatcher
from io import BytesIO
from itertools import accumulate

from msgspec import Struct, structs

from runably_models import Preview, ToolData
from runably_tools_core._text import to_text
from runably_tools_core._wording import with_notes

_CONTEXT = 3
_MAX_BYTES = 100_000
_MAX_LINES = 100_000
_MAX_STEPS = 3_000_000


class Diff(Struct, frozen=True):
    path: str
    diff: str
    added: int
    removed: int
    note: str | None = None
    """How this falls short of the whole change to the file, if it does."""

    def noting(self, note: str) -> "Diff":
        return structs.replace(self, note=f"{note} {self.note}" if self.note else note)

    def data(self) -> ToolData:
        return ToolData("diff", structs.asdict(self))

    def preview(self, basis: str) -> Preview:
        body = [self.diff.removesuffix("\n")] if self.diff else []
        text = with_notes(body, [self.note] if self.note else [])
        return Preview(text or "No lines change.", self.data(), basis)


class _Replacement(Struct, frozen=True):
    """Lines of the old text, by index, and the lines of the new text that take their place."""

    old: range
    new: range


class _BoundedMatcher(SequenceMatcher[bytes]):
    """Its base class can take cubic time. Once its steps run out, this one finds no more in common.

    What is left then shows as removed and added again: a longer diff, and still a true one.
    """

    b2j: dict[bytes, list[int]]

    def __init__(self, old: list[bytes], new: list[bytes]) -> None:
        super().__init__(None, old, new)
        self._steps_before = [0, *accumulate(1 + len(self.b2j.get(line, ())) for line in old)]
        self._steps_left = _MAX_STEPS

    def find_longest_match(
        self, alo: int = 0, ahi: int | None = None, blo: int = 0, bhi: int | None = None
    ) -> Match:
        steps = self._steps_before[ahi or 0] - self._steps_before[alo]
        if steps > self._steps_left:
            return Match(alo, blo, 0)
        self._steps_left -= steps
        return super().find_longest_match(alo, ahi, blo, bhi)


def unified_diff(path: str, old: bytes, new: bytes) -> Diff:
    if old == new:
        return Diff(path, "", 0, 0)
    start, tail = _shared_ends(old, new)
    old_middle, new_middle = old[start : len(old) - tail], new[start : len(new) - tail]
    removed, added = count_lines(old_middle), count_lines(new_middle)
    if max(removed, added) > _MAX_LINES:
        note = f"The change spans more than {_MAX_LINES:,} lines, too many to show."
        return Diff(path, "", added, removed, note)

    lead, trail = _lines_before(old, start), _lines_after(old, len(old) - tail)
    old_lines, new_lines = list(BytesIO(old_middle)), list(BytesIO(new_middle))
    shift = len(lead)
    changes = [
        _Replacement(range(i1 + shift, i2 + shift), range(j1 + shift, j2 + shift))
        for tag, i1, i2, j1, j2 in _BoundedMatcher(old_lines, new_lines).get_opcodes()
        if tag != "equal"
    ]
    skipped = old.count(b"\n", 0, start) - len(lead)
    text = bytearray(f"--- a/{path.lstrip('/')}\n+++ b/{path.lstrip('/')}\n".encode())
    note = None
    for row in _rows(changes, lead + old_lines + trail, lead + new_lines + trail, skipped):
        text += row if row.endswith(b"\n") else row + b"\n\\ No newline at end of file\n"
        if len(text) > _MAX_BYTES:
            note = f"The diff is cut at {_MAX_BYTES:,} bytes."
            break
    added, removed = sum(len(c.new) for c in changes), sum(len(c.old) for c in changes)
    return Diff(path, to_text(bytes(text[:_MAX_BYTES])), added, removed, note)


def count_lines(data: bytes) -> int:
    return data.count(b"\n") + (data[-1:] not in (b"", b"\n"))


def _shared_ends(old: bytes, new: bytes) -> tuple[int, int]:
    """How many bytes of whole lines the two share at the start, and how many more at the end."""
    view, most = memoryview(old), min(len(old), len(new))
    start = _longest(most, lambda size: new.startswith(view[:size]))
    start = old.rfind(b"\n", 0, start) + 1
    tail = _longest(most - start, lambda size: new.endswith(view[len(old) - size :]))
    old_end, new_end = len(old) - tail, len(new) - tail
    if _starts_line(old, old_end) and _starts_line(new, new_end):
        return start, tail
    line_end = old.find(b"\n", old_end)
    return start, 0 if line_end < 0 else len(old) - line_end - 1


def _starts_line(data: bytes, position: int) -> bool:
    return position == 0 or data.endswith(b"\n", 0, position)


def _longest(most: int, shared: Callable[[int], bool]) -> int:
    return bisect(range(1, most + 1), False, key=lambda size: not shared(size))


def _lines_before(data: bytes, end: int) -> list[bytes]:
    lines = data[:end].rsplit(b"\n", _CONTEXT + 1)[:-1]
    return [line + b"\n" for line in lines[-_CONTEXT:]]


def _lines_after(data: bytes, start: int) -> list[bytes]:
    stream = BytesIO(data)
    stream.seek(start)
    return [line for _ in range(_CONTEXT) if (line := stream.readline())]


def _rows(
    changes: list[_Replacement], old: list[bytes], new: list[bytes], skipped: int
) -> Iterator[bytes]:
    for hunk in _hunks(changes):
        first, last = hunk[0], hunk[-1]
        before = min(_CONTEXT, first.old.start)
        after = min(_CONTEXT, len(old) - last.old.stop)
        yield b"@@ -%s +%s @@\n" % (
            _span(skipped + first.old.start - before, skipped + last.old.stop + after),
            _span(skipped + first.new.start - before, skipped + last.new.stop + after),
        )
        position = first.old.start - before
        for change in hunk:
            yield from (b" " + line for line in old[position : change.old.start])
            yield from (b"-" + old[index] for index in change.old)
            yield from (b"+" + new[index] for index in change.new)
            position = change.old.stop
        yield from (b" " + line for line in old[position : position + after])


def _hunks(changes: list[_Replacement]) -> list[list[_Replacement]]:
    hunks = [changes[:1]]
    for change in changes[1:]:
        if change.old.start - hunks[-1][-1].old.stop > 2 * _CONTEXT:
            hunks.append([])
        hunks[-1].append(change)
    return hunks


def _span(start: int, stop: int) -> bytes:
    """An empty span is named by the line before it."""
    return b"%d,%d" % (min(start + 1, stop), stop - start)
