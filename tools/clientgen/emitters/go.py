"""Go, laid out as gofmt would. A union is a sealed interface, and what may be null is a pointer."""

import json
import re
import textwrap
from collections.abc import Iterator
from dataclasses import replace

from model import (
    NOTICE,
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
    pascal,
)

_SCALARS = {
    Scalar.STRING: "string",
    Scalar.INTEGER: "int",
    Scalar.NUMBER: "float64",
    Scalar.BOOLEAN: "bool",
    Scalar.BYTES: "[]byte",
    Scalar.JSON: "any",
}
_INITIALISMS = {"Id": "ID", "Mcp": "MCP", "Pdfs": "PDFs", "Rpc": "RPC", "Url": "URL"}


def emit(protocol: Protocol) -> dict[str, str]:
    protocol = _with_snapshot_as_event(protocol)
    types = [f"const protocolVersion = {protocol.version}"]
    codecs: list[str] = []
    for definition in protocol.definitions.values():
        match definition:
            case Enum():
                types += _enum(definition)
            case Union():
                types.append(_interface(definition))
                codecs += _union_codec(definition)
            case Record():
                types.append(_struct(protocol, definition))
                codecs += _record_codec(protocol, definition)
    calls = [_call(protocol, method) for method in protocol.plain_methods]
    return {
        "protocol_types.go": _file(types),
        "protocol_json.go": _file(codecs),
        "protocol_calls.go": _file(['import "context"', *calls, *_handlers(protocol)]),
    }


def _with_snapshot_as_event(protocol: Protocol) -> Protocol:
    """So that a watch yields one type."""
    events = protocol.definitions["SessionEvent"]
    assert isinstance(events, Union)
    events = replace(events, variants=events.variants | {"snapshot": "Snapshot"})
    return replace(protocol, definitions=protocol.definitions | {events.name: events})


def _file(declarations: list[str]) -> str:
    return "\n\n".join([f"// {NOTICE}", "package runably", *declarations]) + "\n"


def _enum(enum: Enum) -> list[str]:
    name = _name(enum.name)
    prefix = "Err" if name == "Kind" else name
    rows = [[prefix + _name(pascal(value)), name, f'= "{value}"'] for value in enum.values]
    return [
        f"{_comment(enum.doc)}type {name} string",
        f"// A newer server may send other values.\nconst (\n{_columns(rows)})",
    ]


def _interface(union: Union) -> str:
    variants = ", ".join(f"[{_name(variant)}]" for variant in union.variants.values())
    doc = _comment(f"{union.doc} It holds one of {variants} or [Unknown].")
    return f"{doc}type {union.name} interface{{ is{union.name}() }}"


def _struct(protocol: Protocol, record: Record) -> str:
    head = f"{_comment(record.doc)}type {_name(record.name)} struct"
    if not record.fields:
        return head + "{}"
    # gofmt aligns each stretch of fields that no comment interrupts.
    stretches: list[tuple[str, list[list[str]]]] = []
    for field in record.fields:
        default = f" By default, {json.dumps(field.default)}." if field.default else ""
        comment = _comment(field.doc + default, "\t")
        if comment or not stretches:
            stretches.append((comment, []))
        tag = f'`json:"{field.name}{"" if field.required else ",omitzero"}"`'
        stretches[-1][1].append([_name(pascal(field.name)), _field_type(protocol, field), tag])
    body = "".join(comment + _columns(rows) for comment, rows in stretches)
    return f"{head} {{\n{body}}}"


def _field_type(protocol: Protocol, field: Field) -> str:
    # A zero is left out, so it could not be told from any other default.
    can_be_zero = field.default and isinstance(field.type, Scalar)
    return _type(protocol, Nullable(field.type) if can_be_zero else field.type)


def _type(protocol: Protocol, type_: Type) -> str:
    match type_:
        case Scalar():
            return _SCALARS[type_]
        case ListOf(item):
            return f"[]{_type(protocol, item)}"
        case MapOf(value):
            return f"map[string]{_type(protocol, value)}"
        case Nullable(inner):
            has_nil = isinstance(inner, ListOf | MapOf) or _union_decoding(protocol, inner)
            return ("" if has_nil else "*") + _type(protocol, inner)
        case Named(name):
            return "Tool" if name == "ToolDefinition" else _name(name)


def _union_decoding(protocol: Protocol, type_: Type) -> tuple[str, str] | None:
    """The helper that fills a field of this type, and the union that it holds, if any."""
    match type_:
        case Nullable(inner):
            return _union_decoding(protocol, inner)
        case Named(name) if isinstance(protocol.definitions[name], Union):
            return "one", name
        case ListOf(Named(name)) if isinstance(protocol.definitions[name], Union):
            return "many", name
        case _:
            return None


def _union_codec(union: Union) -> Iterator[str]:
    yield f"func (Unknown) is{union.name}() {{}}"
    cases = "".join(
        f'\tcase "{tag}":\n\t\treturn decodeAs[{_name(variant)}](data)\n'
        for tag, variant in union.variants.items()
    )
    yield (
        f"func decode{union.name}(data []byte) ({union.name}, error) {{\n"
        f'\ttag, err := tagOf(data, "{union.tag_field}")\n'
        f"\tswitch tag {{\n{cases}\t}}\n"
        "\treturn unknown(tag, data), err\n}"
    )


def _record_codec(protocol: Protocol, record: Record) -> Iterator[str]:
    name = _name(record.name)
    for union in protocol.unions_of(record):
        yield f"func ({name}) is{union.name}() {{}}"
    if tag := record.tag:
        yield (
            f"func (v {name}) MarshalJSON() ([]byte, error) {{\n\ttype plain {name}\n"
            f'\treturn encode(struct {{\n\t\tTag string `json:"{tag.field}"`\n\t\tplain\n'
            f'\t}}{{"{tag.value}", plain(v)}})\n}}'
        )
    rows: list[list[str]] = []
    values = ["(*plain)(v)"]
    for field in record.fields:
        if decoding := _union_decoding(protocol, field.type):
            member = _name(pascal(field.name))
            rows.append([member, "decoder", f'`json:"{field.name}"`'])
            values.append(f"{decoding[0]}(&v.{member}, decode{decoding[1]})")
    if rows:
        members = textwrap.indent(_columns(rows), "\t")
        yield (
            f"func (v *{name}) UnmarshalJSON(data []byte) error {{\n\ttype plain {name}\n"
            f"\treturn decode(data, &struct {{\n\t\t*plain\n{members}"
            f"\t}}{{{', '.join(values)}}})\n}}"
        )


def _call(protocol: Protocol, method: Method) -> str:
    has_params = protocol.fields_of(method.params)
    taken = f", params {method.params}" if has_params else ""
    given = "params" if has_params else f"{method.params}{{}}"
    call = f'call[{method.result}](ctx, c, "{method.name}", {given})'
    head = f"{_comment(method.doc)}func (c *Client) {pascal(method.name)}"
    head += f"(ctx context.Context{taken})"
    if method.result == "Done":
        return f"{head} error {{\n\t_, err := {call}\n\treturn err\n}}"
    return f"{head} ({method.result}, error) {{\n\treturn {call}\n}}"


def _handlers(protocol: Protocol) -> Iterator[str]:
    names = protocol.definitions["Handler"]
    assert isinstance(names, Enum)
    fields = additions = ""
    for method in protocol.client_methods:
        if method.name in names.values:
            name = pascal(method.name)
            fields += _comment(method.doc, "\t")
            fields += f"\t{name} func(context.Context, {method.params}) ({method.result}, error)\n"
            additions += f"\thandle(all, Handler{name}, h.{name})\n"
    doc = "Handlers are hooks, permission decisions and questions for a person. Any may be nil."
    yield f"{_comment(doc)}type Handlers struct {{\n{fields}}}"
    yield (
        "func (h Handlers) byName() map[Handler]handler {\n"
        f"\tall := map[Handler]handler{{}}\n{additions}\treturn all\n}}"
    )


def _name(name: str) -> str:
    if name == "RpcErrorKind":
        return "Kind"  # It has the client's own kinds too.
    return re.sub("[A-Z][a-z]+", lambda word: _INITIALISMS.get(word[0], word[0]), name)


def _columns(rows: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "".join(f"\t{' '.join(map(str.ljust, row, widths)).rstrip()}\n" for row in rows)


def _comment(text: str, indent: str = "") -> str:
    lines = textwrap.wrap(text.strip(), 90, break_on_hyphens=False)
    return "".join(f"{indent}// {line}\n" for line in lines)
