"""Unified diffs, bounded in time and size whatever the files hold."""

from bisect import bisect
from collections.abc import Callable, Iterator
from io import BytesIO

from msgspec import Struct, structs

from runably_models import Preview, ToolData
from runably_tools_core._matching import Replacement, replacements
from runably_tools_core._text import to_text
from runably_tools_core._wording import with_notes

_CONTEXT = 3
_MAX_BYTES = 100_000
_MAX_LINES = 100_000


class Diff(Struct, frozen=True):
    path: str
    diff: str
    added: int
    removed: int
    note: str | None = None
    """How this falls short of the whole change to the file, if it does."""

    def noting(self, note: str) -> "Diff":
        return structs.replace(self, note=f"{note} {self.note}" if self.note else note)

    def data(self, **versions: str) -> ToolData:
        return ToolData("diff", structs.asdict(self) | versions)

    def preview(self, basis: str) -> Preview:
        body = [self.diff.removesuffix("\n")] if self.diff else []
        text = with_notes(body, [self.note] if self.note else [])
        return Preview(text or "No lines change.", self.data(), basis)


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
    changes = list(replacements(old_lines, new_lines, first=len(lead)))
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
    changes: list[Replacement], old: list[bytes], new: list[bytes], skipped: int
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


def _hunks(changes: list[Replacement]) -> list[list[Replacement]]:
    hunks = [changes[:1]]
    for change in changes[1:]:
        if change.old.start - hunks[-1][-1].old.stop > 2 * _CONTEXT:
            hunks.append([])
        hunks[-1].append(change)
    return hunks


def _span(start: int, stop: int) -> bytes:
    """An empty span is named by the line before it."""
    return b"%d,%d" % (min(start + 1, stop), stop - start)
