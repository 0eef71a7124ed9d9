"""The workspace's own scripts that `.mcp.json` starts. To trust an entry is to trust them."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any, cast

from runably_models import lazy_regex

_CODE = lazy_regex(r"(?i)\.([cm]?[jt]sx?|pyz?|sh|bash|zsh|rb|php|pl|lua|go|jar|dll|ps1)$")
_ROOT = lazy_regex(r"\$\{?(workspaceFolder|workspaceRoot|CLAUDE_PROJECT_DIR|PWD)(:-[^}]*)?\}?")
_DEFAULTED = lazy_regex(r"\$\{[^{}]*?:-([^{}]*)\}")
_RUN_PACKAGE_SCRIPTS = ("npm", "pnpm", "yarn", "bun")


def named_scripts(root: Path, servers: bytes) -> set[str]:
    """Their relative paths. Data that a server is given, such as its database, may change."""
    found: set[str] = set()
    for words in _entries(servers):
        texts = [_DEFAULTED.sub(r"\1", _ROOT.sub(lambda _: str(root), word)) for word in words]
        # An argument may be a shell's line or `--option=path`, and any one may be a folder to
        # start in.
        names = {*texts, *(word for text in texts for word in re.split(r"""[\s=;&|'"]+""", text))}
        folders = {root, *(root / name for name in names if os.path.isdir(root / name))}  # noqa: PTH112
        for path in (folder / each for folder in folders for each in _spellings(names)):
            path = Path(os.path.normpath(path))
            if path.is_relative_to(root) and _is_script(path):
                found.add(path.relative_to(root).as_posix())
    return found


def _spellings(names: set[str]) -> Iterator[str]:
    yield from names
    if "-m" in names:
        for module in (name.replace(".", "/") for name in names):
            yield from (f"{module}.py", f"{module}/__main__.py", f"{module}/__init__.py")
    if not names.isdisjoint(_RUN_PACKAGE_SCRIPTS):
        yield "package.json"


def _is_script(path: Path) -> bool:
    if not os.path.isfile(path):  # noqa: PTH113
        return False
    if _CODE.search(path.name) or path.name == "package.json":
        return True
    # A virtual environment's `python` is a link to the system's.
    return not path.is_symlink() and os.access(path, os.X_OK) and not path.suffix


@lru_cache(64)
def _entries(content: bytes) -> list[list[str]]:
    """The texts of each entry that say what to run. A file that cannot be read starts nothing."""
    import json5

    with suppress(ValueError, RecursionError):
        return list(_programs(json5.loads(content.decode(json.detect_encoding(content)))))
    return []


def _programs(value: object) -> Iterator[list[str]]:
    if isinstance(value, dict):
        members = cast(dict[str, Any], value)
        fields = {re.sub(r"[\s_-]", "", key.lower()): item for key, item in members.items()}
        if isinstance(fields.get("command"), str):
            args = cast(list[object], args) if isinstance(args := fields.get("args"), list) else []
            yield [str(word) for word in (fields["command"], fields.get("cwd") or "", *args)]
        for item in members.values():
            yield from _programs(item)
