"""A tree of real source files, put together from those on this machine."""

import os
import shutil
import sys
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from beyond.rig import WrongWorkError

_SUFFIXES = (".py", ".pyi", ".c", ".h", ".cc", ".cpp", ".hpp", ".go", ".rs", ".java", ".js", ".ts")
_SYSTEM_FOLDERS = ("/usr/include", "/usr/local", "/usr/lib", "/usr/share", "/opt")


def source_tree(cache: Path, count: int) -> Path:
    """Made once, from this Python, its packages, the system's folders and the peers."""
    tree = cache / f"source-{count}"
    if tree.exists():
        return tree
    roots = [sys.base_prefix, sys.prefix, *_SYSTEM_FOLDERS]
    roots += [str(path.parent) for path in sorted(cache.glob("*/pyvenv.cfg"))]
    files = list(islice(_source_files(roots), count))
    if len(files) < count:
        raise WrongWorkError(
            f"Only {len(files):,} source files were found, not {count:,}. Give a folder as --tree."
        )
    unfinished = tree.with_suffix(".partial")
    for file in files:
        copy = unfinished / file.relative_to(file.anchor)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, copy)
    return unfinished.rename(tree)


def _source_files(roots: list[str]) -> Iterator[Path]:
    seen = set[str]()
    for root in roots:
        for folder, folders, names in os.walk(os.path.realpath(root)):
            folders.sort()
            if folder not in seen:
                seen.add(folder)
                paths = (Path(folder, name) for name in sorted(names) if name.endswith(_SUFFIXES))
                yield from (path for path in paths if os.access(path, os.R_OK))
