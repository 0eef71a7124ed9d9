"""Measure what Runably costs. Run it from the repository's root: uv run tools/bench COMMAND"""

import argparse
import os
import subprocess
import sys
from pathlib import Path

import msgspec
from beyond import suite
from beyond.rig import Options
from compare.chart import chart
from compare.environments import given_driver, install_peers, install_runably
from compare.results import SUBJECT, UNSUPPORTED, Results
from compare.rounds import run_rounds
from compare.tables import tables
from compare.targets import cpu_leads
from compare.workloads import EXPECTED


def _compare(options: argparse.Namespace) -> None:
    """Run Runably and its peers side by side, and judge the targets."""
    drivers = [given_driver(spec) for spec in options.driver]
    try:
        drivers += install_peers(options.peers, options.cache, options.python)
        if all(driver.name != SUBJECT for driver in drivers):
            drivers.insert(0, install_runably(options.cache, options.python))
    except subprocess.CalledProcessError:
        sys.exit("An environment could not be installed. uv says why above.")
    results = run_rounds(
        drivers,
        options.workloads,
        repeats=options.repeats,
        timeout=options.timeout,
        save_to=options.json,
    )
    print(tables(results))
    failed = [
        f"{name} in {workload}"
        for name, driver in results.drivers.items()
        for workload, failure in driver.failures.items()
        if failure[0] != UNSUPPORTED
    ]
    if failed:
        sys.exit(f"Failed: {', '.join(failed)}.")


def _report(options: argparse.Namespace) -> None:
    """Turn what `compare --json` wrote into Markdown tables and a chart."""
    try:
        results = msgspec.json.decode(options.results.read_bytes(), type=Results)
    except (OSError, msgspec.DecodeError) as error:
        sys.exit(f"Give a file that `compare --json` wrote. {options.results}: {error}")
    print(tables(results))
    if options.svg:
        if not (leads := [lead for lead in cpu_leads(results) if lead.target]):
            sys.exit("There is nothing to chart: no workload has both Runably and a peer.")
        options.svg.write_text(chart(leads), "utf-8")


def _beyond(options: argparse.Namespace) -> None:
    """Measure the other dialects, growth, what stays in memory, and `search`."""
    settings = Options(options.quick, options.cache, options.tree)
    suite.run(options.names or list(suite.BENCHMARKS), settings)


def _benchmark(name: str) -> str:
    if name not in suite.BENCHMARKS:
        raise argparse.ArgumentTypeError(f"choose from {', '.join(suite.BENCHMARKS)}")
    return name


def _path(text: str) -> Path:
    return Path(text).resolve()


def _folder(text: str) -> Path:
    if not Path(text).is_dir():
        raise argparse.ArgumentTypeError(f"{text} is not a folder")
    return _path(text)


def main() -> None:
    parser = argparse.ArgumentParser(prog="tools/bench", description=__doc__)
    commands = parser.add_subparsers(required=True, dest="command")
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "agent-bench"

    compare = commands.add_parser("compare", help=_compare.__doc__)
    compare.set_defaults(run=_compare)
    add = compare.add_argument
    add("--workloads", nargs="+", choices=list(EXPECTED), default=list(EXPECTED))
    add("--peers", nargs="*", help="entries of peers.toml (default: all; no names: none)")
    add(
        "--driver",
        action="append",
        default=[],
        metavar="NAME=PYTHON:SCRIPT",
        help=f"a further driver. One named {SUBJECT} is used in place of the built wheels",
    )
    add("--repeats", type=int, default=3)
    add("--timeout", type=float, default=120, help="seconds for each sample")
    add("--python", default="3.12", help="the interpreter of every environment")
    add("--cache", type=_path, default=cache, help="the folder for the environments")
    add("--json", type=Path, help="write every sample to this file")

    report = commands.add_parser("report", help=_report.__doc__)
    report.set_defaults(run=_report)
    report.add_argument("results", type=Path)
    report.add_argument("--svg", type=Path, help="write the chart to this file")

    beyond = commands.add_parser("beyond", help=_beyond.__doc__)
    beyond.set_defaults(run=_beyond)
    add = beyond.add_argument
    add("names", nargs="*", type=_benchmark, help=f"of {', '.join(suite.BENCHMARKS)}; default: all")
    add("--quick", action="store_true", help="tiny sizes, whose figures mean nothing")
    add("--tree", type=_folder, help="the source files to search")
    add("--cache", type=_path, default=cache, help="where a tree is made if none is given")

    options = parser.parse_args()
    options.run(options)


main()
