"""JSON-RPC messages: from a line and to a line, with no I/O."""

import re
from codecs import BOM_UTF8
from typing import Any, Literal, TypeAlias, TypeVar, cast

import msgspec
from msgspec import UNSET, Struct, UnsetType

from runably_sdk import JsonObject, to_json_value
from runably_server._errors import ProtocolError, RpcErrorKind
from runably_server._params import RequestId

T = TypeVar("T")

PROTOCOL_VERSION = 1
"""The version that a client must name in `initialize`."""
MAX_MESSAGE_BYTES = 64 * 1024 * 1024
"""The largest message that a client may send."""
MAX_DEPTH = 128

_TOO_LONG = f"The message is longer than {MAX_MESSAGE_BYTES} bytes. Send less at a time."
_TOO_DEEP = f"The message is nested more than {MAX_DEPTH} deep. Flatten it."
_HEAD = 1024
_MEMBER = re.compile(rb'\s*[{,]\s*"(\w+)"\s*:\s*(?:(-?\d+)(?=\s*[,}])|"([ !#-\[\]-~]*)")?')


class Request(Struct, frozen=True):
    id: RequestId | UnsetType
    """Unset in a notification."""
    method: str
    params: object


class Response(Struct, frozen=True):
    id: RequestId | None
    result: object
    error: str | None


class BadRequest(Struct, frozen=True):
    id: RequestId | None
    error: ProtocolError


class BadResponse(Struct, frozen=True):
    id: RequestId
    error: ProtocolError


Incoming: TypeAlias = Request | Response | BadRequest | BadResponse


class _Failure(Struct):
    message: str


class _Envelope(Struct):
    jsonrpc: Literal["2.0"]
    id: RequestId | UnsetType | None = UNSET
    method: str | None = None
    params: Any = None
    result: Any = UNSET
    error: _Failure | None = None


def parse(line: bytearray) -> Incoming:
    if line.startswith(BOM_UTF8):
        del line[: len(BOM_UTF8)]
    try:
        return _classify(_decode(line))
    except ProtocolError as error:
        # Whoever waits on this message must hear of it, so its id is worth a second look.
        members = _leading_members(line[:_HEAD])
        request = members.get("id")
        if members.keys() & {"method", "params"}:
            return BadRequest(request, error)
        if request is not None and members.keys() & {"result", "error"}:
            return BadResponse(request, error)
        return BadRequest(None, error)  # An id alone could be of either side's numbering.


def convert(given: object, cls: type[T]) -> T:
    """Raises `msgspec.ValidationError`, even for an unknown field: it may be a misspelt `deny`."""
    value = msgspec.convert(given, cls)
    _refuse_unknown_fields(given, value, "$")
    return value


def encode(**members: object) -> bytes:
    return msgspec.json.encode({"jsonrpc": "2.0", **members}, enc_hook=to_json_value) + b"\n"


def _decode(line: bytearray) -> object:
    if len(line) > MAX_MESSAGE_BYTES:
        raise ProtocolError(RpcErrorKind.TOO_LARGE, _TOO_LONG)
    try:
        value = msgspec.json.decode(line)
    except RecursionError:
        raise ProtocolError(RpcErrorKind.TOO_LARGE, _TOO_DEEP) from None
    except ValueError as error:
        problem = f"The line is not JSON in UTF-8 ({error}). Send one message on each line."
        raise ProtocolError(RpcErrorKind.PARSE_ERROR, problem) from None
    if _is_too_deep(value):
        raise ProtocolError(RpcErrorKind.TOO_LARGE, _TOO_DEEP)
    return value


def _is_too_deep(value: object) -> bool:
    level: list[Any] = [[value]]
    for _ in range(MAX_DEPTH + 1):
        level = [
            item
            for each in level
            for item in (cast(JsonObject, each).values() if type(each) is dict else each)
            if type(item) in (dict, list)
        ]
        if not level:
            return False
    return True


def _classify(value: object) -> Request | Response:
    try:
        message = msgspec.convert(value, _Envelope)
    except msgspec.ValidationError as error:
        raise _not_json_rpc(str(error)) from None
    if message.method is not None and message.id is not None:
        return Request(message.id, message.method, {} if message.params is None else message.params)
    if message.id is not UNSET and (message.error or message.result is not UNSET):
        result: object = {} if message.result is None else message.result
        return Response(message.id, result, message.error.message if message.error else None)
    raise _not_json_rpc("It needs a `method` or else a `result` or `error`, and no null `id`")


def _not_json_rpc(problem: str) -> ProtocolError:
    message = f"The message is not a single JSON-RPC 2.0 request or response. {problem}."
    return ProtocolError(RpcErrorKind.INVALID_REQUEST, message)


def _refuse_unknown_fields(given: Any, value: object, path: str) -> None:
    """The SDK's own structs skip them, so that they can read what a later version stored."""
    if isinstance(value, tuple):
        for index, item in enumerate(cast("tuple[object, ...]", value)):
            _refuse_unknown_fields(given[index], item, f"{path}[{index}]")
    elif isinstance(value, Struct):
        for name in given:
            if name in value.__struct_fields__:
                _refuse_unknown_fields(given[name], getattr(value, name), f"{path}.{name}")
            elif name != value.__struct_config__.tag_field:
                raise msgspec.ValidationError(f"Unknown field `{name}` - at `{path}`")


def _leading_members(head: bytearray) -> dict[str, RequestId | None]:
    """An object's members, up to and including the first that is no integer or simple string."""
    members: dict[str, RequestId | None] = {}
    position = 0
    while found := _MEMBER.match(head, position):
        name, number, text = found.groups()
        if not number and text is None:
            return members | {name.decode(): None}
        members[name.decode()] = int(number) if number else text.decode()
        position = found.end()
    return members
