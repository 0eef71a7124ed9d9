"""Runs the benchmarks that are asked for, and prints a table for each."""

import os
import resource
import sys
import tempfile
import time
from collections.abc import Sequence

from verdicts import verdict_table

from beyond import dialects, growth, replay, residue, scripts, search, sidebar
from beyond.rig import Options, WrongWorkError

BENCHMARKS = {
    "dialects": dialects.run,
    "growth": growth.run,
    "paused": residue.paused,
    "runs": residue.runs,
    "script": scripts.run,
    "search": search.run,
    "sidebar": sidebar.run,
    "replay": replay.run,
}


def run(names: Sequence[str], options: Options) -> None:
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    with tempfile.TemporaryDirectory() as home:
        # The user's own rules, catalog and proxy stay out of it.
        os.environ.update(RUNABLY_HOME=home, RUNABLY_OFFLINE="1", no_proxy="127.0.0.1")
        for name in names:
            start = time.monotonic()
            try:
                table = verdict_table(BENCHMARKS[name](options))
            except WrongWorkError as error:
                sys.exit(f"{name}: {error}")
            print(f"### `{name}`\n\n{table}\n", flush=True)
            print(f"{name} took {time.monotonic() - start:.0f} s", file=sys.stderr)
