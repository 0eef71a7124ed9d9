"""Write each client's wire types from the protocol's schema.

Run it from the repository's root: uv run tools/clientgen

A language is a module in emitters/, named as its folder under packages/clients. Its
`emit(protocol)` returns the text of each generated file, by its path in that folder.
"""

import argparse
import json
import sys
from importlib import import_module
from pathlib import Path

from model import NOTICE, Protocol, read

_SCHEMA = Path("packages/hosts/runably-server/src/runably_server/protocol.schema.json")
_LANGUAGES = sorted(module.stem for module in Path(__file__).parent.glob("emitters/*.py"))


def _changes(language: str, protocol: Protocol) -> dict[Path, str | None]:
    """What each file that is out of date should hold. None is for one that should go."""
    emitted: dict[str, str] = import_module(f"emitters.{language}").emit(protocol)
    wanted = {Path("packages/clients", language, name): text for name, text in emitted.items()}
    patterns = {(file.parent, f"*{file.suffix}") for file in wanted}
    beside = [file for folder, pattern in patterns for file in folder.glob(pattern)]
    found = {file: text for file in beside if NOTICE in (text := file.read_text(encoding="utf-8"))}
    files = sorted({*wanted, *found})
    return {file: wanted.get(file) for file in files if wanted.get(file) != found.get(file)}


def main() -> None:
    parser = argparse.ArgumentParser(prog="tools/clientgen", description=__doc__)
    parser.add_argument("--check", action="store_true", help="write nothing, and fail on drift")
    parser.add_argument("--only", choices=_LANGUAGES)
    options = parser.parse_args()
    if not _SCHEMA.exists():
        sys.exit(f"There is no {_SCHEMA}. Run this from the repository's root.")

    protocol = read(json.loads(_SCHEMA.read_bytes()))
    changes: dict[Path, str | None] = {}
    for language in [options.only] if options.only else _LANGUAGES:
        changes |= _changes(language, protocol)
    if options.check and changes:
        listed = "\n".join(map(str, changes))
        sys.exit(f"These differ from the schema. Run `uv run tools/clientgen`.\n{listed}")
    for file, text in changes.items():
        if text is None:
            file.unlink()
        else:
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(text.encode())
    print("The clients match the schema.")


main()
