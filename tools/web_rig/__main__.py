"""Kill or measure the HTTP host's workers. For Linux.

Run it from the repository's root: uv run tools/web_rig kills, or uv run tools/web_rig streams
"""

import argparse
import asyncio
import sys
import tempfile
from pathlib import Path
from random import Random

sys.path.append(str(Path(__file__).parent.parent))  # For `local_postgres`, and this package.

from local_postgres import LocalPostgres
from web_rig import kills, streams
from web_rig.browser import VARIABLE, find_clients


def main() -> None:
    parser = argparse.ArgumentParser(prog="tools/web_rig", description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    killing = commands.add_parser("kills", help=kills.__doc__)
    killing.add_argument("--kills", type=int, default=200)
    killing.add_argument("--seed", type=int, default=0)
    measuring = commands.add_parser("streams", help=streams.__doc__)
    measuring.add_argument("--streams", type=int, nargs="+", default=[1000, 10_000])
    measuring.add_argument("--pause", type=float, default=5, help="seconds between two deltas")
    measuring.add_argument("--seconds", type=float, default=15, help="of measurement")
    options = parser.parse_args()
    if options.command == "streams":
        print("| Open streams | Deltas a second | CPU | CPU a delta | Memory | Memory a stream |")
        for count in options.streams:
            print(asyncio.run(streams.measure(count, options.pause, options.seconds)), flush=True)
        return
    if not (clients := find_clients()):
        sys.exit(f"Set {VARIABLE} to the folder that .ci/web-tools.sh fills.")
    with LocalPostgres() as postgres, tempfile.TemporaryDirectory() as folder:
        rig = kills.Rig(postgres.create_database(), Path(folder, "ledger"), Random(options.seed))
        print(asyncio.run(rig.run(clients, options.kills)))


if __name__ == "__main__":
    main()
