"""Runs the benchmarks that are asked for, in turn."""

import sys
import time
from collections.abc import Iterator, Sequence

from verdicts import Verdict

from beyond import dialects, flat, growth, replay, residue, scripts, search, sidebar
from beyond.rig import Options, WrongWorkError, own_home

BENCHMARKS = {
    "dialects": dialects.run,
    "growth": growth.run,
    "flat": flat.run,
    "paused": residue.paused,
    "runs": residue.runs,
    "script": scripts.run,
    "search": search.run,
    "sidebar": sidebar.run,
    "replay": replay.run,
}


def run(names: Sequence[str], options: Options) -> Iterator[tuple[str, list[Verdict]]]:
    with own_home():
        for name in names:
            start = time.monotonic()
            try:
                yield name, list(BENCHMARKS[name](options))
            except WrongWorkError as error:
                sys.exit(f"{name}: {error}")
            print(f"{name} took {time.monotonic() - start:.0f} s", file=sys.stderr)
