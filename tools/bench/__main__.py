"""Measure what Runably costs. Run it from the repository's root: uv run tools/bench COMMAND"""

import argparse
import os
import subprocess
import sys
from collections.abc import Callable, Collection
from pathlib import Path

sys.path.append(str(Path(__file__).parent.parent))  # For `fleet` and `local_postgres`.

from beyond import suite
from beyond.rig import Options
from compare.chart import bars, chart
from compare.environments import given_driver, install_peers, install_runably
from compare.results import SUBJECT, UNSUPPORTED, Results
from compare.rounds import run_rounds
from compare.tables import medians
from compare.targets import verdicts
from compare.workloads import EXPECTED
from record import Record, machine
from verdicts import verdict_table
from wide import grid
from wide.features import FEATURES
from wide.interfaces import INTERFACES

_PAGE = Path(__file__).resolve().parents[2] / "docs/benchmarks.md"


def _compare(options: argparse.Namespace) -> None:
    """Run Runably, its peers and the floor side by side."""
    record, drivers = _record(options), [given_driver(spec) for spec in options.driver]
    try:
        drivers += install_peers(options.peers, options.cache, options.python, options.node)
        if all(driver.name != SUBJECT for driver in drivers):
            drivers.insert(0, install_runably(options.cache, options.python))
    except subprocess.CalledProcessError:
        sys.exit("An environment could not be installed. Its installer says why above.")
    record.compare = results = Results(machine())
    for _ in run_rounds(results, drivers, options.workloads, options.repeats, options.timeout):
        record.save(options.json)  # After every sample, so that an interruption loses none.
    _print_comparison(results)
    failed = [
        f"{name} in {workload}"
        for name, driver in results.drivers.items()
        for workload, failure in driver.failures.items()
        if failure[0] != UNSUPPORTED
    ]
    if failed:
        sys.exit(f"Failed: {', '.join(failed)}.")


def _beyond(options: argparse.Namespace) -> None:
    """Measure Runably alone: its dialects, its growth, what stays in memory, and more."""
    record, settings = _record(options), Options(options.quick, options.cache, options.tree)
    for name, figures in suite.run(options.names or list(suite.BENCHMARKS), settings):
        print(f"### `{name}`\n\n{verdict_table(figures)}\n", flush=True)
        record.add_figures(name, figures)
        record.save(options.json)


def _wide(options: argparse.Namespace) -> None:
    """Time each feature through each interface, at a usual size and at ten times that."""
    record, names = _record(options), options.names or list(FEATURES)
    record.sections["wide"] = section = grid.run(names, options.through, quick=options.quick)
    record.save(options.json)
    print(section.text)
    if section.verdicts:
        print(f"\n{verdict_table(section.verdicts)}")
    if grid.FAILED in section.text:
        sys.exit("Some features failed, for the reasons above.")


def _report(options: argparse.Namespace) -> None:
    """Print what `--json` kept, or put it into the manual."""
    record = Record.load(options.results)
    if page := options.write:
        page.write_text(record.fill_in(page.read_text("utf-8")), "utf-8")
        if record.compare and (rows := list(bars(record.compare))):
            page.with_suffix(".svg").write_text(chart(rows), "utf-8")
    if record.compare:
        _print_comparison(record.compare)
    if judged := [each for section in record.sections.values() for each in section.verdicts]:
        print(f"\n{verdict_table(judged)}")


def _print_comparison(results: Results) -> None:
    print(f"{medians(results)}\n\n{verdict_table(verdicts(results))}")


def _record(options: argparse.Namespace) -> Record:
    return Record.load(options.json) if options.json and options.json.exists() else Record()


def _one_of(names: Collection[str]) -> Callable[[str], str]:
    """`choices` would refuse an empty list."""

    def checked(name: str) -> str:
        if name not in names:
            raise argparse.ArgumentTypeError(f"choose from {', '.join(names)}")
        return name

    return checked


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

    def command(run: Callable[[argparse.Namespace], None]) -> argparse.ArgumentParser:
        own = commands.add_parser(run.__name__.lstrip("_"), help=run.__doc__)
        own.set_defaults(run=run)
        return own

    compare, beyond, wide, report = map(command, (_compare, _beyond, _wide, _report))
    for measuring in compare, beyond, wide:
        measuring.add_argument("--json", type=Path, help="keep the results in this file")
    for alone, names in (beyond, suite.BENCHMARKS), (wide, FEATURES):
        add = alone.add_argument
        add("names", nargs="*", type=_one_of(names), help=f"of {', '.join(names)}; default: all")
        add("--quick", action="store_true", help="tiny sizes, whose figures mean nothing")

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
    add("--repeats", type=int, default=5, help="a slow peer gets fewer")
    add("--timeout", type=float, default=120, help="seconds for each sample")
    add("--python", default="3.11", help="the interpreter of the drivers in Python")
    add("--node", default="node", help="that of the drivers on Node, with npm beside it")
    add("--cache", type=_path, default=cache, help="the folder for the environments")

    add = beyond.add_argument
    add("--tree", type=_folder, help="the source files to search")
    add("--cache", type=_path, default=cache, help="where a tree is made if none is given")

    wide.add_argument("--through", nargs="+", choices=list(INTERFACES), default=list(INTERFACES))

    add = report.add_argument
    add("results", type=Path)
    add(
        "--write",
        nargs="?",
        const=_PAGE,
        type=Path,
        metavar="PAGE",
        help="replace the marked tables of a page, by default the manual's, and its chart",
    )

    options = parser.parse_args()
    options.run(options)


if __name__ == "__main__":
    main()
