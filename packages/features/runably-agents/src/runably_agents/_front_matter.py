"""Splits an agent file into its settings and its prompt.

The settings hold restrictions, so nothing is guessed: what YAML would quietly drop is refused.
"""

import json
import re
from typing import Any, TypeAlias

from msgspec import Struct

from runably_models import InvalidInputError, clean_text, lazy_regex


class Table(Struct, frozen=True):
    rows: tuple[tuple[str, str], ...]


Value: TypeAlias = str | list[str] | Table | None
"""Text, a list of texts, or a table of them. None stands for anything deeper."""

_MAX_CHARACTERS = 16_000
_FENCED = lazy_regex(r"(\s*---[ \t]*\n.*?)^---[ \t]*$(.*)", re.DOTALL | re.MULTILINE)
_BARE_DESCRIPTION = lazy_regex(r"^(description:)[ \t]+([^\s\"'|>].*)", re.IGNORECASE | re.MULTILINE)
_RESTRICTION = lazy_regex(r"(tools|deny|only|delegates)\s*:", re.IGNORECASE)
_SWALLOWED = lazy_regex(rf"\n[ \t]*[\w-]*{_RESTRICTION.pattern}", re.IGNORECASE)


def split(text: str) -> tuple[list[tuple[str, Value]], str]:
    """The settings in their order, repeats included, and the text below them."""
    if not (parts := _FENCED.match(text)):
        raise InvalidInputError("it must start with front matter between two lines of ---")
    header, body = parts[1].replace("\N{NO-BREAK SPACE}", " "), parts[2]
    if len(header) > _MAX_CHARACTERS:
        raise InvalidInputError(f"its front matter is over {_MAX_CHARACTERS:,} characters")
    try:
        document = _compose(header)
    except InvalidInputError:
        document = _compose(_BARE_DESCRIPTION.sub(_quoted, header))
    if not document or document.id != "mapping":
        raise InvalidInputError("its front matter must be lines of `key: value`")
    return [(_text(key), _value(value)) for key, value in document.value], body.strip()


def _compose(header: str) -> Any:
    """Nodes and not objects: they keep repeated keys, and never read `no` or `1.10` as a value."""
    import yaml

    loader: Any = yaml.BaseLoader
    try:
        return loader(header).get_single_node()
    except yaml.MarkedYAMLError as error:
        place = f"line {error.problem_mark.line + 1}" if error.problem_mark else "it"
        raise InvalidInputError(f"{place} is not valid YAML ({error.problem})") from error
    except (yaml.YAMLError, RecursionError, ValueError, OverflowError) as error:
        cause = " ".join(str(error).split())
        raise InvalidInputError(f"its front matter is not valid YAML ({cause})") from error


def _quoted(line: re.Match[str]) -> str:
    """People write "Use when: ..." with no quotes. That is prose, unless it could be a setting."""
    key, prose = line.groups()
    return (
        line[0] if _RESTRICTION.search(prose) else f"{key} {json.dumps(prose, ensure_ascii=False)}"
    )


def _value(node: Any) -> Value:
    if node.id == "scalar":
        return _text(node)
    if node.id == "sequence":
        flat = all(item.id == "scalar" for item in node.value)
        return [_text(item) for item in node.value] if flat else None
    flat = all(value.id == "scalar" for _, value in node.value)
    return Table(tuple((_text(key), _text(value)) for key, value in node.value)) if flat else None


def _text(node: Any) -> str:
    start = node.start_mark
    if node.id != "scalar":
        raise InvalidInputError(f"line {start.line + 1} is nested. Write text, or a list of names")
    if _SWALLOWED.search(start.buffer, start.index, node.end_mark.index):
        raise InvalidInputError(f"the text on line {start.line + 1} runs on into a setting")
    return clean_text(node.value).strip()
