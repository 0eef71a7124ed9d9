"""Cutting a file into chunks: one for each definition, and a long one between its statements."""

import time
from collections.abc import Iterator
from itertools import accumulate, pairwise

from msgspec import Struct
from tree_sitter import Language, Node, Parser

from runably_tools_code_index._grammars import FUNCTIONS, PREAMBLES, TYPES, language_of
from runably_tools_code_index._words import has_words

CHUNK_CHARACTERS = 1500
LINE_CHARACTERS = 500
_NAME_CHARACTERS = 100
_DEFINITIONS = FUNCTIONS | TYPES
_DEEPEST = 40
_PARSE_BYTES = 4096
_PARSE_SECONDS = 2


class Chunk(Struct, frozen=True):
    first_line: int
    last_line: int
    name: str
    """The definition that it lies in, such as `Uploader.retry`. Empty if there is none."""
    text: str


def split(path: str, text: str) -> list[Chunk]:
    """Every line that has a word is in exactly one chunk. Lines end at LF and count from 1."""
    whole = text.split("\n")
    lines = [x if len(x) <= LINE_CHARACTERS else f"{x[:LINE_CHARACTERS]}…" for x in whole]
    outline = _Outline()
    if language := language_of(path):
        outline.visit(_parse(language, text.encode()), lead=0, scope="", depth=0, in_function=False)
    else:
        outline.pauses.update(row + 1 for row, line in enumerate(lines) if not line.strip())
    offsets = [0, *accumulate(len(line) + 1 for line in lines)]
    borders = sorted(row for row in outline.names if row < len(lines))
    chunks: list[Chunk] = []
    for border, next_border in pairwise([*borders, len(lines)]):
        for start, end in _pieces(border, next_border, offsets, outline.pauses):
            if has_words(piece := "\n".join(lines[start:end]).rstrip()):
                blank = next(row for row in range(start, end) if lines[row].strip()) - start
                piece, first = piece.split("\n", blank)[-1], start + blank + 1
                chunks.append(Chunk(first, first + piece.count("\n"), outline.names[border], piece))
    return chunks


def _pieces(
    start: int, end: int, offsets: list[int], pauses: set[int]
) -> Iterator[tuple[int, int]]:
    """Rows in pieces that fit a chunk, each ending at its last pause if it has one."""
    pause = start
    for row in range(start, end):
        if row in pauses:
            pause = row
        while offsets[row + 1] - offsets[start] > CHUNK_CHARACTERS:
            cut = pause if pause > start else row
            yield start, cut
            start = cut
    yield start, end


def _parse(language: Language, source: bytes) -> Node:
    """In small reads, between which other threads run and a parse that is too slow is ended."""
    deadline = time.thread_time() + _PARSE_SECONDS

    def read(offset: int, _: object) -> bytes:
        return source[offset : offset + _PARSE_BYTES] if time.thread_time() < deadline else b""

    return Parser(language).parse(read).root_node


class _Outline:
    def __init__(self) -> None:
        self.names = {0: ""}
        """The rows where a chunk must start, with the name that holds from there on."""
        self.pauses: set[int] = set()
        """The rows where a chunk may start."""

    def visit(self, parent: Node, lead: int, scope: str, depth: int, in_function: bool) -> None:
        """`lead` is the parent's first row, counting the comments and decorators above it."""
        if depth == _DEEPEST:
            return
        attached_until = parent.start_point[0]
        previous_end = -1
        for node in parent.named_children:
            kind, start = node.type, node.start_point[0]
            end, column = node.end_point
            end -= column == 0
            if start > attached_until:
                lead = start
            if kind in PREAMBLES:
                # One that trails a line of code is about that line.
                attached_until = start if start == previous_end else end + 1
                continue
            attached_until, previous_end = start, end
            self.pauses.add(lead)
            if end == lead:
                continue
            name = _name(node, parent) if kind in _DEFINITIONS else ""
            inner = ".".join(filter(None, [scope, name])) if name else scope
            if name:
                self.names[lead] = inner
            is_code = in_function or (kind in FUNCTIONS and name != "")
            if not is_code or node.end_byte - node.start_byte > CHUNK_CHARACTERS:
                self.visit(node, lead, inner, depth + 1, is_code)
            if name:
                self.names[end + 1] = scope


def _name(node: Node, parent: Node) -> str:
    if node.type in ("arrow_function", "function_expression"):  # Named by what it is assigned to.
        named = _field(parent, "name", "key", "left", "property") or _field(node, "name")
    else:
        named = _field(node, "name", "declarator", "type")
    while named and (inner := _field(named, "declarator")):  # C wraps a name in its type.
        named = inner
    text = (named.text or b"") if named else b""
    return " ".join(text.decode(errors="replace").split())[:_NAME_CHARACTERS]


def _field(node: Node, *fields: str) -> Node | None:
    return next(filter(None, map(node.child_by_field_name, fields)), None)
