"""TypeScript. Fields keep their wire names, so a parsed message is already a typed value."""

import json
import textwrap
from collections.abc import Iterator

from model import (
    NOTICE,
    Definition,
    Enum,
    Field,
    ListOf,
    MapOf,
    Method,
    Named,
    Nullable,
    Protocol,
    Record,
    Scalar,
    Type,
    Union,
    camel,
)

_SCALARS = {
    Scalar.STRING: "string",
    Scalar.INTEGER: "number",
    Scalar.NUMBER: "number",
    Scalar.BOOLEAN: "boolean",
    Scalar.BYTES: "Base64",
    Scalar.JSON: "unknown",
}


def emit(protocol: Protocol) -> dict[str, str]:
    sections = [
        [f"// {NOTICE}"],
        [f"export const PROTOCOL_VERSION = {protocol.version};"],
        ["export type Base64 = string;"],
        *map(_definition, protocol.definitions.values()),
        _table("ServerMethods", protocol.server_methods),
        _table("ClientMethods", protocol.client_methods),
        _plain_calls(protocol),
    ]
    return {"src/protocol.ts": "\n\n".join("\n".join(lines) for lines in sections) + "\n"}


def _definition(definition: Definition) -> Iterator[str]:
    yield from _comment(definition.doc)
    match definition:
        case Enum(name, _, values):
            yield _choice(name, [json.dumps(value) for value in values])
        case Union(name, _, _, variants):
            yield _choice(name, list(variants.values()))
        case Record(name, _, (), None):
            yield f"export type {name} = Record<string, never>;"
        case Record(name, _, fields, tag):
            yield f"export interface {name} {{"
            if tag:
                yield f'  {tag.field}: "{tag.value}";'
            for field in fields:
                yield from _field(field)
            yield "}"


def _choice(name: str, options: list[str]) -> str:
    return f"export type {name} =" + "".join(f"\n  | {option}" for option in options) + ";"


def _field(field: Field) -> Iterator[str]:
    default = f" By default, {json.dumps(field.default)}." if field.default else ""
    yield from _comment(field.doc + default, "  ")
    yield f"  {field.name}{'' if field.required else '?'}: {_type(field.type)};"


def _type(type_: Type) -> str:
    match type_:
        case Scalar():
            return _SCALARS[type_]
        case ListOf(item):
            return f"({_type(item)})[]" if isinstance(item, Nullable) else f"{_type(item)}[]"
        case MapOf(value):
            return f"Record<string, {_type(value)}>"
        case Nullable(inner):
            return f"{_type(inner)} | null"
        case Named(name):
            return name


def _table(name: str, methods: tuple[Method, ...]) -> Iterator[str]:
    yield f"export interface {name} {{"
    for method in methods:
        yield from _comment(method.doc, "  ")
        yield f"  {method.name}: {{ params: {method.params}; result: {method.result or 'never'} }};"
    yield "}"


def _plain_calls(protocol: Protocol) -> Iterator[str]:
    yield "export interface CallOptions {"
    yield "  /** Cancels the call. Once the server has stopped it, it rejects with the reason. */"
    yield "  signal?: AbortSignal;"
    yield "}\n"
    yield "/** The methods that are one request and one response. */"
    yield "export abstract class PlainCalls {"
    yield "  protected abstract call<M extends keyof ServerMethods>("
    yield '    method: M,\n    params: ServerMethods[M]["params"],\n    options?: CallOptions,'
    yield '  ): Promise<ServerMethods[M]["result"]>;'
    for method in protocol.plain_methods:
        required = any(field.required for field in protocol.fields_of(method.params))
        params = f"params: {method.params}{'' if required else ' = {}'}"
        yield ""
        yield from _comment(method.doc, "  ")
        yield f"  {camel(method.name)}({params}, options?: CallOptions) {{"
        yield f'    return this.call("{method.name}", params, options);'
        yield "  }"
    yield "}"


def _comment(text: str, indent: str = "") -> list[str]:
    lines = textwrap.wrap(text.strip().replace("*/", "*\\/"), 90, break_on_hyphens=False)
    if len(lines) > 1:
        return [f"{indent}/**", *(f"{indent} * {line}" for line in lines), f"{indent} */"]
    return [f"{indent}/** {line} */" for line in lines]
