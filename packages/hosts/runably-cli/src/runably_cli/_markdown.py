"""A model's Markdown as styled text. HTML stays text, and a link shows where it leads."""

import re
from typing import ClassVar

from markdown_it import MarkdownIt
from markdown_it.rules_core import StateCore
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token
from markdown_it.tree import SyntaxTreeNode
from rich.console import Console, ConsoleOptions, RenderResult
from rich.markdown import CodeBlock, Heading, Markdown, MarkdownElement, TableElement
from rich.syntax import Syntax
from rich.table import Table
from rich.text import Text
from rich.theme import Theme

from runably_cli._text import visible

_DEEPEST = 16
_CELL_BORDER = re.compile(r"(?<!\\)\|")
_BEFORE_AN_INDEX = re.compile(r"[\w\])/]", re.ASCII)
_OPERAND = re.compile(r"[\w/\\]", re.ASCII)


def _keep_as_written(state: StateCore) -> None:
    """Markdown drops a row's extra cells, as in `int | None`, and whatever is nested too deep."""
    lines, blocks = state.src.split("\n"), SyntaxTreeNode(state.tokens).children
    state.tokens = []
    for block in blocks:
        tokens = block.to_tokens()
        if any(each.level > _DEEPEST or _has_extra_cells(each, lines) for each in tokens):
            source = "\n".join(lines[slice(*block.map or ())])
            tokens = [Token("code_block", "code", 0, map=tokens[0].map, content=source, block=True)]
        state.tokens += tokens


def _has_extra_cells(token: Token, lines: list[str]) -> bool:
    if token.type != "table_open":
        return False
    rows = lines[slice(*token.map or ())]
    _, ruler, *body = (len(_CELL_BORDER.findall(row.strip(" \t>|"))) for row in rows)
    return any(borders > ruler for borders in body)


def _index_is_no_link(state: StateInline, silent: bool) -> bool:
    """As in `handlers[0](event)`."""
    at = state.pos
    if state.src[at] != "[" or not (at and _BEFORE_AN_INDEX.match(state.src[at - 1])):
        return False
    state.pending += "" if silent else "["
    state.pos += 1
    return True


def _keep_marks(state: StateCore) -> None:
    """Of `__init__`, `a*b*c` or `**/*.py`. Only stars that plainly mean bold are left out."""
    for tokens in (block.children for block in state.tokens if block.children):
        opened: list[int] = []
        for end, token in enumerate(tokens):
            if token.type in ("em_open", "strong_open"):
                opened.append(end)
            elif token.type in ("em_close", "strong_close"):
                start = opened.pop()
                if not _means_bold(tokens, start, end):
                    tokens[start] = tokens[end] = Token("text", "", 0, content=token.markup)


def _means_bold(tokens: list[Token], start: int, end: int) -> bool:
    def text(at: int) -> str:
        return tokens[at].content if at in range(len(tokens)) and tokens[at].type == "text" else ""

    outside, inside = (
        text(start - 1)[-1:] + text(end + 1)[:1],
        text(start + 1)[:1] + text(end - 1)[-1:],
    )
    return tokens[end].markup == "**" and not (_OPERAND.search(outside) or "/" in inside)


# Each of these would lose characters of `List<int>`, `Vec<std::string>`, `&amp;`, `C:\\_old`,
# `[1]: a note` or an image's address.
PARSER = (
    MarkdownIt(options_update={"html": False})
    .enable("table")
    .disable(["autolink", "entity", "escape", "image", "reference"])
)
PARSER.core.ruler.after("block", "keep_as_written", _keep_as_written)
PARSER.core.ruler.after("inline", "keep_marks", _keep_marks)
PARSER.inline.ruler.before("link", "index_is_no_link", _index_is_no_link)
# The terminal's own colours and no backgrounds, so that it suits a light theme as well as a dark.
_THEME = Theme(
    {
        "markdown.block_quote": "dim",
        "markdown.code": "cyan",
        "markdown.h1": "bold underline",
        "markdown.h2": "bold",
        "markdown.h3": "bold",
        "markdown.h4": "bold italic",
        "markdown.link": "none",
        "markdown.table.border": "dim",
        "markdown.table.header": "bold",
    }
)


def draw_markdown(source: str, console: Console) -> Text:
    """Wrapped to the console's width, with no blank line at either end."""
    with console.use_theme(_THEME):
        rows = console.render_lines(_Markdown(visible(source)), pad=False)
    lines = [Text.assemble(*((piece.text, piece.style or "") for piece in row)) for row in rows]
    for line in lines:
        line.rstrip()
    filled = [index for index, line in enumerate(lines) if line]
    return Text("\n").join(lines[filled[0] : filled[-1] + 1] if filled else [])


class _Heading(Heading):
    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        yield self.text


class _Code(CodeBlock):
    """With no margin, so that it can be copied as it is."""

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        yield Syntax(self.text.plain.rstrip(), self.lexer_name, theme="ansi_dark", word_wrap=True)


class _Table(TableElement):
    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        for table in super().__rich_console__(console, options):
            assert isinstance(table, Table)
            table.show_edge = False
            for column in table.columns:
                column.overflow = "fold"
            yield table


class _Markdown(Markdown):
    elements: ClassVar[dict[str, type[MarkdownElement]]] = Markdown.elements | {
        "code_block": _Code,
        "fence": _Code,
        "heading_open": _Heading,
        "table_open": _Table,
    }

    def __init__(self, source: str) -> None:
        super().__init__("", hyperlinks=False)
        self.parsed = PARSER.parse(source)
        for token in (child for block in self.parsed for child in block.children or ()):
            if token.type == "softbreak":
                token.type = "hardbreak"
