"""Types as pydantic reads them. Importing it is slow, so this module is loaded on first need."""

import re
import sys
import threading
from collections.abc import Callable, Generator
from contextlib import contextmanager
from inspect import Parameter
from types import UnionType, new_class
from typing import Annotated, Any, Generic, NotRequired, Required, Union, cast, get_args, get_origin

import msgspec
import pydantic
import typing_extensions
from pydantic import GetCoreSchemaHandler, TypeAdapter
from pydantic.fields import FieldInfo
from pydantic.json_schema import GenerateJsonSchema
from pydantic_core import CoreSchema, PydanticUndefined, SchemaError, core_schema

from runably_functions._annotations import (
    FIELD_KEYS,
    hints,
    is_pydantic_class,
    is_typed_dict,
    needs_pydantic,
    parts,
)
from runably_functions._msgspec import MsgspecType
from runably_functions._schemas import hoist, standalone
from runably_models import JsonObject

_HOOK = "__get_pydantic_core_schema__"
_FOREIGN = "x-msgspec"
_SAID_OF_A_VALUE = ("title", "description", "examples", "json_schema_extra", "discriminator")
_lending = threading.RLock()


class PydanticType:
    def __init__(self, annotation: object) -> None:
        try:
            with _hooks_lent(annotation):
                self._adapter: Any = TypeAdapter(_without_meta(annotation))
        except pydantic.PydanticSchemaGenerationError as error:
            raise TypeError(str(error).partition(". Set `arbitrary")[0]) from error
        except SchemaError as error:
            raise TypeError(str(error).rpartition("\n")[2].strip()) from error

    def schema(self) -> JsonObject:
        definitions: JsonObject = {}
        root = hoist(self._adapter.json_schema(schema_generator=_Generator), definitions)
        foreign: JsonObject = dict(definitions)
        root, own = _embedded([root, definitions], foreign)
        return standalone(root, foreign | own)

    def convert(self, value: object) -> Any:
        """Raises `ValueError`, with every problem on one line."""
        try:
            # As JSON, or a strict model would refuse a date that is written as a string.
            return self._adapter.validate_json(msgspec.json.encode(value))
        except pydantic.ValidationError as error:
            raise ValueError("; ".join(map(_problem, error.errors()))) from error

    def dump(self, value: object, fallback: Callable[[object], object]) -> Any:
        return self._adapter.dump_python(value, mode="json", by_alias=True, fallback=fallback)


def split_field(annotation: Any, default: Any) -> tuple[object, FieldInfo]:
    """A parameter's type with all that its `Field` says of the value, and the rest of that."""
    default = PydanticUndefined if default is Parameter.empty else default
    field = FieldInfo.from_annotated_attribute(annotation, default)
    said = {key: value for key in _SAID_OF_A_VALUE if (value := getattr(field, key)) is not None}
    return Annotated[field.annotation, *field.metadata, pydantic.Field(**said)], field


class _Generator(GenerateJsonSchema):
    def decimal_schema(self, schema: core_schema.DecimalSchema) -> JsonObject:
        written = super().decimal_schema(schema)
        written["anyOf"][-1] = {"type": "string", "format": "decimal"}
        return written

    def str_schema(self, schema: core_schema.StringSchema) -> JsonObject:
        written = super().str_schema(schema)
        pattern = schema.get("pattern")
        if isinstance(pattern, re.Pattern) and pattern.flags & ~re.UNICODE:
            del written["pattern"]  # A schema has no flags, so only pydantic can check it.
        return written


@contextmanager
def _hooks_lent(annotation: object) -> Generator[None]:
    """Teach pydantic the classes that it would refuse or misread, wherever they are nested.

    It asks only the class itself, so the class has the hook for as long as the type is read.
    """
    with _lending:
        classes = {part for part in parts(annotation) if isinstance(part, type)}
        hooks = {
            cls: hook for cls in classes if not is_pydantic_class(cls) and (hook := _hook(cls))
        }
        for cls, hook in hooks.items():
            setattr(cls, _HOOK, staticmethod(hook))
        try:
            yield
        finally:
            for cls in hooks:
                delattr(cls, _HOOK)


def _hook(cls: type) -> Callable[[Any, GetCoreSchemaHandler], CoreSchema] | None:
    is_struct = hasattr(cls, "__struct_fields__")
    is_record = hasattr(cls, "__dataclass_fields__") or hasattr(cls, "_fields")
    if not (is_struct or is_record or is_typed_dict(cls)):
        return None
    has_meta = any(map(_has_meta, hints(cls).values()))
    if is_typed_dict(cls):
        too_old = type(cls).__module__ == "typing" and sys.version_info < (3, 12)
        return _as_twin(cls) if too_old or has_meta else None
    if not (is_struct or has_meta):
        return None
    if needs_pydantic(cls):
        raise TypeError(f"{cls.__name__} mixes msgspec's and pydantic's declarations")
    foreign = MsgspecType(cls)
    # As text, since pydantic would look for its references among its own.
    shown = {_FOREIGN: msgspec.json.encode(foreign.schema()).decode()}

    def show(*_: object) -> JsonObject:
        return dict(shown)

    read = core_schema.no_info_plain_validator_function(
        foreign.convert, metadata={"pydantic_js_functions": [show]}
    )
    return lambda source, handler: {**read}


def _as_twin(cls: Any) -> Callable[[Any, GetCoreSchemaHandler], CoreSchema]:
    """The same keys, in the only kind of TypedDict that pydantic takes on every Python."""
    keys = {name: _key(cls, name, hint) for name, hint in hints(cls).items()}
    variables = getattr(cls, "__parameters__", ())
    bases = (typing_extensions.TypedDict, *([cast(Any, Generic)[variables]] if variables else ()))
    body = {"__annotations__": keys, "__doc__": cls.__doc__, "__module__": cls.__module__}
    twin: Any = new_class(cls.__name__, bases, exec_body=lambda namespace: namespace.update(body))
    if hasattr(cls, "__pydantic_config__"):
        twin.__pydantic_config__ = cls.__pydantic_config__
    return lambda source, handler: handler.generate_schema(
        twin[get_args(source)] if get_args(source) else twin
    )


def _key(cls: Any, name: str, hint: Any) -> object:
    # A class does not know of a `Required` that was written as a string.
    marked = any(get_origin(layer) in (Required, NotRequired) for layer in (hint, *get_args(hint)))
    optional = not marked and name not in cls.__required_keys__
    return cast(Any, NotRequired)[_without_meta(hint)] if optional else _without_meta(hint)


def _has_meta(annotation: object) -> bool:
    return isinstance(annotation, msgspec.Meta) or any(map(_has_meta, get_args(annotation)))


def _without_meta(annotation: Any) -> Any:
    """With a `Field` for each `msgspec.Meta`, which pydantic would overlook."""
    if isinstance(annotation, msgspec.Meta):
        if annotation.tz is not None:
            raise TypeError("`Meta(tz=...)` cannot stand here: pydantic has `AwareDatetime`")
        said = {key: getattr(annotation, key) for key in FIELD_KEYS}
        given: JsonObject = {key: value for key, value in said.items() if value is not None}
        return pydantic.Field(**given, json_schema_extra=annotation.extra_json_schema)
    if not _has_meta(annotation):
        return annotation
    origin, arguments = get_origin(annotation), tuple(map(_without_meta, get_args(annotation)))
    origin = cast(Any, Union if origin is UnionType else origin)
    return origin[arguments[0] if len(arguments) == 1 else arguments]


def _embedded(value: Any, definitions: JsonObject) -> Any:
    """With msgspec's schemas in place of the text that stood for them."""
    if isinstance(value, list):
        return [_embedded(item, definitions) for item in cast(list[Any], value)]
    if not isinstance(value, dict):
        return value
    members = {key: _embedded(item, definitions) for key, item in cast(JsonObject, value).items()}
    text = members.pop(_FOREIGN, None)
    return hoist(msgspec.json.decode(text), definitions) | members if text else members


def _problem(error: Any) -> str:
    path = ".".join(map(str, error["loc"]))
    return f"{path}: {error['msg']}" if path else error["msg"]
