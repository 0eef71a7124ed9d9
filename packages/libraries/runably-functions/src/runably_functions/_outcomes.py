"""What the model is told of a function's return value."""

import json
from collections.abc import Iterator
from itertools import islice
from typing import cast

import msgspec

from runably_functions._json_values import plainer
from runably_models import Attachment, TextPart, ToolOutcome, ToolSuccess, clean_text

_MAX_YIELDED = 1_000_000


def to_outcome(value: object, *, final: bool = False) -> ToolOutcome:
    if isinstance(value, ToolOutcome):
        return value
    if final:
        encoded = _json(value)
        return ToolSuccess(_text(value) if isinstance(value, str) else encoded, final=encoded)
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
    plain = msgspec.to_builtins(value, str_keys=True, enc_hook=_drained)
    # Unlike msgspec, this encoder lets a lone surrogate through to be replaced.
    return clean_text(json.dumps(plain, ensure_ascii=False, separators=(",", ":")))


def _drained(value: object) -> object:
    """A result is read once, so it may hold a cursor, a `map` or a generator."""
    if not isinstance(value, Iterator):
        return plainer(value)
    items = list(islice(cast(Iterator[object], value), _MAX_YIELDED + 1))
    if len(items) > _MAX_YIELDED:
        raise ValueError(f"it yields more than {_MAX_YIELDED:,} items")
    return items
