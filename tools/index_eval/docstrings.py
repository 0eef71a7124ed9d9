"""A published Python package with its docstrings taken out, and those docstrings as queries."""

import ast
import subprocess
import tempfile
from collections import Counter
from pathlib import Path

from msgspec import Struct

_FEWEST_WORDS = 4
_FEWEST_LINES = 3


class Query(Struct, frozen=True):
    """The answer is any span that overlaps these lines, which are one function."""

    text: str
    path: str
    first_line: int
    last_line: int


def build(wheel: str, root: Path) -> list[Query]:
    """Write the package's Python files to `root`. None of its code is run."""
    queries: list[Query] = []
    with tempfile.TemporaryDirectory() as folder:
        install = ["uv", "pip", "install", "--quiet", "--no-deps", "--no-build", "--target"]
        subprocess.run([*install, folder, wheel], check=True)
        for file in sorted(Path(folder).glob("*/**/*.py")):
            path = file.relative_to(folder).as_posix()
            code, found = _strip(path, file.read_text(encoding="utf-8"))
            (root / path).parent.mkdir(parents=True, exist_ok=True)
            (root / path).write_text(code, encoding="utf-8")
            queries += found
    uses = Counter(query.text for query in queries)
    return [query for query in queries if uses[query.text] == 1]


def _strip(path: str, code: str) -> tuple[str, list[Query]]:
    lines = code.split("\n")
    tree = ast.parse(code)
    dropped: set[int] = set()
    for node in ast.walk(tree):
        match node:
            case ast.Expr(value=ast.Constant(value=str())):
                dropped.update(range(node.lineno, (node.end_lineno or 0) + 1))
                # A body of nothing else would leave a syntax error.
                if _is_alone(node, tree):
                    dropped.remove(node.lineno)
                    lines[node.lineno - 1] = " " * node.col_offset + "..."
            case _:
                pass
    kept = [number for number in range(1, len(lines) + 1) if number not in dropped]
    renumbered = {old: new for new, old in enumerate(kept, 1)}
    queries: list[Query] = []
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            words = (ast.get_docstring(node) or "").split("\n\n")[0].split()
            own = [n for n in range(node.lineno, (node.end_lineno or 0) + 1) if n in renumbered]
            if len(words) >= _FEWEST_WORDS and len(own) >= _FEWEST_LINES:
                queries.append(
                    Query(" ".join(words), path, renumbered[own[0]], renumbered[own[-1]])
                )
    return "\n".join(lines[number - 1] for number in kept), queries


def _is_alone(statement: ast.stmt, tree: ast.Module) -> bool:
    return any(getattr(node, "body", None) == [statement] for node in ast.walk(tree))
