"""Cuts streaming Markdown into blocks that can no longer change.

Each is drawn once and left to the terminal's scrollback. Only the open block is drawn again as it
grows, and its size is bounded, so the time that a reply takes to draw is linear in its length.
"""

from collections.abc import Sequence
from typing import NamedTuple

from markdown_it.token import Token

from runably_cli._markdown import PARSER
from runably_cli._text import visible

_MOST_LINES = 60
_MOST_CHARACTERS = 4000
_OPENING_LINES = {"fence": 1, "table_open": 2}


class Block(NamedTuple):
    source: str = ""
    continued: bool = False
    """Whether it is the rest of a block that was too long to keep open."""


class Blocks:
    def __init__(self) -> None:
        self.open = Block()
        """As the last `take` left it."""
        self._new: list[str] = []

    def add(self, text: str) -> None:
        self._new.append(visible(text))

    def take(self, *, ended: bool = False) -> list[Block]:
        """The blocks that have been finished since the last time."""
        source, continued = self.open.source + "".join(self._new), self.open.continued
        self._new.clear()
        *finished, last = _split(source, ended=ended)
        blocks = [Block(each, continued and not index) for index, each in enumerate(finished)]
        self.open = Block(last, continued and not finished)
        if ended:
            blocks, self.open = [*blocks, self.open], Block()
        elif _too_long(last):
            start, rest = _cut(last)
            blocks, self.open = [*blocks, Block(start, self.open.continued)], Block(rest, True)
        return [block for block in blocks if block.source.strip()]


def _split(source: str, *, ended: bool) -> list[str]:
    """A line that is still being written decides nothing: `1` may yet become `1.`."""
    lines = source.split("\n")
    tokens = PARSER.parse(source if ended else source[: source.rfind("\n") + 1])
    starts = [0, *[token.map[0] for token in tokens if token.map and not token.level][1:]]
    ends = [*starts[1:], len(lines)]
    *finished, last = ("\n".join(lines[start:end]) for start, end in zip(starts, ends, strict=True))
    return [*(f"{each}\n" for each in finished), last]


def _too_long(source: str) -> bool:
    return len(source) > _MOST_CHARACTERS or source.count("\n") > _MOST_LINES


def _cut(source: str) -> tuple[str, str]:
    """Where it shows least: before an item of a list, between two lines, or after a word."""
    lines = source.split("\n")
    tokens = PARSER.parse(f"{source}…")  # The last line may be empty, and must still count.
    last = len(lines) - 1
    items = [t.map[0] for t in tokens if t.type == "list_item_open" and t.level == 1 and t.map]
    joints = [at for at in range(1, last) if lines[at - 1].strip() and lines[at].strip()]
    for at in (*[item for item in items if 0 < item < last][-1:], *joints[-1:]):
        rest = "\n".join([*_opening(tokens, lines, at), *lines[at:]])
        if not _too_long(rest):
            return "\n".join(lines[:at]), rest
    word = lines[last].rpartition(" ")[2][-_MOST_CHARACTERS // 4 :]
    rest = "\n".join([*_opening(tokens, lines, last), word])
    return source.removesuffix(word), rest


def _opening(tokens: Sequence[Token], lines: Sequence[str], at: int) -> list[str]:
    """What opens the fence or table that a line is in, so that the rest is drawn as the start."""
    for token in tokens:
        if (count := _OPENING_LINES.get(token.type)) and token.map:
            first, end = token.map
            opening = [line.lstrip() for line in lines[first : first + count]]
            if first + count <= at < end and sum(map(len, opening)) < _MOST_CHARACTERS // 4:
                return opening
    return []
