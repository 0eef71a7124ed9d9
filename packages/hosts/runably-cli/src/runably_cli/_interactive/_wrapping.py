"""Lines that are too wide break between words, and go on under their own start."""

import re
from collections.abc import Mapping

from rich.cells import cell_len, set_cell_size
from rich.console import Console
from rich.text import Text

from runably_cli._text import one_line

_NARROWEST_NOTE = 24
_MARGIN = re.compile(r" *(?:\[[^\]]+\] +)?(?:│ (?:[-+ ] *\d+ )?|[a-z]  |[»✓✗⊘▸○?╰→←☐☑] )?")


def wrapped(text: Text, console: Console, width: int) -> list[Text]:
    if text.no_wrap:
        return [*text.wrap(console, width, overflow="ellipsis")]
    return [row for line in text.split(allow_blank=True) for row in _rows(line, console, width)]


def _rows(line: Text, console: Console, width: int) -> list[Text]:
    line.expand_tabs()
    if line.cell_len <= width:
        return [line]
    found = _MARGIN.match(line.plain)
    margin = found[0] if found and cell_len(found[0]) <= width // 2 else ""
    start, rest = line[: len(margin)], line[len(margin) :]
    first, *later = rest.wrap(console, width - cell_len(margin), overflow="fold")
    hanging = Text("".join(each if each == "│" else " " * cell_len(each) for each in margin), "dim")
    return [start + first, *(Text.assemble(hanging, row) for row in later)]


def draw_list(rows: Mapping[str, str], current: str, console: Console) -> Text:
    """Each name has its note beside it or, on a narrow screen, below it."""
    indent = max(map(cell_len, rows)) + 4
    beside = console.width - indent >= _NARROWEST_NOTE
    indent = indent if beside else 4
    lines: list[Text] = []
    for name, note in rows.items():
        start = f"{'•' if name == current else ' '} {one_line(name)}"
        if not beside:
            lines.append(Text(start, "cyan"))
            start = ""
        for part in Text(one_line(note), "dim").wrap(console, max(console.width - indent, 1)):
            lines.append(Text.assemble((set_cell_size(start, indent), "cyan"), part))
            start = ""
    return Text("\n").join(lines)
