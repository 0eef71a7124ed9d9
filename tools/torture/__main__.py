"""Attack the runtime with real processes on SQLite.

Run it from the repository's root: uv run tools/torture kill, or race, or sleep
"""

import argparse
import os
import shutil
import sys
import tempfile
import time
from pathlib import Path

import kills
import race
import sleepers
from children import BreachError, warm_up
from desk import Desk
from errands import Errands
from payments import Payments
from scripts import Scripts
from trees import Flow, Tree

from runably_sdk import VerificationError

_SCENARIOS = {
    "desk": Desk,
    "errands": Errands,
    "payments": Payments,
    "script": Scripts,
    "tree": Tree,
    "workflow": Flow,
}


def _count(text: str) -> int:
    if (count := int(text)) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return count


def main() -> None:
    parser = argparse.ArgumentParser(prog="tools/torture", description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    killing = commands.add_parser("kill", help=kills.__doc__)
    killing.add_argument("--kills", type=_count, default=1000)
    killing.add_argument("--scenario", choices=_SCENARIOS, default="errands")
    racing = commands.add_parser("race", help=race.__doc__)
    racing.add_argument("--rounds", type=_count, default=100)
    racing.add_argument("--processes", type=_count, default=8)
    sleeping = commands.add_parser("sleep", help=sleepers.__doc__)
    sleeping.add_argument("--conversations", type=_count, default=10_000)
    for command in killing, racing, sleeping:
        command.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()

    began, folder = time.monotonic(), Path(tempfile.mkdtemp(prefix="runably-torture-"))
    os.environ["RUNABLY_HOME"] = str(folder / "home")  # The user's own rules stay out of it.
    warm_up()
    try:
        if options.command == "kill":
            report = kills.run(_SCENARIOS[options.scenario], folder, options.kills, options.seed)
        elif options.command == "sleep":
            report = sleepers.run(folder, options.conversations, options.seed)
        else:
            report = race.run(folder, options.rounds, options.processes, options.seed)
    except (BreachError, VerificationError) as breach:
        sys.exit(f"FAILED: {breach}\nIt happened in the last of the stores in {folder}.")
    shutil.rmtree(folder)
    print(f"{report}\n\nSeed {options.seed}, {time.monotonic() - began:.0f} s.")


main()
