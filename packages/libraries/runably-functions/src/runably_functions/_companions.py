"""The functions that go with a tool, such as the one that says whether a call needs approval."""

import inspect
from collections.abc import Callable, Collection, Mapping
from functools import partial
from typing import Any

from runably_functions._threads import call_in_thread
from runably_models import InvalidInputError
from runably_tool import ToolContext


class Companion:
    """It is given, by name, those of the tool's parameters that it takes, and `ctx`."""

    def __init__(self, option: str, function: Callable[..., object], names: Collection[str]):
        if not callable(function):
            raise InvalidInputError(f"`{option}` takes a function, not {function!r}.")
        self._function = function
        self._names: list[str] = []
        known = list(dict.fromkeys([*names, "ctx"]))
        for name, parameter in inspect.signature(function).parameters.items():
            if parameter.kind is parameter.VAR_KEYWORD:
                self._names = known
            elif name in known:
                self._names.append(name)
            elif parameter.default is parameter.empty:
                raise InvalidInputError(
                    f"Its `{option}` function takes {name!r}. It may take, by name: "
                    f"{', '.join(known)}."
                )

    async def __call__(self, values: Mapping[str, Any], ctx: ToolContext[Any]) -> object:
        values = {"ctx": ctx, **values}
        call = partial(self._function, **{name: values[name] for name in self._names})
        value = call() if inspect.iscoroutinefunction(call) else await call_in_thread(call)
        return await value if inspect.isawaitable(value) else value
