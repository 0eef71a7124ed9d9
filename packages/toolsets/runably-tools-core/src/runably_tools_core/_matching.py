"""Which lines of two texts differ: Myers' shortest edit script, within a bound on the work."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from msgspec import Struct

_MAX_EDITS_AT_ONCE = 1000
_MAX_STEPS = 2_000_000


class Replacement(Struct, frozen=True):
    """Lines of the old text, by index, and the lines of the new text that take their place."""

    old: range
    new: range


def replacements(
    old: Sequence[bytes], new: Sequence[bytes], first: int = 0
) -> Iterator[Replacement]:
    """Indexes count from `first`. Once the steps run out, all that is left counts as replaced."""
    # A line that only one side has cannot match. Without those, a rename costs no search at all.
    shared = set(old).intersection(new)
    olds, news = (
        [i for i, line in enumerate(side, first) if line in shared] for side in (old, new)
    )
    pairs = _common([old[i - first] for i in olds], [new[j - first] for j in news])
    next_old = next_new = first
    for i, j in [*((olds[x], news[y]) for x, y in pairs), (first + len(old), first + len(new))]:
        if (i, j) != (next_old, next_new):
            yield Replacement(range(next_old, i), range(next_new, j))
        next_old, next_new = i + 1, j + 1


def _common(old: list[bytes], new: list[bytes]) -> Iterator[tuple[int, int]]:
    """The indexes of matched lines. A long script is found a stretch at a time."""
    x = y = steps = 0
    while x < len(old) and y < len(new) and steps < _MAX_STEPS:
        path, used = _furthest_path(old, new, x, y, _MAX_STEPS - steps)
        x, y, steps = path.x, path.y, steps + used
        runs: list[_Path] = []
        while path:
            runs.append(path)
            path = path.before
        for run in reversed(runs):
            yield from ((run.x - back, run.y - back) for back in range(run.matched, 0, -1))


class _Path(Struct, frozen=True, gc=False):
    """One more edit, and the `matched` lines after it, which end before `x` and `y`."""

    before: "_Path | None"
    x: int
    y: int
    matched: int


def _furthest_path(
    old: list[bytes], new: list[bytes], x: int, y: int, budget: int
) -> tuple[_Path, int]:
    def follow(before: _Path | None, x: int, y: int) -> _Path:
        start = x
        while x < len(old) and y < len(new) and old[x] == new[y]:
            x, y = x + 1, y + 1
        return _Path(before, x, y, x - start)

    paths = [follow(None, x, y)]  # One for each diagonal that so many edits can reach.
    steps = 0
    while True:
        steps += len(paths) + sum(path.matched for path in paths)
        best = max(paths, key=lambda path: min(path.x, len(old)) + min(path.y, len(new)))
        ended = best.x >= len(old) and best.y >= len(new)
        if ended or len(paths) > _MAX_EDITS_AT_ONCE or steps > budget:
            return best, steps
        first, last = paths[0], paths[-1]
        paths = [
            follow(first, first.x, first.y + 1),
            *(
                follow(low, low.x + 1, low.y) if low.x >= up.x else follow(up, up.x, up.y + 1)
                for low, up in pairwise(paths)
            ),
            follow(last, last.x + 1, last.y),
        ]
