"""A compiled JSON Schema. This loads jsonschema, so import it late."""

import re
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from contextvars import ContextVar
from functools import cache
from itertools import groupby, islice
from typing import Any, NamedTuple, cast

from jsonschema import (
    Draft7Validator,
    Draft202012Validator,
    FormatChecker,
    SchemaError,
    ValidationError,
    validators,
)
from jsonschema_specifications import REGISTRY  # pyright: ignore[reportMissingTypeStubs]
from referencing.exceptions import Unresolvable
from referencing.jsonschema import specification_with

from runably_functions._keywords import EXACT
from runably_functions._patterns import searcher
from runably_models import JsonObject

_MAX_PROBLEMS = 5
_MAX_NESTING = 96
_DRAFTS = cast(Any, REGISTRY)  # With this registry, no other document is ever fetched.

_Keyword = Callable[[Any, Any, Any, JsonObject], Iterable[ValidationError]]


class Problem(NamedTuple):
    path: tuple[str | int, ...]
    message: str
    keyword: Any = None


_known: ContextVar[dict[tuple[object, ...], tuple[object, list[Problem]]]] = ContextVar("known")


class Validator:
    def __init__(self, schema: JsonObject) -> None:
        """Raises `ValueError` if the schema is not valid."""
        _check_nesting(schema, _MAX_NESTING)
        named = {"$schema": str(schema.get("$schema"))}
        stock: Any = validators.validator_for(named, Draft202012Validator)
        # A reference to a root that names its draft would lead back to the stock keywords.
        schema = {key: item for key, item in schema.items() if key != "$schema"}
        _check(schema, stock)
        # From draft 2019-09 on, `format` is only a note.
        formats = None if "dependentRequired" in stock.VALIDATORS else stock.FORMAT_CHECKER
        self._checker = _mended(stock)(schema, registry=_DRAFTS, format_checker=formats)

    def problems(self, value: object, part: object = None) -> list[Problem]:
        """The first few, against the whole schema or a part of it."""
        checker = self._checker if part is None else self._checker.evolve(schema=part)
        token = _known.set({})
        try:
            return _first(checker.iter_errors(value))
        except RecursionError:
            return [Problem((), "It is nested too deeply to be checked.")]
        except TimeoutError:
            return [Problem((), "A text in it is too slow to match with its pattern. Shorten it.")]
        except Unresolvable:  # A part cannot always be judged apart from its root.
            return [Problem((), "Its schema has a broken reference.")] if part is None else []
        finally:
            _known.reset(token)


def _check_nesting(value: object, room: int) -> None:
    if isinstance(value, dict | list):
        if not room:
            raise ValueError(f"It is nested more than {_MAX_NESTING} deep")
        for item in cast(Any, value.values() if isinstance(value, dict) else value):
            _check_nesting(item, room - 1)


def _check_stack() -> None:
    """At Python's own limit, a Rust library under jsonschema would panic."""
    with suppress(ValueError):
        sys._getframe(sys.getrecursionlimit() * 2 // 3)  # pyright: ignore[reportPrivateUsage]
        raise RecursionError


def _check(schema: JsonObject, stock: Any) -> None:
    """With all that it refers to. jsonschema would find a fault only when a value leads to it."""
    draft: Any = specification_with(stock.ID_OF(stock.META_SCHEMA))
    targets: list[tuple[object, Any]] = []
    seen = set[int]()

    def walk(resource: Any, resolver: Any) -> None:
        own: JsonObject = resource.contents
        seen.add(id(own))
        for name in own.keys() & {"$ref", "$dynamicRef"}:
            found = resolver.lookup(own[name])
            if own[name].startswith("#"):  # It may be under any name, such as `components`.
                targets.append((found.contents, found.resolver))
        for pattern in own.get("patternProperties", ()):
            searcher(pattern)
            re.compile(pattern)  # That is how jsonschema reads it for `unevaluatedProperties`.
        for each in resource.subresources():
            if isinstance(each.contents, dict):
                walk(each, resolver.in_subresource(each))

    try:
        targets.append((schema, _DRAFTS.resolver_with_root(draft.create_resource(schema))))
        for target, resolver in targets:
            if id(target) not in seen and not isinstance(target, bool):
                stock.check_schema(target, _patterns())
                walk(draft.create_resource(target), resolver)
    except SchemaError as error:
        raise ValueError(error.message) from error
    except Unresolvable as error:
        raise ValueError(
            f"{error.ref!r} is not in the schema, which may not refer to another document"
        ) from error
    except re.error as error:
        raise ValueError(f"{error.pattern!r} cannot be used for names: {error}") from error
    except (AttributeError, OverflowError, TypeError) as error:
        raise ValueError("An `$id`, a `$ref` or a pattern in it is malformed") from error


@cache
def _patterns() -> FormatChecker:
    checker = FormatChecker(())
    checker.checks("regex", re.error)(_is_pattern)
    return checker


def _is_pattern(value: object) -> bool:
    return not isinstance(value, str) or bool(searcher(value))


@cache
def _mended(stock: Any) -> Any:
    recursive = stock.VALIDATORS.keys() & {"$ref", "anyOf", "oneOf"}
    keywords = {name: _once(stock.VALIDATORS[name]) for name in recursive}
    keywords["dependencies"] = Draft7Validator.VALIDATORS["dependencies"]  # Few name their draft.
    types = stock.TYPE_CHECKER.redefine("array", _is_array)
    return cast(Any, validators).extend(stock, keywords | EXACT, type_checker=types)


def _is_array(checker: object, value: object) -> bool:
    return isinstance(value, list | tuple)


def _once(keyword: _Keyword) -> _Keyword:
    """A recursive union meets each value again in every branch, and a cycle would never end."""

    def check(checker: Any, given: Any, value: Any, schema: JsonObject) -> Any:
        known, key = _known.get(), (keyword, id(schema), id(value))
        if key not in known:
            _check_stack()
            known[key] = value, []  # Holding a value keeps its id from being given to another.
            known[key] = value, _first(keyword(checker, given, value, schema))
        return [
            ValidationError(each.message, path=each.path, validator=each.keyword)
            for each in known[key][1]
        ]

    return check


def _first(errors: Iterable[ValidationError]) -> list[Problem]:
    problems: list[Problem] = []
    for error in errors:
        problems += (Problem(tuple(e.path), e.message, e.validator) for e in _causes(error))
        if len(problems) >= _MAX_PROBLEMS:
            break
    return problems[:_MAX_PROBLEMS]


def _causes(error: ValidationError) -> Iterator[ValidationError]:
    """If only one member of a union is of the value's type, its complaint says more."""
    members = groupby(error.context or (), lambda each: list(islice(each.schema_path, 1)))
    near = [
        member
        for member in (list(found) for _, found in members)
        if not any(each.validator == "type" and not each.path for each in member)
    ]
    yield from near[0] if len(near) == 1 else [error]
