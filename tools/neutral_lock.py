"""Keep download addresses out of the committed uv.lock.

The neutral form pins every version and names no index, so uv fills in the addresses of whichever
index a machine uses. With no option this is a git clean filter, from standard input to output.
"""

import argparse
import difflib
import re
import subprocess
import sys
from pathlib import Path

_DOWNLOADS = re.compile(r"^sdist = .*\n|^wheels = \[\n(?: .*\n)*\]\n", re.MULTILINE)
_METADATA_TABLE = re.compile(r"\n\[package\.metadata.*\]\n(?:.+\n)*")
_REGISTRY = re.compile(r'registry = "[^"]*"')

_FILTER = {
    "filter.neutral-lock.clean": "python3 tools/neutral_lock.py",
    "filter.neutral-lock.smudge": "cat",
    "filter.neutral-lock.required": "true",
}


def neutral(lock: str) -> str:
    """The lock without its downloads, its metadata tables and the address of its index."""
    lock = _DOWNLOADS.sub("", lock.replace("\r\n", "\n"))
    lock = _REGISTRY.sub('registry = "."', _METADATA_TABLE.sub("", lock))
    for line in lock.splitlines():
        if "://" in line:
            sys.exit(f"uv.lock cannot be made neutral. Take this package from an index: {line}")
    return lock


def install() -> None:
    for key, value in _FILTER.items():
        _run("git", "config", key, value)


def check() -> None:
    committed = _run("git", "show", "HEAD:uv.lock")
    if "://" in committed:
        sys.exit(
            "The committed uv.lock holds download addresses. Run "
            "`python3 tools/neutral_lock.py --install` and `git add --renormalize uv.lock`, "
            "then commit."
        )
    _run("uv", "lock")
    fresh = neutral(Path("uv.lock").read_text(encoding="utf-8"))
    if fresh != committed:
        before, after = committed.splitlines(keepends=True), fresh.splitlines(keepends=True)
        diff = "".join(difflib.unified_diff(before, after, "committed", "fresh"))
        sys.exit(f"{diff}The committed uv.lock is out of date. Run `uv lock` and commit it.")
    print("uv.lock is neutral and up to date.")


def _run(*command: str) -> str:
    done = subprocess.run(command, stdout=subprocess.PIPE, encoding="utf-8")
    if done.returncode:
        sys.exit(f"`{' '.join(command)}` failed.")
    return done.stdout


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--install", action="store_true", help="turn the filter on in this clone")
    mode.add_argument(
        "--check", action="store_true", help="fail unless the committed lock is neutral and fresh"
    )
    options = parser.parse_args()
    if options.install:
        install()
    elif options.check:
        check()
    else:
        sys.stdout.buffer.write(neutral(sys.stdin.buffer.read().decode()).encode())


if __name__ == "__main__":
    main()
