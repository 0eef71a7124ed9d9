"""Find what a file imports or declares as a dependency."""

import ast
import re
import sys
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from markdown_it import MarkdownIt
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

_IMPORTERS = {"__import__", "import_module", "importorskip"}
_IMPORT_IN_TEXT = re.compile(r"(?:^|;)\s*(?:from|import) +(runably_\w+)", re.MULTILINE)
_SCRIPT_METADATA = re.compile(r"^# /// script\n((?:#.*\n)+?)# ///$", re.MULTILINE)


class Mention(NamedTuple):
    """A place, such as `docs/start.md:12`, that names a top-level module or a distribution."""

    place: str
    name: str

    @property
    def distribution(self) -> str:
        return canonicalize_name(self.name)


def read(file: Path) -> str:
    return file.read_text(encoding="utf-8-sig")


def python_blocks(page: Path) -> Iterator[tuple[int, str]]:
    """Each fenced Python block of a Markdown page, with the line number of its opening fence."""
    for token in MarkdownIt().parse(read(page)):
        if token.map and re.match(r"\s*(py|python3?)(\s|$)", token.info, re.IGNORECASE):
            yield token.map[0] + 1, token.content


def imports(file: Path, *, in_strings: bool = False) -> Iterator[Mention]:
    """What a module or a page's Python blocks import, lazily and for type checkers too.

    `in_strings` adds our own wheels in code that is held as text, such as a child's script.
    """
    for offset, code in python_blocks(file) if file.suffix == ".md" else [(0, read(file))]:
        try:
            tree = ast.parse("\n" * offset + code)
        except SyntaxError as error:
            sys.exit(f"{file}:{error.lineno}: is not valid Python: {error.msg}")
        for node in ast.walk(tree):
            if isinstance(node, ast.stmt | ast.expr):
                for module in _modules(node, in_strings):
                    yield Mention(f"{file}:{node.lineno}", module.partition(".")[0])


def _modules(node: ast.AST, in_strings: bool) -> list[str]:
    match node:
        case ast.Import(names=aliases):
            return [alias.name for alias in aliases]
        case ast.ImportFrom(module=str(module), level=0):
            return [module]
        case ast.Call(
            func=ast.Name(id=function) | ast.Attribute(attr=function),
            args=[ast.Constant(value=str(module)), *_],
        ) if function in _IMPORTERS and not module.startswith("."):
            return [module]
        case ast.Constant(value=str(text)) if in_strings:
            return _IMPORT_IN_TEXT.findall(text)
        case _:
            return []


def requirements(project: dict[str, Any], *, extras: bool = True) -> list[Requirement]:
    """The dependencies in a `[project]` table."""
    optional = project.get("optional-dependencies", {}).values() if extras else ()
    groups = [project.get("dependencies", []), *optional]
    return [Requirement(line) for group in groups for line in group]


def dependencies(file: Path) -> Iterator[Mention]:
    """What a pyproject.toml, or the inline metadata of a script, asks to have installed."""
    if file.name != "pyproject.toml":
        comment = "".join(_SCRIPT_METADATA.findall(read(file)))
        found = requirements(tomllib.loads(re.sub(r"(?m)^#", "", comment)))
    else:
        manifest = tomllib.loads(read(file))
        found = requirements(manifest.get("project", {}))
        for group in manifest.get("dependency-groups", {}).values():
            found += [Requirement(line) for line in group if isinstance(line, str)]
    return (Mention(str(file), requirement.name) for requirement in found)
