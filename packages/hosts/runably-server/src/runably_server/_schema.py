"""The protocol as JSON Schema, in a form that suits code generators.

msgspec's own leaves unions unnamed, and drops what is written below a field.
"""

import json
from collections.abc import Iterable
from enum import Enum
from types import NoneType
from typing import Any, get_origin

import msgspec
from msgspec import inspect as types

from runably_sdk import JsonObject
from runably_server._callbacks import CLIENT_METHODS, Method
from runably_server._descriptions import ALIASES, describe
from runably_server._errors import RpcError, RpcErrorKind
from runably_server._messages import MAX_DEPTH, MAX_MESSAGE_BYTES, PROTOCOL_VERSION
from runably_server._server import SERVER_METHODS

_PLAIN: dict[type, JsonObject] = {
    types.AnyType: {},
    types.BoolType: {"type": "boolean"},
    types.BytesType: {"type": "string", "contentEncoding": "base64"},
    types.FloatType: {"type": "number"},
    types.IntType: {"type": "integer"},
    types.StrType: {"type": "string"},
}


def schema_text() -> str:
    definitions = _Definitions()
    # What a client sends comes first: there, a field that has a default may be left out.
    for cls in [each.params for each in SERVER_METHODS] + [each.result for each in CLIENT_METHODS]:
        definitions.reference(cls)
    definitions.only_the_server_sends = True
    document = {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "The Runably protocol",
        "description": "JSON-RPC 2.0, one message on each line. This file is generated.",
        "protocol_version": PROTOCOL_VERSION,
        "limits": {"max_message_bytes": MAX_MESSAGE_BYTES, "max_depth": MAX_DEPTH},
        "server_methods": [_row(method, definitions) for method in SERVER_METHODS],
        "client_methods": [_row(method, definitions) for method in CLIENT_METHODS],
        "error": definitions.reference(RpcError),
        "error_kinds": [
            {"kind": kind, "code": kind.code, "description": describe(RpcErrorKind, kind.name)}
            for kind in RpcErrorKind
        ],
        "$defs": dict(sorted(definitions.by_name.items())),
    }
    return json.dumps(document, indent=2) + "\n"


def _row(method: Method[Any, Any], definitions: "_Definitions") -> JsonObject:
    return {
        "name": method.name,
        "description": method.description,
        "notification": method.result is NoneType,
        "params": definitions.reference(method.params),
        "result": definitions.reference(method.result),
    }


class _Definitions:
    def __init__(self) -> None:
        self.by_name: dict[str, JsonObject] = {}
        self.only_the_server_sends = False
        self._owners: dict[str, object] = {}
        self._aliases = {
            _identity(_members(types.type_info(alias))): (name, text)
            for name, alias, text in ALIASES
        }

    def reference(self, cls: type) -> JsonObject | None:
        return None if cls is NoneType else self._of(types.type_info(cls))

    def _of(self, info: types.Type) -> JsonObject:
        match info:
            case types.UnionType(includes_none=True):
                rest = _members(info)
                inner = rest[0] if len(rest) == 1 else types.UnionType(tuple(rest))
                return {"anyOf": [self._of(inner), {"type": "null"}]}
            case types.ListType(item) | types.VarTupleType(item):
                return {"type": "array", "items": self._of(item)}
            case types.DictType(value_type=types.AnyType()):
                return {"type": "object"}
            case types.DictType(value_type=value):
                return {"type": "object", "additionalProperties": self._of(value)}
            case types.StructType(cls) | types.EnumType(cls):
                cls = get_origin(cls) or cls
                return self._named(cls.__name__, cls, describe(cls), info)
            case types.UnionType() | types.LiteralType():
                identity = _identity(_members(info))
                name, text = self._aliases[identity]
                return self._named(name, identity, text, info)
            case _:
                return _PLAIN[type(info)]

    def _named(self, name: str, owner: object, text: str | None, info: types.Type) -> JsonObject:
        assert self._owners.setdefault(name, owner) == owner, f"Two types are named {name}."
        if name not in self.by_name:
            self.by_name[name] = {"description": text} if text else {}
            self.by_name[name] |= self._definition(info)
        return {"$ref": f"#/$defs/{name}"}

    def _definition(self, info: types.Type) -> JsonObject:
        match info:
            case types.StructType():
                return self._struct(info)
            case types.EnumType(cls):
                values: Iterable[Enum] = cls
                return {"type": "string", "enum": [each.value for each in values]}
            case types.LiteralType(literals):
                return {"type": "string", "enum": list(literals)}
            case _:
                return self._union(_members(info))

    def _union(self, members: list[types.Type]) -> JsonObject:
        if not (structs := [each for each in members if isinstance(each, types.StructType)]):
            return {"type": [self._of(each)["type"] for each in members]}
        mapping = {each.tag: self._of(each)["$ref"] for each in structs}
        return {
            "oneOf": [{"$ref": target} for target in mapping.values()],
            "discriminator": {"propertyName": structs[0].tag_field, "mapping": mapping},
        }

    def _struct(self, info: types.StructType) -> JsonObject:
        cls: Any = get_origin(info.cls) or info.cls
        all_are_sent = self.only_the_server_sends and not cls.__struct_config__.omit_defaults
        tag = {info.tag_field: {"type": "string", "const": info.tag}} if info.tag_field else {}
        properties: JsonObject = dict(tag)
        required = list(tag)
        for field, declared in zip(info.fields, msgspec.structs.fields(cls), strict=True):
            schema = properties[field.name] = dict(self._of(field.type))
            if text := describe(cls, field.name):
                schema["description"] = text
            if field.required or (all_are_sent and declared.default is not msgspec.UNSET):
                required.append(field.name)
            elif field.default not in (msgspec.NODEFAULT, None):
                schema["default"] = msgspec.to_builtins(field.default)
        return {"type": "object", "properties": properties, "required": required}


def _members(info: types.Type) -> list[types.Type]:
    members = info.types if isinstance(info, types.UnionType) else [info]
    return [each for each in members if not isinstance(each, types.NoneType)]


def _identity(members: list[types.Type]) -> frozenset[object]:
    return frozenset(getattr(each, "cls", None) or repr(each) for each in members)
