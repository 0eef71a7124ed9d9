"""Start PostgreSQL, Temporal and worker processes, and attack or measure them. For Linux.

Run it from the repository's root: uv run tools/fleet chaos, or uv run tools/fleet measure
"""

import argparse
import asyncio
import logging
import shutil
import sys
import tempfile
import time
from pathlib import Path
from random import Random

sys.path.append(str(Path(__file__).parent.parent))  # For `local_postgres`.

import chaos
import measure
from application import Settings
from cluster import BreachError, Cluster
from local_postgres import LocalPostgres
from local_temporal import LocalTemporal, local_temporal


def _count(text: str) -> int:
    if (count := int(text)) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return count


async def _run(
    options: argparse.Namespace,
    settings: Settings,
    postgres: LocalPostgres,
    temporal: LocalTemporal,
) -> str:
    async with Cluster(settings) as cluster:
        try:
            async with asyncio.timeout(options.timeout):
                if options.command == "measure":
                    return await measure.run(cluster, temporal.pid, options.turns)
                random = Random(options.seed)
                return await chaos.run(
                    cluster, postgres, options.conversations, options.kills, random
                )
        except TimeoutError:
            raise BreachError(f"It had not finished after {options.timeout} s.") from None


def main() -> None:
    parser = argparse.ArgumentParser(prog="tools/fleet", description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    attacking = commands.add_parser("chaos", help=chaos.__doc__)
    attacking.add_argument("--conversations", type=_count, default=500)
    attacking.add_argument("--kills", type=_count, default=7)
    attacking.add_argument("--seed", type=int, default=0)
    measuring = commands.add_parser("measure", help=measure.__doc__)
    measuring.add_argument("--turns", type=_count, default=2000, help="for each row")
    for command in attacking, measuring:
        command.add_argument("--timeout", type=_count, default=1800, help="in seconds")
    options = parser.parse_args()

    began, folder = time.monotonic(), tempfile.mkdtemp(prefix="runably-fleet-")
    logging.basicConfig(filename=Path(folder, "client.log"))
    measured = options.command == "measure"
    try:
        with LocalPostgres(fsync=measured) as postgres, local_temporal() as temporal:
            lease_ttl, pace = (30, 0) if measured else (4, 0.3)
            settings = Settings(
                postgres.create_database(), temporal.address, folder, lease_ttl, pace
            )
            print(asyncio.run(_run(options, settings, postgres, temporal)))
    except* BreachError as breaches:
        sys.exit(f"FAILED: {breaches.exceptions[0]}\nThe logs and the evidence are in {folder}.")
    shutil.rmtree(folder)
    print(f"\n{time.monotonic() - began:.0f} s.")


main()
