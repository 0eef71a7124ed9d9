"""Measure the code index.

Run it from the repository's root: uv run tools/index_eval quality, or
uv run tools/index_eval timing FOLDER
"""

import argparse
from pathlib import Path

import platformdirs
import quality
import timing


def main() -> None:
    parser = argparse.ArgumentParser(prog="tools/index_eval", description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    ranking = commands.add_parser("quality", help=quality.__doc__)
    ranking.add_argument("wheel", nargs="?", default="werkzeug==3.1.3", help="NAME==VERSION")
    ranking.add_argument("--cache", type=Path, default=platformdirs.user_cache_path("runably-eval"))
    clock = commands.add_parser("timing", help=timing.__doc__)
    clock.add_argument("folder", type=Path, help="where to take source files from")
    clock.add_argument("--files", type=int, default=5000)
    options = parser.parse_args()
    if options.command == "quality":
        quality.measure(options.wheel, options.cache.resolve())
    else:
        timing.measure(options.folder, options.files)


main()
