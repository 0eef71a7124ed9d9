"""Joins the chunks of a burst that only add to one text, with no Python for each of them.

A busy process reads its sockets late, and so gets bursts just when it can least afford them.
"""

from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from operator import attrgetter
from typing import Any, Literal

import msgspec

from runably_provider_openai._shapes import Shape

_FEWEST = 8
_TEXTS = ("content", "reasoning_content", "reasoning")


# These take a chunk only if all else that `Chunk` reads of it is absent.
class _Function(Shape, frozen=True, forbid_unknown_fields=True):
    arguments: str
    name: Literal[""] | None = None


class _Fragment(Shape, frozen=True, forbid_unknown_fields=True):
    index: int
    function: _Function
    id: Literal[""] | None = None
    type: str | None = None


class _Delta(Shape, frozen=True, forbid_unknown_fields=True):
    content: str | None = None
    reasoning_content: str | None = None
    reasoning: str | None = None
    tool_calls: tuple[_Fragment] | None = None
    role: str | None = None
    refusal: None = None


class _Choice(Shape, frozen=True):
    delta: _Delta
    index: Literal[0] = 0
    finish_reason: None = None
    error: None = None


class _Plain(Shape, frozen=True):
    choices: tuple[_Choice]
    usage: None = None
    x_groq: None = None
    error: None = None


_decode = msgspec.json.Decoder(_Plain).decode
_choices, _delta = attrgetter("choices"), attrgetter("delta")
_index, _arguments = attrgetter("index"), attrgetter("function.arguments")


def joined(chunks: list[bytes]) -> list[bytes]:
    if len(chunks) < _FEWEST:
        return chunks
    result: list[bytes] = []
    unread, at = iter(chunks), 0
    while at < len(chunks):
        plain: list[_Plain] = []
        with suppress(ValueError, msgspec.DecodeError, RecursionError):
            plain += map(_decode, unread)  # It keeps those before the first that is not plain.
        run, at = chunks[at : at + len(plain) + 1], at + len(plain) + 1
        # The first and the last stay as they are, for the ids and the tier that they bear.
        if len(plain) >= _FEWEST and (delta := _as_one(plain[1:-1])):
            run[1 : len(plain) - 1] = [msgspec.json.encode(_Plain((_Choice(delta),)))]
        result += run
    return result


def _as_one(chunks: list[_Plain]) -> _Delta | None:
    """None unless they all add to the same text, or to the same call's arguments."""
    deltas = [*map(_delta, chain.from_iterable(map(_choices, chunks)))]
    texts: dict[str, Any] = {
        name: text for name in _TEXTS if (text := "".join(_values(deltas, name)))
    }
    fragments = [*chain.from_iterable(_values(deltas, "tool_calls"))]
    calls = {*map(_index, fragments)}
    if len(texts) + len(calls) != 1:
        return None
    if texts:
        return _Delta(**texts)
    function = _Function("".join(map(_arguments, fragments)))
    return _Delta(tool_calls=(_Fragment(calls.pop(), function),))


def _values(deltas: list[_Delta], name: str) -> Iterator[Any]:
    return filter(None, map(attrgetter(name), deltas))
