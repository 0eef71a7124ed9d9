"""Java 17: a file for each record, sealed interface and set of constants, annotated for Jackson."""

import html
import json
import re
import textwrap
from collections.abc import Iterable, Iterator
from dataclasses import replace

from model import (
    NOTICE,
    Definition,
    Enum,
    Field,
    ListOf,
    MapOf,
    Named,
    Nullable,
    Protocol,
    Record,
    Scalar,
    Type,
    Union,
    camel,
)

_BOXED = {
    Scalar.STRING: "String",
    Scalar.INTEGER: "Long",
    Scalar.NUMBER: "Double",
    Scalar.BOOLEAN: "Boolean",
    Scalar.BYTES: "byte[]",
    Scalar.JSON: "Object",
}
_UNBOXED = {"Long": "long", "Double": "double", "Boolean": "boolean"}
_ANNOTATIONS = "Creator", "Include", "Property", "SubTypes", "TypeInfo", "Value"
_IMPORTS = [
    *(f"com.fasterxml.jackson.annotation.Json{name}" for name in _ANNOTATIONS),
    "com.fasterxml.jackson.databind.JsonNode",
    "java.util.List",
    "java.util.Map",
    "java.util.Objects",
    "java.util.concurrent.CompletableFuture",
]
_CLIENT_ERROR_KINDS = "server_missing", "server_failed", "closed", "run_incomplete"
_WATCHED = "SessionEvent", "Snapshot"
_UNTAGGED = "@JsonTypeInfo(use = JsonTypeInfo.Id.NONE)"
_KEYWORD = re.compile(
    "abstract|assert|boolean|break|byte|case|catch|char|class|const|continue|default|do|double|"
    "else|enum|extends|false|final|finally|float|for|goto|if|implements|import|instanceof|int|"
    "interface|long|native|new|null|package|private|protected|public|return|short|static|strictfp|"
    "super|switch|synchronized|this|throw|throws|transient|true|try|void|volatile|while"
)


def emit(protocol: Protocol) -> dict[str, str]:
    definitions = {name: _for_java(each) for name, each in protocol.definitions.items()}
    protocol = replace(protocol, definitions=definitions)
    sent = _sent(protocol)
    types: dict[str, Iterable[str]] = {
        "PlainCalls": _plain_calls(protocol),
        "WatchItem": [
            "/** What a watch gives: a snapshot of what is stored, or an event. */",
            f"public sealed interface WatchItem permits {', '.join(_WATCHED)} {{}}",
        ],
    }
    for name, definition in definitions.items():
        match definition:
            case Enum():
                types[name] = _constants(definition)
            case Union():
                types[name] = _interface(definition, protocol)
            case Record():
                types[name] = _record(definition, protocol, is_sent=name in sent)
    folder = "src/main/java/dev/runably/protocol"
    return {f"{folder}/{name}.java": _file(lines) for name, lines in types.items()}


def _for_java(definition: Definition) -> Definition:
    match definition:
        case Enum(name="RpcErrorKind"):
            return replace(definition, values=definition.values + _CLIENT_ERROR_KINDS)
        case Record():
            # The client fills these in from its tools, so that none can lack its function.
            tools = ListOf(Named("ToolDefinition"))
            kept = tuple(field for field in definition.fields if field.type != tools)
            return replace(definition, fields=kept)
        case _:
            return definition


def _sent(protocol: Protocol) -> set[str]:
    """The types that a client has reason to build."""
    names = {"ToolDefinition"}

    def visit(type_: Type) -> None:
        match type_:
            case ListOf(inner) | MapOf(inner) | Nullable(inner):
                visit(inner)
            case Named(name) if name not in names:
                names.add(name)
                for member in _members(protocol.definitions[name]):
                    visit(member)
            case _:
                pass

    results = [method.result for method in protocol.client_methods if method.result]
    for name in [*results, *(method.params for method in protocol.server_methods)]:
        visit(Named(name))
    return names


def _members(definition: Definition) -> list[Type]:
    match definition:
        case Enum():
            return []
        case Union():
            return [Named(variant) for variant in definition.variants.values()]
        case Record():
            return [field.type for field in definition.fields]


def _file(lines: Iterable[str]) -> str:
    body = "\n".join(lines)
    code = re.sub(r"(?s)/\*\*.*?\*/", "", body)
    used = [name for name in _IMPORTS if re.search(rf"\b{name.rpartition('.')[2]}\b", code)]
    imports = "\n".join(f"import {name};" for name in used)
    sections = f"// {NOTICE}\npackage dev.runably.protocol;", imports, body
    return "\n\n".join(filter(None, sections)) + "\n"


def _constants(enum: Enum) -> Iterator[str]:
    name = enum.name
    why = "This is no enum, since a newer server may send other values. == works on the constants."
    yield from _comment(f"{enum.doc} {why}")
    yield f"public final class {name} {{"
    for value in enum.values:
        yield f'  public static final {name} {_constant(value)} = new {name}("{value}");'
    yield "\n  private final String value;\n"
    yield f"  private {name}(String value) {{\n    this.value = value;\n  }}\n"
    yield "  @JsonCreator(mode = JsonCreator.Mode.DELEGATING)"
    yield f"  public static {name} of(String value) {{\n    return switch (value) {{"
    for value in enum.values:
        yield f'      case "{value}" -> {_constant(value)};'
    yield f"      default -> new {name}(value);\n    }};\n  }}\n"
    yield "  /** As on the wire. */\n  @JsonValue\n  @Override"
    yield "  public String toString() {\n    return value;\n  }\n"
    yield "  @Override\n  public boolean equals(Object other) {"
    yield f"    return other instanceof {name} that && value.equals(that.value);\n  }}\n"
    yield "  @Override\n  public int hashCode() {\n    return value.hashCode();\n  }\n}"


def _interface(union: Union, protocol: Protocol) -> Iterator[str]:
    name, variants = union.name, union.variants.values()
    strings = [
        {_name(f) for f in protocol.fields_of(variant) if f.type is Scalar.STRING and f.required}
        for variant in variants
    ]
    first = protocol.fields_of(next(iter(variants)))
    shared = [field for field in first if all(_name(field) in each for each in strings)]
    accessors = {union.tag_field: union.tag_field} | {_name(f): f.name for f in shared}

    yield from _comment(union.doc)
    yield "@JsonTypeInfo(\n    use = JsonTypeInfo.Id.NAME,"
    yield "    include = JsonTypeInfo.As.EXISTING_PROPERTY,"
    yield f'    property = "{union.tag_field}",\n    visible = true,'
    yield f"    defaultImpl = {name}.Unknown.class)\n@JsonSubTypes({{"
    for tag, variant in union.variants.items():
        yield f'  @JsonSubTypes.Type(name = "{tag}", value = {variant}.class),'
    yield f"}})\npublic sealed interface {name}{' extends WatchItem' if name in _WATCHED else ''}"
    yield "    permits " + ",\n        ".join([*variants, f"{name}.Unknown"]) + " {"
    for accessor in accessors:
        yield f"  String {accessor}();\n"
    yield f"  /** One from a newer server. */\n  {_UNTAGGED}"
    yield f"  record Unknown(@JsonValue JsonNode json) implements {name} {{"
    yield "    @JsonCreator(mode = JsonCreator.Mode.DELEGATING)\n    public Unknown {}"
    for accessor, key in accessors.items():
        yield f"\n    @Override\n    public String {accessor}() {{"
        yield f'      return json.path("{key}").asText();\n    }}'
    yield "  }\n}"


def _record(record: Record, protocol: Protocol, *, is_sent: bool) -> Iterator[str]:
    name, fields = record.name, record.fields
    parents = [union.name for union in protocol.unions_of(record)]
    parents += ["WatchItem"] if name in _WATCHED else []
    docs = [(field, _field_doc(field)) for field in fields]
    yield from _comment(record.doc, tags=[f"@param {_name(f)} {doc}" for f, doc in docs if doc])
    if parents:
        yield _UNTAGGED
    components = ",".join(f"\n    {_annotations(field)} {_declared(field)}" for field in fields)
    implements = f"\n    implements {', '.join(parents)}" if parents else ""
    yield f"public record {name}({components}){implements} {{"

    if defaults := [(_name(f), value) for f in fields if (value := _default(f))]:
        yield f"\n  public {name} {{"
        for each, value in defaults:
            yield f"    {each} = Objects.requireNonNullElse({each}, {value});"
        yield "  }"
    if record.tag:
        yield f'\n  @JsonProperty("{record.tag.field}")\n  public String {record.tag.field}() {{'
        yield f'    return "{record.tag.value}";\n  }}'
    optional = [field for field in fields if not field.required]
    if is_sent and optional:
        values = (_name(field) if field.required else _absent(field) for field in fields)
        yield f"\n  public {name}({_parameters(fields)}) {{\n    this({', '.join(values)});\n  }}"
        if len(optional) == len(fields) > 1:  # So that code outlives the adding of a second field.
            first, *rest = fields
            values = ", ".join([_name(first), *map(_absent, rest)])
            yield f"\n  public {name}({_declared(first)}) {{\n    this({values});\n  }}"
    if is_sent and len(optional) > 1:
        yield from _builder(record, optional)
    yield "}"


def _builder(record: Record, optional: list[Field]) -> Iterator[str]:
    yield f"\n  public static Builder builder({_parameters(record.fields)}) {{"
    yield "    var builder = new Builder();"
    for field in record.fields:
        if field.required:
            yield f"    builder.{_name(field)} = {_name(field)};"
    yield "    return builder;\n  }\n\n  public static final class Builder {"
    for field in record.fields:
        yield f"    private {_declared(field)};"
    yield "\n    private Builder() {}"
    for field in optional:
        name = _name(field)
        yield ""
        yield from _comment(field.doc, "    ")
        type_ = _boxed(field.type)
        yield f"    public Builder {name}({_UNBOXED.get(type_, type_)} {name}) {{"
        yield f"      this.{name} = {name};\n      return this;\n    }}"
    yield f"\n    public {record.name} build() {{"
    yield f"      return new {record.name}({', '.join(map(_name, record.fields))});\n    }}\n  }}"


def _plain_calls(protocol: Protocol) -> Iterator[str]:
    yield "/** The methods that are one request and one response. */"
    yield "public abstract class PlainCalls {"
    yield f"  public static final int PROTOCOL_VERSION = {protocol.version};\n"
    yield "  protected PlainCalls() {}\n"
    yield "  protected abstract <R> CompletableFuture<R> call("
    yield "      String method, Object params, Class<R> result);"
    for method in protocol.plain_methods:
        fields = protocol.fields_of(method.params)
        required = ", ".join(_name(field) for field in fields if field.required)
        overloads = {_parameters(fields): f"new {method.params}({required})"}
        if not all(field.required for field in fields):
            overloads[f"{method.params} params"] = "params"
        for parameters, params in overloads.items():
            yield ""
            yield from _comment(method.doc, "  ")
            future = f"CompletableFuture<{method.result}>"
            yield f"  public {future} {camel(method.name)}({parameters}) {{"
            yield f'    return call("{method.name}", {params}, {method.result}.class);\n  }}'
    yield "}"


def _name(field: Field) -> str:
    if field.name == "wait":  # Every object has a method of that name.
        return "waitId" if field.type is Scalar.STRING else "waitInfo"
    name = camel(field.name)
    return f"{name}Value" if _KEYWORD.fullmatch(name) else name


def _constant(value: str) -> str:
    return value.upper().replace("-", "_")


def _annotations(field: Field) -> str:
    omitted = "" if field.required else " @JsonInclude(JsonInclude.Include.NON_NULL)"
    return f'@JsonProperty("{field.name}"){omitted}'


def _parameters(fields: Iterable[Field]) -> str:
    return ", ".join(_declared(field) for field in fields if field.required)


def _declared(field: Field) -> str:
    type_ = _boxed(field.type)
    return f"{_UNBOXED[type_] if _is_primitive(field) else type_} {_name(field)}"


def _is_primitive(field: Field) -> bool:
    """It cannot be null, and Java's zero is right for one that is left out."""
    is_scalar = field.type in (Scalar.INTEGER, Scalar.NUMBER, Scalar.BOOLEAN)
    return is_scalar and (field.required or field.default == 0)


def _absent(field: Field) -> str:
    return json.dumps(field.default) if _is_primitive(field) else "null"


def _default(field: Field) -> str | None:
    """What takes the place of null."""
    if field.required or _is_primitive(field):
        return None
    match field.type, field.default:
        case ListOf(), None | []:
            return "List.of()"
        case MapOf(), default if not default:
            return "Map.of()"
        case _, None:
            return None
        case Named(name), str(value):
            return f"{name}.{_constant(value)}"
        case Named(name), default if default == {}:
            return f"new {name}()"
        case Scalar.INTEGER, value:
            return f"{value}L"
        case Scalar(), value:
            return json.dumps(value)
        case _:
            raise ValueError(f"Java has no value for the default of {field}.")


def _boxed(type_: Type) -> str:
    match type_:
        case Scalar():
            return _BOXED[type_]
        case ListOf(item):
            return f"List<{_boxed(item)}>"
        case MapOf(value):
            return f"Map<String, {_boxed(value)}>"
        case Nullable(inner):
            return _boxed(inner)
        case Named(name):
            return name


def _field_doc(field: Field) -> str:
    return f"{field.doc}{' May be null.' if isinstance(field.type, Nullable) else ''}".strip()


def _comment(text: str, indent: str = "", tags: Iterable[str] = ()) -> list[str]:
    def wrap(paragraph: str) -> list[str]:
        escaped = html.escape(paragraph.strip(), quote=False)
        escaped = re.sub(r"(?<!^)@|\\|(?<=\*)/", lambda found: f"&#{ord(found[0])};", escaped)
        marked = re.sub(r"`([^`]+)`", r"<code>\1</code>", escaped)
        return textwrap.wrap(marked, 90, break_on_hyphens=False, break_long_words=False)

    lines = [line for paragraph in (text, *tags) for line in wrap(paragraph)]
    if len(lines) > 1:
        return [f"{indent}/**", *(f"{indent} * {line}" for line in lines), f"{indent} */"]
    return [f"{indent}/** {line} */" for line in lines]
