"""What the model is told of a function's return value."""

import json
from collections.abc import Iterator
from itertools import islice
from typing import Any, cast

import msgspec

from runably_functions._json_values import plainer
from runably_models import Attachment, TextPart, ToolOutcome, ToolSuccess, clean_text

_MAX_YIELDED = 1_000_000
# Unlike msgspec, this encoder lets a lone surrogate through to be replaced.
_encoded = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode


def to_outcome(value: object, *, final: bool = False) -> ToolOutcome:
    if isinstance(value, ToolOutcome):
        return value
    if final:
        encoded = _json(value)
        return ToolSuccess(_text(value) if isinstance(value, str) else encoded, final=encoded)
    if isinstance(value, str):
        return ToolSuccess(_text(value))
    if value is None:
        return ToolSuccess("The call succeeded and returned nothing.")
    items = cast(list[object], value) if isinstance(value, list | tuple) else [value]
    if attachments := tuple(item for item in items if isinstance(item, Attachment)):
        text = "\n".join(_text(item) for item in items if not isinstance(item, Attachment))
        return ToolSuccess(text or "The result is attached.", attachments=attachments)
    return ToolSuccess(_text(cast(object, value)))


def _text(value: object) -> str:
    if isinstance(value, TextPart):
        value = value.text
    if isinstance(value, str):
        return clean_text(str.__str__(value))  # A plain `str`, since a subclass cannot be stored.
    return _json(value)


def _json(value: object) -> str:
    plain = msgspec.to_builtins(value, enc_hook=_drained)
    try:
        return clean_text(_encoded(plain))
    except TypeError:
        return clean_text(_encoded(_with_text_keys(plain)))


def _with_text_keys(value: Any) -> object:
    """What is grouped by two columns has tuples for keys."""
    if isinstance(value, list | tuple):
        return [_with_text_keys(item) for item in cast(list[object], value)]
    if not isinstance(value, dict):
        return value
    items = cast(dict[object, object], value).items()
    return {k if isinstance(k, str) else _encoded(k): _with_text_keys(v) for k, v in items}


def _drained(value: object) -> object:
    """A result is read once, so it may hold a cursor, a `map` or a generator."""
    if not isinstance(value, Iterator):
        return plainer(value)
    items = list(islice(cast(Iterator[object], value), _MAX_YIELDED + 1))
    if len(items) > _MAX_YIELDED:
        raise ValueError(f"it yields more than {_MAX_YIELDED:,} items")
    return items
