"""JSON values, and making values safe to encode."""

from typing import Any, TypeAlias, TypeVar, cast

import msgspec

JsonObject: TypeAlias = dict[str, Any]
"""A JSON object, as plain Python values."""
S = TypeVar("S", bound=msgspec.Struct)


def clean_text(text: str) -> str:
    """Replace lone surrogates, which no store or provider accepts, with "?"."""
    return text if text.isascii() else text.encode(errors="replace").decode()


def storable(value: S) -> S:
    """A copy of a value from outside the runtime, as it would come back from any store.

    Raises `TypeError` or `ValueError` if it holds something that JSON cannot.
    """
    try:
        data = msgspec.json.encode(value)
    except UnicodeEncodeError:
        data = msgspec.json.encode(_clean(msgspec.to_builtins(value, str_keys=True)))
    return msgspec.json.decode(data, type=type(value))


def _clean(value: object) -> object:
    match value:
        case str():
            return clean_text(value)
        case dict():
            items = cast("JsonObject", value).items()
            return {clean_text(key): _clean(item) for key, item in items}
        case list() | tuple():
            return [_clean(item) for item in cast("list[object]", value)]
        case _:
            return value
