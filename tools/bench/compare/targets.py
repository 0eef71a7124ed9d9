"""Runably's targets, each judged against the best peer of the same run."""

from collections.abc import Iterator
from dataclasses import dataclass

from verdicts import Verdict, number

from compare.results import Results
from compare.workloads import CPU, EAGER_WALL, EXPECTED, KEPT, PEAK_MEMORY, STORE_SIZE

_TIMES_LESS_CPU = {
    "stream": 15,
    "paced": 2,
    "loop50": 8,
    "loop500": 15,
    "bigargs": 15,
    "fanout": 5,
    "durable": 10,
    "cold": 3.5,
}
_ALL_RESULTS = EXPECTED["crash"].tool_calls


@dataclass(frozen=True)
class Lead:
    """Runably's CPU against one peer's."""

    workload: str
    ours: float
    peer: str
    theirs: float
    target: float | None
    """None beside a peer that loses results in a crash, and so does less work."""

    @property
    def ratio(self) -> float:
        return self.theirs / self.ours


def cpu_leads(results: Results) -> Iterator[Lead]:
    """`durable` is judged against the fastest peer that was not seen to lose results in `crash`.

    If one that lost some is faster still, it follows, with no target.
    """
    lossy = {name for name, kept in results.peers(KEPT).items() if kept < _ALL_RESULTS}
    for workload, target in _TIMES_LESS_CPU.items():
        ours, peers = results.ours(CPU[workload]), results.peers(CPU[workload])
        if ours is None or not peers:
            continue
        fastest = next(iter(peers))
        if rivals := [name for name in peers if workload != "durable" or name not in lossy]:
            yield Lead(workload, ours, rivals[0], peers[rivals[0]], target)
        if fastest not in rivals:
            yield Lead(workload, ours, fastest, peers[fastest], None)


def other_verdicts(results: Results) -> Iterator[Verdict]:
    for figure in PEAK_MEMORY:
        if (ours := results.ours(figure)) is not None and (peers := results.peers(figure)):
            peer, theirs = next(iter(peers.items()))
            yield Verdict(
                f"`{figure.workload}`, peak memory",
                f"{ours / theirs:.3f} of {peer}'s ({number(ours)} and {number(theirs)} MB)",
                "at most 2/3",
                ours / theirs <= 2 / 3,
            )
    if (size := results.ours(STORE_SIZE)) is not None:
        yield Verdict("`durable`, size of the store", f"{size:.2f} MB", "under 1 MB", size < 1)
    if (kept := results.ours(KEPT)) is not None:
        yield Verdict("`crash`, results kept", f"{kept:g}", f"{_ALL_RESULTS}", kept == _ALL_RESULTS)
    if (wall := results.ours(EAGER_WALL)) is not None:
        text = f"{wall:.2f} s"
        if peers := results.peers(EAGER_WALL):
            text += f" (fastest peer: {min(peers.values()):.2f} s)"
        yield Verdict("`eager`, wall time", text, "at most 1.1 s", wall <= 1.1)
