"""Typed functions as tools."""

import inspect
import json
from collections.abc import Callable, Iterator
from datetime import timedelta
from functools import cached_property, partial, update_wrapper
from typing import (
    TYPE_CHECKING,
    Any,
    Generic,
    ParamSpec,
    Protocol,
    TypedDict,
    TypeVar,
    Unpack,
    cast,
    overload,
)
from weakref import WeakKeyDictionary

from runably_functions._companions import Companion
from runably_functions._external import ELSEWHERE, in_seconds
from runably_functions._json_types import json_type
from runably_functions._outcomes import to_outcome
from runably_functions._result_schemas import result_schema
from runably_functions._signatures import Signature, needs_context, return_type
from runably_functions._threads import call_in_thread
from runably_models import (
    Custom,
    InvalidInputError,
    JsonObject,
    OutsideResult,
    Resource,
    ToolFailure,
    ToolOutcome,
    ToolResult,
    ToolSpec,
    ToolWait,
)
from runably_tool import TOOL_NAME, Tool, ToolContext

P = ParamSpec("P")
R = TypeVar("R")

_signatures: WeakKeyDictionary[object, dict[object, Signature]] = WeakKeyDictionary()


class ToolOptions(TypedDict, total=False):
    read_only: bool | None
    approval: bool | Callable[..., object] | None
    expires: float | timedelta | None
    reconcile: Callable[..., object] | None
    external: bool | None
    final: bool | None
    restartable: bool | None
    name: str | None
    description: str | None


class FunctionTool(Tool, Generic[P, R]):
    """A tool that can still be called as the function that it was made from. See `tool`."""

    def __init__(self, function: Callable[P, R], **given: Unpack[ToolOptions]) -> None:
        _check_callable(function)
        layers = list(_layers(function))
        face = next(x for x in layers if hasattr(x, "__name__") or not isinstance(x, partial))
        # A partial of a tool that needs approval needs it too.
        wrapped = [x.options for x in layers if isinstance(x, FunctionTool | _Method)]
        options = cast(
            ToolOptions,
            (wrapped[0] if wrapped else {}) | {k: v for k, v in given.items() if v is not None},
        )
        self.name = options.get("name") or getattr(face, "__name__", "")
        self._function: Callable[..., R] = function
        try:
            if not TOOL_NAME.fullmatch(self.name):
                raise InvalidInputError(
                    "It needs a name of 1 to 64 ASCII letters, digits, '_' and '-'. "
                    "Give one with `tool(function, name=...)`."
                )
            self._signature = _signature(layers, _doc(face))
            self._take(options, layers[-1])
        except InvalidInputError as error:
            what = self.name or type(face).__name__
            raise InvalidInputError(f"{what!r} cannot be a tool. {error}") from error
        description = options.get("description") or self._signature.description
        self.spec = ToolSpec(self.name, description, self._signature.schema)
        self.defaults = self._signature.unshown_defaults
        self.options: dict[str, Any] = {
            **{key: value for key, value in options.items() if value},
            "name": self.name,
            "description": description,
        }
        self._is_async = inspect.iscoroutinefunction(face)
        update_wrapper(self, function, updated=())

    def _take(self, options: ToolOptions, declared: Callable[..., object]) -> None:
        if unknown := sorted(options.keys() - ToolOptions.__optional_keys__):
            known = ", ".join(ToolOptions.__annotations__)
            raise InvalidInputError(f"There is no option {unknown[0]!r}. The options are: {known}.")
        self.requires_context = self._signature.requires_context
        approval = options.get("approval")
        self.read_only = bool(options.get("read_only"))
        self.approval = bool(approval)
        self.expires = in_seconds(options.get("expires"))
        self.external = bool(options.get("external"))
        self.overlap_group = ELSEWHERE if self.external and not approval else None
        self._asks_if = self._companion("approval", approval) if callable(approval) else None
        reconcile = options.get("reconcile")
        self._finds = self._companion("reconcile", reconcile) if reconcile else None
        self.reconciles = bool(reconcile)
        if reconcile and (self.read_only or self.external):
            raise InvalidInputError("It has no effect in this process, so leave `reconcile` out.")
        self.restartable = bool(options.get("restartable"))
        self.final = bool(options.get("final"))
        annotation = return_type(declared) if self.external or self.final else None
        self._returns = None if annotation is None else json_type(annotation)

    def _companion(self, option: str, function: Callable[..., object]) -> Companion:
        companion = Companion(option, function, [*self._signature.names, *self._unnamed_values()])
        self.requires_context |= needs_context(function)
        return companion

    def _unnamed_values(self) -> dict[str, Any]:
        """What the function gets where a call says nothing: its defaults, and its instance."""
        parameters = inspect.signature(self._function).parameters.values()
        values = {each.name: each.default for each in parameters if each.default is not each.empty}
        methods: list[Any] = [each for each in _layers(self._function) if inspect.ismethod(each)]
        return {**values, "self": methods[0].__self__} if methods else values

    async def _consult(
        self, companion: Companion, arguments: JsonObject, ctx: ToolContext[Any]
    ) -> object:
        return await companion(self._unnamed_values() | self._keywords(arguments, ctx), ctx)

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        return self._function(*args, **kwargs)

    def __eq__(self, other: object) -> bool:
        """Each `instance.method` is a new object, and the same tool."""
        if not isinstance(other, FunctionTool):
            return NotImplemented
        return (self._function, self.options) == (cast(Any, other)._function, other.options)

    def __hash__(self) -> int:
        return hash(self.name)

    if TYPE_CHECKING:  # What `_Method` does, for which `tool` is typed as giving this class.

        def __get__(self, instance: object, owner: type) -> "FunctionTool[..., R]": ...

    def __repr__(self) -> str:
        return f"<tool {self.name}>"

    async def invoke(self, arguments: JsonObject, ctx: ToolContext[Any]) -> ToolOutcome:
        try:
            call = partial(self._function, **self._keywords(arguments, ctx))
        except InvalidInputError as error:
            return ToolFailure(str(error))
        if self.external:
            return ToolWait(OutsideResult(self._returns and self._returns.schema))
        value = call() if self._is_async else await call_in_thread(partial(self._run, call, ctx))
        return (
            self._outcome(await value, ctx)
            if inspect.isawaitable(value)
            else cast(ToolOutcome, value)
        )

    async def reconcile(self, arguments: JsonObject, ctx: ToolContext[Any]) -> ToolResult | None:
        assert self._finds
        value = await self._consult(self._finds, arguments, ctx)
        if isinstance(value, bool):  # False would pass for the result of an effect.
            raise TypeError("`reconcile` must return the call's result or None, not a bool")
        return None if value is None else cast(ToolResult, self._outcome(value, ctx))

    def validate(self, arguments: JsonObject) -> None:
        self._keywords(arguments, ToolContext(context=None))

    def read_result(self, value: Any) -> object:
        return self._returns.convert(value) if self._returns else value

    def _keywords(self, arguments: JsonObject, ctx: ToolContext[Any]) -> dict[str, Any]:
        try:
            return self._signature.keywords(arguments, ctx)
        except InvalidInputError as error:
            problem = f"`{self.name}` did not run. Fix this and call it again:\n{error}"
            raise InvalidInputError(problem) from error

    def _run(self, call: Callable[[], object], ctx: ToolContext[Any]) -> object:
        """The result is read in the thread that made it, as a database's cursor demands."""
        value = call()
        return value if inspect.isawaitable(value) else self._outcome(value, ctx)

    def _outcome(self, value: object, ctx: ToolContext[Any]) -> ToolOutcome:
        bare = ctx.in_script and isinstance(value, str | None)
        if bare and self._result_schema != super().result_schema():
            value = json.dumps(value, ensure_ascii=False)  # Or "7" could not be told from 7.
        try:
            return to_outcome(value, final=self.final)
        except (TypeError, ValueError, RecursionError) as error:
            return ToolFailure(
                f"`{self.name}` ran to its end, but its result cannot be shown: {error}."
            )

    def result_schema(self) -> JsonObject:
        return self._result_schema

    @cached_property
    def _result_schema(self) -> JsonObject:
        return result_schema([*_layers(self._function)][-1])

    def is_read_only(self, arguments: JsonObject) -> bool:
        return self.read_only

    async def permission_resource(
        self, arguments: JsonObject, ctx: ToolContext[Any]
    ) -> Resource | None:
        if self._asks_if and not await self._consult(self._asks_if, arguments, ctx):
            return None
        return Custom(self.name, always_ask=True) if self.approval else None


class _Method:
    """What `@tool` makes of a method. Each instance's is a tool."""

    def __init__(self, function: Any, **options: Any) -> None:
        self._function = function
        self.options = options
        update_wrapper(self, function, updated=())

    def __get__(self, instance: object, owner: type | None = None) -> object:
        bound = self._function.__get__(instance, owner)
        return FunctionTool(bound, **self.options) if inspect.ismethod(bound) else self

    def __call__(self, *args: object, **kwargs: object) -> object:
        return self._function(*args, **kwargs)


class _Decorator(Protocol):
    def __call__(self, function: Callable[P, R], /) -> FunctionTool[P, R]: ...


@overload
def tool(function: Callable[P, R], /, **options: Unpack[ToolOptions]) -> FunctionTool[P, R]: ...
@overload
def tool(**options: Unpack[ToolOptions]) -> _Decorator: ...
def tool(function: Callable[..., object] | None = None, /, **options: Any) -> object:
    """Make a tool of a typed function, a method or a partial, sync or async.

    The signature and the docstring give the schema. A parameter of type `ToolContext` gets the
    call's context, and the model sees neither it nor what a partial has bound.

    Args:
        read_only: The function has no effect, so calls overlap and read-only mode allows them.
        approval: A person is asked before each call, in every mode. A function says for which
            calls. It takes, by name, any of the tool's parameters and `ctx`.
        expires: Seconds after which a call that waits for a person or a result is given up.
        reconcile: Is asked about a call that was cut short, as by a crash. It returns the result
            if the effect happened, or None to have it run. It takes what `approval` takes.
        external: The function is never called. The run pauses until it is given the result.
        final: What it returns is the run's `output`, and the model is not asked again.
        restartable: It has no effect before its last `ctx.invoke_agent`, so it may start again
            from its top after each. Only such a tool, or a read-only one, may invoke an agent.
        name: In place of the function's name.
        description: In place of the docstring's text.
    """
    if function is None:
        return partial(tool, **options)
    return (_Method if _is_unbound(function) else FunctionTool)(function, **options)


def _is_unbound(function: object) -> bool:
    if not inspect.isfunction(function):
        return isinstance(function, classmethod)
    in_a_class = function.__qualname__.rpartition(".")[0].rpartition(".")[2] not in ("", "<locals>")
    return in_a_class and next(iter(inspect.signature(function).parameters), "") in ("self", "cls")


def _check_callable(function: object) -> None:
    if isinstance(function, type):
        raise InvalidInputError(
            f"{function.__name__} is a class. Pass a function, or an instance of a `Tool`."
        )
    if not callable(function):
        raise InvalidInputError(
            f"A tool is a function or a `Tool`, not a {type(function).__name__}. "
            "Pass the function itself, without calling it, and options by keyword."
        )


def _layers(function: Any) -> Iterator[Any]:
    """A callable, and each one that it stands for, down to the one that has the signature."""
    yield function
    if isinstance(function, partial):
        yield from _layers(cast(Any, function).func)
    elif inspect.ismethod(function):
        yield from _layers(function.__func__)
    elif hasattr(function, "__wrapped__") and not hasattr(function, "__signature__"):
        yield from _layers(function.__wrapped__)
    elif inspect.ismethod(function.__call__):
        yield from _layers(function.__call__)


def _doc(face: Any) -> str:
    if inspect.ismethod(face):  # `getdoc` would fetch the method again, and so make another tool.
        holder = face.__self__
        bases = (holder if isinstance(holder, type) else type(holder)).__mro__
        versions = [
            face,
            *(vars(cls)[face.__name__] for cls in bases if face.__name__ in vars(cls)),
        ]
        return next((each.__doc__ for each in versions if each.__doc__), "")
    own = face.__doc__ if hasattr(face, "__name__") else face.__call__.__doc__
    return own or inspect.getdoc(face) or ""


def _signature(layers: list[Any], doc: str) -> Signature:
    bound, given = 0, frozenset[str]()
    for layer in layers:
        if isinstance(layer, partial):
            bound, given = bound + len(layer.args), given.union(layer.keywords)
        else:
            bound += inspect.ismethod(layer)
    known = _signatures.setdefault(layers[-1], {}) if inspect.isfunction(layers[-1]) else {}
    if (key := (doc, bound, given)) not in known:
        known[key] = Signature(layers[-1], *key)
    return known[key]
