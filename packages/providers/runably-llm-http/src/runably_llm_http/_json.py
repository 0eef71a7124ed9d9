"""JSON in and out, with no harm from the lone surrogates that msgspec refuses."""

import json
from collections.abc import Iterable
from typing import Any, Generic, TypeVar, cast

import msgspec

from runably_llm_http._errors import ProviderError
from runably_models import ErrorKind, JsonObject

T = TypeVar("T")
_UNREADABLE = (msgspec.DecodeError, ValueError, RecursionError)


def whole_text(text: str) -> str:
    """Join surrogate pairs into their characters, and replace lone halves."""
    if text.isascii():
        return text
    return text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")


class SplitText:
    """Text that streams in pieces, which may cut an emoji between its two surrogates."""

    def __init__(self) -> None:
        self._half = ""

    def feed(self, piece: str) -> str:
        if piece.isascii() and not self._half:
            return piece
        text, self._half = self._half + piece, ""
        if "\ud800" <= text[-1] <= "\udbff":
            text, self._half = text[:-1], text[-1]
        return whole_text(text)


class EventDecoder(Generic[T]):
    """Decodes an event's data. Its strings may hold lone surrogates, so mend those you pass on."""

    def __init__(self, shape: type[T]) -> None:
        self._shape = shape
        self._decode = msgspec.json.Decoder(shape, strict=False).decode

    def decode(self, data: bytes) -> T:
        try:
            return self._decode(data)
        except _UNREADABLE:
            text = data.decode(errors="replace")
        try:
            return msgspec.convert(json.loads(text), self._shape, strict=False)
        except _UNREADABLE as error:
            raise ProviderError(
                ErrorKind.INVALID_RESPONSE, f"It sent an unreadable event ({error}): {text}"
            ) from None


def encode_json(value: object) -> bytes:
    """Encode plain dicts, lists and scalars."""
    try:
        return msgspec.json.encode(value)
    except UnicodeEncodeError:
        return whole_text(json.dumps(value, ensure_ascii=False, separators=(",", ":"))).encode()


def json_body(fields: JsonObject, name: str, items: Iterable[bytes]) -> bytes:
    """`fields`, then under `name` an array of encoded items, which are copied only once.

    An item may be empty, or several values with commas between them.
    """
    head = fields.copy()
    head.pop(name, None)  # So that it comes last.
    head[name] = ()
    pieces = [*filter(None, items)] or [b""]
    pieces[0] = encode_json(head).removesuffix(b"]}") + pieces[0]
    pieces[-1] += b"]}"
    return b",".join(pieces)


def object_in(value: Any) -> JsonObject:
    """For shapes that change often: a part of another shape reads as empty, and breaks nothing."""
    return cast("JsonObject", value) if isinstance(value, dict) else {}


def objects_in(value: Any) -> list[JsonObject]:
    return [*map(object_in, cast("list[Any]", value))] if isinstance(value, list) else []
