"""Symbols, definitions, references and hovers."""

from collections.abc import Iterator, Sequence
from typing import Any

from runably_models import InvalidInputError, JsonObject
from runably_tools_lsp._inquiry import Inquiry, offset
from runably_tools_lsp._positions import line_and_column, occurrences
from runably_tools_lsp._protocol import SYMBOL_KINDS, Hover, Location, Position, Symbol
from runably_tools_lsp._wording import one_line

_LOCATIONS = Location | list[Location] | None
_SYMBOLS = list[Symbol] | None
_MAX_HOVER_LENGTH = 8000


async def document_symbols(inquiry: Inquiry, arguments: JsonObject) -> str:
    await inquiry.let_load()
    rows = list(_outline(await inquiry.ask("documentSymbol", {}, _SYMBOLS) or ()))
    rows = rows[inquiry.window(len(rows), offset(arguments))]
    return inquiry.result(rows or [f"No symbols in {inquiry.name}."])


async def workspace_symbols(inquiry: Inquiry, arguments: JsonObject) -> str:
    await inquiry.let_load()
    query = {"query": arguments["query"]}
    symbols: Sequence[Symbol] = await inquiry.session.ask("workspace/symbol", query, _SYMBOLS) or ()
    # Servers match loosely and in no fixed order, which pages need.
    ranked = sorted(
        (each.name != query["query"], each.location, _label(each))
        for each in symbols
        if each.location
    )
    rows = await inquiry.places([each[1:] for each in ranked], offset(arguments))
    return inquiry.result(rows or ["No symbols to show."])


async def definition(inquiry: Inquiry, arguments: JsonObject) -> str:
    return await _locations(inquiry, arguments, "definition", {})


async def references(inquiry: Inquiry, arguments: JsonObject) -> str:
    params = {"context": {"includeDeclaration": True}}
    return await _locations(inquiry, arguments, "references", params)


async def hover(inquiry: Inquiry, arguments: JsonObject) -> str:
    position, found = await _ask_about_symbol(inquiry, arguments, "hover", {}, Hover | None)
    origins = _listed(await inquiry.ask("definition", _at(position), _LOCATIONS))
    if {each.uri for each in origins} - (await inquiry.readable(origins)).keys():
        raise InvalidInputError("It is defined in a file that you may not read.")
    parts = _listed(found.contents)
    text = "\n\n".join(part if isinstance(part, str) else part.value for part in parts).strip()
    if len(text) > _MAX_HOVER_LENGTH:
        inquiry.notes.append(
            f"Cut at {_MAX_HOVER_LENGTH:,} characters. Read its definition for the rest."
        )
    return inquiry.result([text[:_MAX_HOVER_LENGTH]])


async def _locations(
    inquiry: Inquiry, arguments: JsonObject, method: str, params: JsonObject
) -> str:
    _, found = await _ask_about_symbol(inquiry, arguments, method, params, _LOCATIONS)
    places = [(location, "") for location in sorted(set(_listed(found)))]
    return inquiry.result(await inquiry.places(places, offset(arguments)))


async def _ask_about_symbol(
    inquiry: Inquiry, arguments: JsonObject, method: str, params: JsonObject, shape: Any
) -> tuple[Position, Any]:
    """The first answer for any place that spells the name, since some are comments or strings."""
    line = int(arguments.get("line") or 0)
    positions = occurrences(arguments["symbol"], inquiry.lines, line)
    await inquiry.let_load()
    for position in positions:
        if found := await inquiry.ask(method, params | _at(position), shape):
            if len(positions) > 1:
                place = line_and_column(position, inquiry.lines)
                how = "add the text before it to `symbol`" if line else "give its `line`"
                inquiry.notes.append(f"This is for the one at {place}. For another, {how}.")
            return position, found
    tried = ", ".join(line_and_column(position, inquiry.lines) for position in positions)
    raise InvalidInputError(inquiry.result([f"The server has no {method} for it at {tried}."]))


def _at(position: Position) -> JsonObject:
    return {"position": {"line": position.line, "character": position.character}}


def _listed(value: Any) -> list[Any]:
    match value:
        case None:
            return []
        case [*items]:
            return items
        case _:
            return [value]


def _outline(symbols: Sequence[Symbol], depth: int = 0) -> Iterator[str]:
    for symbol in sorted(symbols, key=_start):
        yield f"{_start(symbol).line + 1}\t{'  ' * depth}{one_line(_label(symbol))}"
        yield from _outline(symbol.children or (), depth + 1)


def _start(symbol: Symbol) -> Position:
    return (symbol.location.range if symbol.location else symbol.selection_range).start


def _label(symbol: Symbol) -> str:
    label = f"{SYMBOL_KINDS.get(symbol.kind, 'symbol')} {symbol.name}"
    return f"{label} in {symbol.container_name}" if symbol.container_name else label
