"""Names, lines and columns on one side, and the protocol's UTF-16 offsets on the other."""

import re
from collections.abc import Sequence

from runably_models import InvalidInputError
from runably_tools_lsp._protocol import Position
from runably_tools_lsp._wording import counted, one_line

_WORD = re.compile(r"[\w$]+")
_MAX_OCCURRENCES = 20


def occurrences(symbol: str, lines: Sequence[str], line: int | None) -> list[Position]:
    """The first few places where a name is spelled. Of `self.name`, it is the last word's."""
    symbol = symbol.strip()
    if not (words := list(_WORD.finditer(symbol))):
        raise InvalidInputError("`symbol` must hold a name, such as `parse` or `self.parse`.")
    if line and line > len(lines):
        raise InvalidInputError(f"The file has {counted(len(lines), 'line')}. Use a smaller one.")
    before = r"(?<![\w$])" if words[0].start() == 0 else ""
    after = r"(?![\w$])" if words[-1].end() == len(symbol) else ""
    pattern = re.compile(before + re.escape(symbol) + after)
    found: list[Position] = []
    for number in [line - 1] if line else range(len(lines)):
        for match in pattern.finditer(lines[number]):
            prefix = lines[number][: match.start() + words[-1].start()]
            found.append(Position(number, len(prefix.encode("utf-16-le")) // 2))
            if len(found) == _MAX_OCCURRENCES:
                return found
    if not found:
        where = f"on line {line}" if line else "in the file"
        raise InvalidInputError(f"`{one_line(symbol)}` is not {where}. Spell it as the file does.")
    return found


def line_at(position: Position, lines: Sequence[str]) -> str:
    return lines[position.line] if 0 <= position.line < len(lines) else ""


def line_and_column(position: Position, lines: Sequence[str]) -> str:
    """Both count from 1, and the column counts characters."""
    prefix = line_at(position, lines).encode("utf-16-le")[: 2 * position.character]
    return f"{position.line + 1}:{len(prefix.decode('utf-16-le', 'ignore')) + 1}"
