"""Sound tools pass the suite, and each check catches a tool that is broken in its way."""

import asyncio
from contextlib import asynccontextmanager, suppress

import pytest
from msgspec.structs import replace

from runably_functions import tool
from runably_models import (
    Ignore,
    Preview,
    Question,
    SetDisplay,
    ToolData,
    ToolFailure,
    ToolSpec,
    ToolSuccess,
    ToolWait,
    WritePath,
)
from runably_tool import Tool, ToolContext
from runably_tool.conformance import ToolSuite

SCHEMA = {"type": "object", "properties": {"path": {"type": "string"}}, "required": ["path"]}


class Erase(Tool):
    name = "erase"
    spec = ToolSpec("erase", "Empty a file.", SCHEMA)

    async def invoke(self, arguments, ctx):
        (ctx.root / arguments["path"]).write_text("")
        return ToolSuccess("Erased.")

    def on_early_param(self, name, value):
        return SetDisplay(value) if isinstance(value, str) else Ignore()

    async def permission_resource(self, arguments, ctx):
        return WritePath(str(ctx.root / arguments["path"]))

    def label(self, arguments):
        return arguments["path"]

    async def preview(self, arguments, ctx):
        return Preview("All of it goes.")


class TestAToolClass(ToolSuite):
    examples = ({"path": "a.txt"},)
    make = Erase

    @asynccontextmanager
    async def open_tool(self, root):
        (root / "a.txt").write_text("text")
        yield self.make()


class TestASyncFunction(TestAToolClass):
    def make(self):
        @tool(read_only=True)
        def read(path: str, ctx: ToolContext):
            """Read a file."""
            return (ctx.root / path).read_text()

        return read


class TestAnAsyncFunction(TestAToolClass):
    def make(self):
        @tool(approval=True)
        async def confirm(path: str):
            """Ask about a file."""
            await asyncio.sleep(0)
            return ToolWait(Question(path))

        return confirm


def giving(value):
    async def method(self, arguments, ctx):
        return value

    return method


def with_schema(**changes):
    return {"spec": replace(Erase.spec, parameters=SCHEMA | changes)}


async def erases_then_waits(self, arguments, ctx):
    await Erase.invoke(self, arguments, ctx)
    return ToolWait(Question("Sure?"))


async def erases_in_preview(self, arguments, ctx):
    await Erase.invoke(self, arguments, ctx)


async def pops_an_argument(self, arguments, ctx):
    return ToolSuccess(arguments.pop("path"))


async def leaves_a_task(self, arguments, ctx):
    self.task = asyncio.create_task(asyncio.Event().wait())
    return ToolSuccess("")


async def swallows_a_cancel(self, arguments, ctx):
    with suppress(asyncio.CancelledError):
        await asyncio.Event().wait()


async def outlasts_a_cancel(self, arguments, ctx):
    await swallows_a_cancel(self, arguments, ctx)
    await asyncio.Event().wait()


def names_itself(self):
    self.spec = replace(Erase.spec, description=f"Tool number {next(NUMBERS)}.")


NUMBERS = iter(range(1000))
UNSTORABLE = ToolSuccess("", ToolData("kind", {"value": object()}))


def run(check, members, **settings):
    suite = TestAToolClass()
    vars(suite).update(make=type("Broken", (Erase,), members), **settings)
    (name,) = [name for name in dir(suite) if name.startswith(f"test_{check}")]
    getattr(suite, name)()


@pytest.mark.parametrize(
    ("check", "members", "complaint"),
    [
        ("the_spec_suits", {"name": "other"}, "`name` is 'other', `spec.name` 'erase'"),
        ("the_spec_suits", {"name": "a.b", "spec": replace(Erase.spec, name="a.b")}, "must match"),
        ("the_spec_suits", {"spec": replace(Erase.spec, description=" ")}, "needs a description"),
        ("the_spec_suits", with_schema(default=object()), "cannot be stored"),
        ("the_spec_suits", with_schema(type="array"), '"type": "object"'),
        ("the_spec_suits", with_schema(required=["file"]), r"requires \['file'\]"),
        ("the_spec_suits", with_schema(allOf=[{"$ref": "#/$defs/A"}]), r"refers to \['A'\]"),
        ("the_spec_is", {"__init__": names_itself}, "defeats the provider's cache"),
        ("the_examples", {"invoke": giving("Erased.")}, "`invoke` returned 'Erased.'"),
        ("the_examples", {"invoke": giving(ToolFailure("No."))}, "The call gave ToolFailure"),
        ("the_examples", {"invoke": giving(ToolSuccess("\udc80"))}, "cannot be stored"),
        ("the_examples", {"invoke": giving(ToolSuccess(3))}, "cannot be stored"),
        ("the_examples", {"invoke": giving(UNSTORABLE)}, "cannot be stored"),
        ("the_examples", {"invoke": pops_an_argument}, "changed its arguments"),
        ("the_examples", {"invoke": leaves_a_task}, "left tasks running"),
        ("a_call_that", {"is_read_only": lambda *_: True}, r"changed \['a.txt'\]"),
        ("a_call_that", {"invoke": erases_then_waits}, r"changed \['a.txt'\]"),
        ("nothing", {"is_read_only": lambda *_: None}, "`is_read_only` returned None"),
        ("nothing", {"is_concurrency_safe": lambda *_: 1}, "`is_concurrency_safe` returned 1"),
        ("nothing", {"permission_resource": giving("a")}, "`permission_resource` returned 'a'"),
        ("nothing", {"permission_resource": giving(WritePath("a.txt"))}, "absolute paths"),
        ("nothing", {"label": lambda *_: None}, "`label` returned None"),
        ("nothing", {"preview": giving("a")}, "`preview` returned 'a'"),
        ("nothing", {"preview": erases_in_preview}, "not allowed yet changed"),
        ("early", {"on_early_param": lambda _, name, value: value.strip()}, "not checked yet"),
        ("early", {"on_early_param": lambda *_: None}, "`on_early_param` returned None"),
        ("a_cancelled", {"invoke": swallows_a_cancel}, "`invoke` returned None"),
    ],
)
def test_a_broken_tool_fails(check, members, complaint):
    with pytest.raises(AssertionError, match=complaint) as raised:
        run(check, members)
    assert check == "the_spec_is" or raised.value.__notes__ == [
        "The example was {'path': 'a.txt'}."
    ]


def test_a_tool_that_outlasts_a_cancel_fails():
    with pytest.raises(AssertionError, match=r"did not end within 0\.05 seconds"):
        run("a_cancelled", {"invoke": outlasts_a_cancel}, timeout=0.05)


def test_a_suite_that_is_not_filled_in_says_so():
    suite = ToolSuite()
    with pytest.raises(AssertionError, match="must define `examples`"):
        suite.test_the_spec_suits_a_provider()
    suite.examples = [{}]
    with pytest.raises(NotImplementedError, match="must define `open_tool`"):
        suite.test_the_spec_suits_a_provider()
