"""Runably's targets. Most are ratios over the floor of the same run."""

from collections.abc import Iterator

from verdicts import Verdict, number

from compare.results import FLOOR, SUBJECT, Results
from compare.workloads import CPU, EAGER_WALL, EXPECTED, FANOUT_MEMORY, KEPT, STORE_SIZE

_TIMES_THE_FLOOR = {
    CPU["cold"]: 1.25,
    CPU["stream"]: 1.25,
    CPU["paced"]: 1.2,
    CPU["loop50"]: 2,
    CPU["loop500"]: 2,
    CPU["bigargs"]: 1.4,
    CPU["fanout"]: 2,
    FANOUT_MEMORY: 1.3,
    CPU["durable"]: 2.5,
}
_CHAT_MS = {CPU["chat10"]: 2.5, CPU["chat1000"]: 8}
_FLOOR_TURN_MS = 0.29  # In `loop50`, on the machine for which `_CHAT_MS` holds unscaled.
_ALL_RESULTS = EXPECTED["crash"].tool_calls


def verdicts(results: Results) -> Iterator[Verdict]:
    for figure, most in _TIMES_THE_FLOOR.items():
        if ratio := results.times_the_floor(figure):
            text = f"{ratio:.2f} times the floor"
            yield Verdict(figure.title, text, f"at most {most}", ratio <= most)
    if floor_turn := results.median(FLOOR, CPU["loop50"]):
        for figure, unscaled in _CHAT_MS.items():
            if ours := results.median(SUBJECT, figure):
                most = unscaled * floor_turn / _FLOOR_TURN_MS
                yield Verdict(figure.title, number(ours), f"at most {number(most)}", ours <= most)
    if (size := results.median(SUBJECT, STORE_SIZE)) is not None:
        yield Verdict(STORE_SIZE.title, number(size), "under 1", size < 1)
    if (kept := results.median(SUBJECT, KEPT)) is not None:
        yield Verdict(KEPT.title, number(kept), str(_ALL_RESULTS), kept == _ALL_RESULTS)
    if (wall := results.median(SUBJECT, EAGER_WALL)) is not None:
        yield Verdict(EAGER_WALL.title, number(wall), "under 1.1", wall < 1.1)
