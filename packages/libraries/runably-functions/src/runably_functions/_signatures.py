"""A function's parameters as the model sees them: one JSON object."""

import inspect
from collections.abc import Callable, Iterator
from contextlib import suppress
from types import NoneType, SimpleNamespace, UnionType
from typing import Annotated, Any, Union, get_args, get_origin, get_type_hints

from runably_functions._defaults import as_given
from runably_functions._docstrings import parse_docstring
from runably_functions._parameters import Parameter
from runably_functions._schemas import hoist
from runably_models import InvalidInputError, JsonObject
from runably_tool import ToolContext


class Signature:
    """It holds neither the function nor its plain defaults, so caching it keeps nothing alive.

    The first `bound` parameters, and those in `given`, have their values from the host. The model
    neither sees nor sets them.
    """

    def __init__(
        self, function: Callable[..., object], doc: str, bound: int, given: frozenset[str]
    ) -> None:
        docstring = parse_docstring(doc)
        self.description = docstring.description
        self._parameters: dict[str, Parameter] = {}
        self._contexts: list[str] = []
        self.requires_context = False
        self.unshown_defaults: JsonObject = {}
        properties: JsonObject = {}
        definitions: JsonObject = {}
        for parameter in _open_parameters(function, bound, given):
            name = parameter.name
            try:
                annotation = _annotation(parameter, getattr(function, "__globals__", {}))
                if any(_is_context(layer) for layer in _layers(annotation)):
                    self._contexts.append(name)
                    self.requires_context |= _names_a_class(annotation)
                    continue
                own = Parameter(name, annotation, parameter.default)
                if self._parameters.setdefault(own.key, own) is not own:
                    raise InvalidInputError(f"Another parameter is called {own.key!r} too.")
            except InvalidInputError as error:
                raise InvalidInputError(f"Parameter {name!r}: {error}") from error
            shown = properties[own.key] = hoist(own.type.schema, definitions)
            if text := _description(own.annotation) or docstring.parameters.get(name):
                shown["description"] = text
            if own.default is None:
                self.unshown_defaults[own.key] = None
            elif own.default is not parameter.empty:
                shown["default"] = own.default
        self._required = [key for key, own in self._parameters.items() if own.required]
        self.schema: JsonObject = {
            "type": "object",
            "properties": properties,
            "required": self._required,
            "additionalProperties": False,
        } | ({"$defs": definitions} if definitions else {})

    @property
    def names(self) -> list[str]:
        """Of the parameters that `keywords` may give."""
        return [*(own.name for own in self._parameters.values()), *self._contexts]

    def keywords(self, arguments: JsonObject, ctx: ToolContext[Any]) -> dict[str, Any]:
        """What to call the function with. Raises `InvalidInputError` with every problem."""
        keywords: dict[str, Any] = dict.fromkeys(self._contexts, ctx)
        problems = [f"`{name}` is missing" for name in self._required if name not in arguments]
        for name, value in as_given(arguments).items():
            if not (own := self._parameters.get(name)):
                problems.append(f"There is no argument `{name}`")
                continue
            try:
                keywords[own.name] = own.type.convert(value, at=name)
            except InvalidInputError as error:
                problems.append(str(error))
        if problems:
            raise InvalidInputError("\n".join(f"- {problem}" for problem in problems))
        for own in self._parameters.values():
            if own.make_default and own.name not in keywords:
                keywords[own.name] = own.make_default(keywords)
        return keywords


def return_type(function: Callable[..., object]) -> object:
    """None if it declares none."""
    declared = inspect.signature(function).return_annotation
    if declared is inspect.Signature.empty:
        return None
    result = inspect.Parameter("result", inspect.Parameter.KEYWORD_ONLY, annotation=declared)
    return _annotation(result, getattr(function, "__globals__", {}))


def needs_context(function: Callable[..., object]) -> bool:
    """Whether any parameter is a `ToolContext` of a class. The others need no type."""
    for parameter in inspect.signature(function).parameters.values():
        with suppress(InvalidInputError):
            if _names_a_class(_annotation(parameter, getattr(function, "__globals__", {}))):
                return True
    return False


def _open_parameters(
    function: Callable[..., object], bound: int, given: frozenset[str]
) -> list[inspect.Parameter]:
    if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
        raise InvalidInputError(
            "It is a generator. Return one value, and report on the way with `ctx.progress`."
        )
    try:
        parameters = list(inspect.signature(function).parameters.values())
    except ValueError as error:
        raise InvalidInputError("It has no signature. Wrap it in a typed function.") from error
    for position, parameter in enumerate(parameters):
        variadic = parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
        if variadic or (parameter.kind is parameter.POSITIONAL_ONLY and position >= bound):
            raise InvalidInputError(
                f"Parameter {parameter.name!r} is {parameter.kind.description}, and a model passes "
                "each argument by its name. Use ordinary parameters."
            )
    return [parameter for parameter in parameters[bound:] if parameter.name not in given]


def _annotation(parameter: inspect.Parameter, namespace: dict[str, Any]) -> object:
    annotation = parameter.annotation
    if annotation is parameter.empty:
        raise InvalidInputError(
            "A method becomes a tool once it is bound: pass `instance.method`."
            if parameter.name in ("self", "cls")
            else f"It has no type. Write one, as in `{parameter.name}: str`."
        )
    try:
        holder = SimpleNamespace(__annotations__={"type": annotation})
        return get_type_hints(holder, namespace, include_extras=True)["type"]
    except (NameError, AttributeError, SyntaxError, TypeError) as error:
        # The `T` of `ToolContext[T]` is often imported for type checkers alone.
        if isinstance(annotation, str) and annotation.partition("[")[0].endswith("ToolContext"):
            return ToolContext
        raise InvalidInputError(
            f"Its type {annotation!r} cannot be resolved ({error}). A type that is written as a "
            "string must be defined or imported at the top level of its module, before the tool."
        ) from error


def _layers(annotation: object) -> Iterator[object]:
    """The annotation, and what it is once `Annotated` and unions are taken apart."""
    yield annotation
    if get_origin(annotation) in (Annotated, Union, UnionType):
        for argument in get_args(annotation):
            yield from _layers(argument)


def _is_context(annotation: object) -> bool:
    return (get_origin(annotation) or annotation) is ToolContext


def _names_a_class(annotation: object) -> bool:
    """Whether it is a `ToolContext[T]` whose `T` is a class that None does not fit."""
    return any(
        isinstance(held, type) and held not in (Any, object, NoneType, Annotated, Union, UnionType)
        for layer in _layers(annotation)
        if _is_context(layer)
        for held in (get_origin(argument) or argument for argument in get_args(layer))
    )


def _description(annotation: object) -> str | None:
    """What `Annotated` says: a plain string, or the description of a `Meta` or a `Field`."""
    for layer in _layers(annotation):
        for metadata in reversed(getattr(layer, "__metadata__", ())):
            if isinstance(text := getattr(metadata, "description", metadata), str):
                return text
    return None
