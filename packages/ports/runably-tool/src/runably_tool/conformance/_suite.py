"""The tests that the author of a tool inherits."""

import asyncio
import copy
import re
import tempfile
from collections.abc import Awaitable, Callable, Sequence
from contextlib import AbstractAsyncContextManager
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from runably_models import (
    EarlyAction,
    JsonObject,
    Preview,
    ReadPath,
    Resource,
    ToolOutcome,
    ToolSuccess,
    ToolWait,
    WritePath,
)
from runably_tool._context import ToolContext
from runably_tool._tool import TOOL_NAME, Presentable, Tool

T = TypeVar("T")

_UNCHECKED_VALUES: tuple[object, ...] = (None, True, -1, 0.5, "", "\0", [], [None], {})


class ToolSuite:
    """Subclass it as `TestYourTool`, and write `open_tool` and `examples`.

    Each example gets a new tool and a new workspace. Effects are looked for there and nowhere else.
    """

    examples: Sequence[JsonObject] = ()
    """The arguments of calls that succeed or wait. Give one for each thing that the tool does."""
    timeout: float = 30
    """How many seconds a call may take."""

    def open_tool(self, root: Path) -> AbstractAsyncContextManager[Tool]:
        """Your tool, with what the examples need put in `root`. Use `@asynccontextmanager`."""
        raise NotImplementedError(f"{type(self).__name__} must define `open_tool`.")

    def context(self, root: Path) -> ToolContext[Any]:
        """Override this if the tool needs the host's own context."""
        return ToolContext(context=None, root=root, idempotency_key="conformance")

    def test_the_spec_suits_a_provider(self) -> None:
        async def check(tool: Tool, arguments: JsonObject, root: Path) -> None:
            spec, schema = tool.spec, tool.spec.parameters
            _require(tool.name == spec.name, f"`name` is {tool.name!r}, `spec.name` {spec.name!r}.")
            _require(TOOL_NAME.fullmatch(spec.name), f"The name must match {TOOL_NAME.pattern}.")
            _require(spec.description.strip(), "The model needs a description.")
            _require_storable(spec)
            _require(schema.get("type") == "object", 'The schema must have `"type": "object"`.')
            unknown = set(schema.get("required", ())) - set(schema.get("properties", ()))
            _require(not unknown, f"The schema requires {sorted(unknown)} but never defines them.")
            dangling = _dangling_references(schema)
            _require(not dangling, f"The schema refers to {dangling}, which `$defs` lacks.")

        self._each(check)

    def test_the_spec_is_the_same_every_time(self) -> None:
        async def encoded(tool: Tool, arguments: JsonObject, root: Path) -> bytes:
            return msgspec.json.encode(tool.spec)

        specs = {*self._each(encoded), *self._each(encoded)}
        _require(len(specs) == 1, f"A spec that varies defeats the provider's cache: {specs}.")

    def test_the_examples_give_outcomes_that_can_be_stored(self) -> None:
        async def check(tool: Tool, arguments: JsonObject, root: Path) -> None:
            outcome = await tool.invoke(arguments, self.context(root))
            _require_type("invoke", outcome, ToolOutcome)
            _require(isinstance(outcome, ToolSuccess | ToolWait), f"The call gave {outcome!r}.")
            _require_storable(outcome)

        self._each(check)

    def test_a_call_that_is_read_only_or_waits_has_no_effect(self) -> None:
        async def check(tool: Tool, arguments: JsonObject, root: Path) -> None:
            before = _contents(root)
            outcome = await tool.invoke(arguments, self.context(root))
            if tool.is_read_only(arguments) or isinstance(outcome, ToolWait):
                _require_unchanged(root, before, "A call that is read-only or returns a wait")

        self._each(check)

    def test_nothing_happens_before_a_call_is_allowed(self) -> None:
        async def check(tool: Tool, arguments: JsonObject, root: Path) -> None:
            before, ctx = _contents(root), self.context(root)
            for name, value in arguments.items():
                tool.on_early_param(name, value)
            _require_type("is_read_only", tool.is_read_only(arguments), bool)
            _require_type("is_concurrency_safe", tool.is_concurrency_safe(arguments), bool)
            resource = await tool.permission_resource(arguments, ctx)
            _require_type("permission_resource", resource, Resource | None)
            if isinstance(resource, ReadPath | WritePath):
                _require_resolved(resource.path)
            if isinstance(tool, Presentable):
                _require_type("label", tool.label(arguments), str)
                _require_type("preview", await tool.preview(arguments, ctx), Preview | None)
            _require_unchanged(root, before, "A call that was not allowed yet")

        self._each(check)

    def test_early_arguments_may_be_anything(self) -> None:
        async def check(tool: Tool, arguments: JsonObject, root: Path) -> None:
            for name in [*tool.spec.parameters.get("properties", ()), "no_such_argument"]:
                for value in _UNCHECKED_VALUES:
                    try:
                        action = tool.on_early_param(name, value)
                    except Exception as error:
                        raise AssertionError(
                            f"`on_early_param({name!r}, {value!r})` raised {error!r}. "
                            "It sees values that were not checked yet."
                        ) from error
                    _require_type("on_early_param", action, EarlyAction)

        self._each(check)

    def test_a_cancelled_call_stops(self) -> None:
        async def check(tool: Tool, arguments: JsonObject, root: Path) -> None:
            ctx = self.context(root)
            call = asyncio.create_task(tool.invoke(arguments, ctx))
            await asyncio.sleep(0)
            ctx.cancellation.cancel()
            call.cancel()
            await asyncio.wait([call])
            if not call.cancelled():  # It may finish instead, if it says what it did.
                _require_type("invoke", call.result(), ToolOutcome)

        self._each(check)

    def _each(self, check: Callable[[Tool, JsonObject, Path], Awaitable[T]]) -> list[T]:
        """Run a check on each example, along with those that hold whatever the tool is asked."""

        async def run(example: JsonObject, root: Path) -> T:
            arguments = copy.deepcopy(example)
            async with self.open_tool(root) as tool, asyncio.timeout(self.timeout):
                result = await check(tool, arguments, root)
            _require(arguments == example, f"The tool changed its arguments to {arguments!r}.")
            left = asyncio.all_tasks() - {asyncio.current_task()}
            _require(not left, f"The tool left tasks running: {left}.")
            return result

        _require(self.examples, f"{type(self).__name__} must define `examples`.")
        results: list[T] = []
        for example in self.examples:
            with tempfile.TemporaryDirectory() as folder:
                try:
                    results.append(asyncio.run(run(example, Path(folder).resolve())))
                except TimeoutError as error:
                    raise AssertionError(
                        f"The example {example!r} did not end within {self.timeout} seconds."
                    ) from error
                except Exception as error:
                    error.add_note(f"The example was {example!r}.")
                    raise
        return results


def _dangling_references(schema: JsonObject) -> list[str]:
    names = re.findall(r'"#/\$defs/([^"/]+)', msgspec.json.encode(schema).decode())
    return sorted(set(names) - set(schema.get("$defs", ())))


def _contents(root: Path) -> dict[str, bytes | None]:
    return {
        str(path.relative_to(root)): path.read_bytes() if path.is_file() else None
        for path in root.rglob("*")
    }


def _require(condition: object, complaint: str) -> None:
    if not condition:
        raise AssertionError(complaint)


def _require_type(method: str, value: object, expected: Any) -> None:
    _require(isinstance(value, expected), f"`{method}` returned {value!r}, not a {expected}.")


def _require_storable(value: object) -> None:
    try:
        msgspec.json.decode(msgspec.json.encode(value), type=type(value))
    except (TypeError, ValueError) as error:
        raise AssertionError(f"{value!r} cannot be stored as JSON: {error}.") from error


def _require_resolved(path: str) -> None:
    resolved = str(Path(path).resolve())
    _require(
        path == resolved, f"Rules judge absolute paths with no links, and {path!r} is not one."
    )


def _require_unchanged(root: Path, before: dict[str, bytes | None], who: str) -> None:
    changed = sorted({name for name, _ in before.items() ^ _contents(root).items()})
    _require(not changed, f"{who} changed {changed}.")
