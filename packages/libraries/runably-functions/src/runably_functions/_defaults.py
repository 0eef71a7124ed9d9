"""Filling in what a call left out, so that a policy judges the call as it will run."""

from collections.abc import Mapping
from copy import deepcopy
from types import NoneType
from typing import Any, Self, cast

from runably_functions._subschemas import Subschemas, branches, item_schema, member_schema
from runably_models import JsonObject

_PLAIN = frozenset({str, int, float, bool, NoneType})


class _Filled(dict[str, Any]):
    """An object that remembers which of its members nobody wrote."""

    defaults: Mapping[str, Any]

    def copy(self) -> Self:
        twin = type(self)(self)
        twin.defaults = self.defaults
        return twin


def filled(value: JsonObject, defaults: Mapping[str, Any]) -> JsonObject:
    if defaults.keys() <= value.keys():
        return value
    missing = {name: item for name, item in defaults.items() if name not in value}
    whole = _Filled(value | deepcopy(missing))
    whole.defaults = {**_defaults_in(value), **missing}
    return whole


def with_defaults(parts: Subschemas, schema: object, value: Any) -> Any:
    """A value that fits `schema`, with the schema's defaults at every depth."""
    if not isinstance(value, dict | list) or not (own := parts.resolved(schema)):
        return cast(Any, value)
    whole: Any = cast(Any, value)
    if fitting := [parts.resolved(each) for each in branches(own) if parts.fits(each, whole)]:
        # As pydantic chooses: the member that takes the most of what was written.
        names: set[str] = set(whole) if isinstance(value, dict) else set()
        taken = max(fitting, key=lambda each: len(names.intersection(each.get("properties", ()))))
        whole = with_defaults(parts, taken, whole)
    if isinstance(whole, list):
        items = enumerate(cast(list[Any], whole))
        return [with_defaults(parts, item_schema(own, at), item) for at, item in items]
    members = whole.copy()
    for name, item in whole.items():
        members[name] = with_defaults(parts, member_schema(own, name), item)
    properties = {name: parts.resolved(each) for name, each in own.get("properties", {}).items()}
    return filled(members, {k: v["default"] for k, v in properties.items() if "default" in v})


def copied(arguments: JsonObject) -> JsonObject:
    """A deep copy of checked arguments, which still knows its defaults."""
    is_flat = {*map(type, arguments.values())} <= _PLAIN
    return arguments.copy() if is_flat else deepcopy(arguments)


def as_given(value: Any) -> Any:
    """Checked arguments without the defaults that were filled in, unless a hook changed them.

    It is for a tool that applies its own, and to which "left out" may mean "leave as it is".
    """
    if isinstance(value, list):
        return [as_given(item) for item in cast(list[Any], value)]
    if not isinstance(value, dict):
        return value
    members = cast(JsonObject, value)
    defaults = _defaults_in(members)
    return {
        name: as_given(item)
        for name, item in members.items()
        if name not in defaults or repr(item) != repr(defaults[name])  # NaN is not equal to itself.
    }


def _defaults_in(value: JsonObject) -> Mapping[str, Any]:
    return value.defaults if isinstance(value, _Filled) else {}
