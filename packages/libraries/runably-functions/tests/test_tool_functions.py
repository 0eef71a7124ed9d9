"""Calling a function as a tool."""

import asyncio
import dataclasses
import enum
import functools
import gc
import threading
import weakref
from pathlib import Path
from typing import Annotated, Any

import msgspec
import pydantic
import pytest

from runably_functions import FunctionTool, ToolBox, tool
from runably_models import (
    Custom,
    FilePart,
    ImagePart,
    InvalidInputError,
    Question,
    TextPart,
    ToolFailure,
    ToolSuccess,
    ToolWait,
)
from runably_tool import ToolContext

CTX = ToolContext(context="host")


async def text_of(function, **arguments):
    return (await tool(function).invoke(arguments, CTX)).text


def add(a: int, b: int = 10) -> int:
    """Add two numbers."""
    return a + b


def passes_through(function):
    @functools.wraps(function)
    def wrapper(*args, **kwargs):
        return function(*args, **kwargs)

    return wrapper


async def test_a_tool_is_still_the_function():
    adder = tool(add)
    assert (adder(1, b=2), adder.__name__, adder.__doc__) == (3, "add", "Add two numbers.")
    assert repr(adder) == "<tool add>"
    assert await adder.invoke({"a": 1}, CTX) == ToolSuccess("11")


async def traits(made):
    return (
        made.name,
        made.spec.description,
        made.is_read_only({}),
        made.is_concurrency_safe({}),
        await made.permission_resource({}, CTX),
    )


async def test_options():
    assert await traits(tool(add)) == ("add", "Add two numbers.", False, False, None)
    refined = tool(read_only=True, approval=True, name="sum", description="Sum.")(add)
    assert await traits(refined) == ("sum", "Sum.", True, True, Custom("sum", always_ask=True))
    assert refined.spec.name == "sum"


@pytest.mark.parametrize("wrap", [tool, passes_through, lambda t: functools.partial(t, b=1)])
async def test_wrapping_a_tool_keeps_its_options(wrap):
    inner = tool(add, read_only=True, approval=True, name="sum", description="Sum.")
    assert await traits(tool(wrap(inner))) == await traits(inner)
    assert await tool(wrap(inner), approval=False).permission_resource({}, CTX) is None


async def test_the_context_goes_to_each_parameter_of_its_type():
    async def function(
        a: ToolContext, b: ToolContext[str], c: Annotated[ToolContext[str] | None, ""] = None
    ):
        return [ctx is CTX for ctx in (a, b, c)]

    assert tool(function).spec.parameters["properties"] == {}
    assert await text_of(function) == "[true,true,true]"
    assert "There is no argument `a`" in await text_of(function, a={})


async def test_only_a_sync_function_leaves_the_event_loop():
    def sync():
        return threading.get_ident()

    async def native():
        return sync()

    assert await text_of(sync) != str(sync())
    assert await text_of(native) == await text_of(passes_through(native)) == str(sync())


async def test_a_cancel_is_not_lost_on_a_function_that_only_looks_sync():
    ran, release = [], threading.Event()

    async def work():
        ran.append(True)

    def function():
        release.wait()
        return work()

    task = asyncio.create_task(text_of(function))
    await asyncio.sleep(0)
    task.cancel()
    await asyncio.sleep(0)
    release.set()
    await asyncio.wait([task])
    assert (task.cancelled(), ran) == (True, [])


class Base:
    def deposit(self, amount):
        """Pay in."""


class Account(Base):
    """An account."""

    def __init__(self, balance):
        self.balance = balance

    @passes_through
    def deposit(self, amount: int):
        return self.balance + amount

    async def __call__(self, /, factor: int):
        return self.balance * factor


async def test_a_bound_method_keeps_its_instance_and_its_inherited_docstring():
    assert [await text_of(Account(n).deposit, amount=1) for n in (1, 2)] == ["2", "3"]
    assert tool(Account(1).deposit).spec.description == "Pay in."


async def test_a_callable_object_is_a_tool_once_it_has_a_name():
    scale = tool(Account(2), name="scale")
    assert scale.spec.description == "An account."
    assert await scale.invoke({"factor": 3}, CTX) == ToolSuccess("6")


@pytest.mark.parametrize(
    "wrap", [lambda f: f, lambda f: passes_through(functools.update_wrapper(f, f.func))]
)
async def test_the_model_neither_sees_nor_sets_what_a_partial_binds(wrap):
    def query(db, text: str, tenant: str, limit: int = 1):
        """Query.

        Args:
            tenant: Whose secret rows.
        """
        return f"{db} {text} {tenant} {limit}"

    bound = wrap(functools.partial(query, "db", tenant="secret"))
    assert tool(bound).spec.description == "Query."
    assert list(tool(bound).spec.parameters["properties"]) == ["text", "limit"]
    assert "secret" not in repr(tool(bound).spec)
    assert await text_of(bound, text="a") == "db a secret 1"
    assert "no argument `tenant`" in await text_of(bound, text="a", tenant="other")


class Line(pydantic.BaseModel):
    unit_count: int = pydantic.Field(gt=0, alias="unitCount")


@dataclasses.dataclass
class Basket:
    lines: list[Line]


class Size(msgspec.Struct):
    width: float


async def test_bad_arguments_are_all_reported_and_nothing_runs():
    def order(basket: Basket, line: Line, sizes: list[Size], note: str):
        pytest.fail("It must not run.")

    arguments = {
        "basket": {"lines": [{}]},
        "line": {"unitCount": 0},
        "sizes": [{"width": []}],
        "x": 1,
    }
    assert await tool(order).invoke(arguments, CTX) == ToolFailure(
        "`order` did not run. Fix this and call it again:\n"
        "- `note` is missing\n"
        "- unitCount: Field required - at `basket.lines[0]`\n"
        "- unitCount: Input should be greater than 0 - at `line`\n"
        "- Expected `float`, got `array` - at `sizes[0].width`\n"
        "- There is no argument `x`"
    )


async def test_a_functions_own_exception_is_left_to_the_loop():
    def function():
        raise InvalidInputError("Mine.")

    with pytest.raises(InvalidInputError, match=r"^Mine\.$"):
        await text_of(function)


class Colour(enum.StrEnum):
    RED = "red"


class Markup(str):
    pass


IMAGE = ImagePart("image/png", b"png")
FILE = FilePart("a.pdf", "application/pdf", b"pdf")


@pytest.mark.parametrize(
    ("value", "outcome"),
    [
        ("text", ToolSuccess("text")),
        (Colour.RED, ToolSuccess("red")),
        (Markup("<b>"), ToolSuccess("<b>")),
        ("a\udc80", ToolSuccess("a?")),
        (None, ToolSuccess("The call succeeded and returned nothing.")),
        (False, ToolSuccess("false")),
        ([], ToolSuccess("[]")),
        ({1: ["é\udc80", Path("a")]}, ToolSuccess('{"1":["é?","a"]}')),
        (Size(1.5), ToolSuccess('{"width":1.5}')),
        (Basket([Line(unitCount=1)]), ToolSuccess('{"lines":[{"unitCount":1}]}')),
        (IMAGE, ToolSuccess("The result is attached.", attachments=(IMAGE,))),
        (["a", IMAGE, TextPart("b"), FILE], ToolSuccess("a\nb", attachments=(IMAGE, FILE))),
        (ToolFailure("No.", recoverable=True), ToolFailure("No.", recoverable=True)),
        (ToolWait(Question("Sure?")), ToolWait(Question("Sure?"))),
    ],
    ids=lambda value: type(value).__name__,
)
async def test_return_values(value, outcome):
    result = await tool(lambda: value, name="f").invoke({}, CTX)
    assert msgspec.json.encode(result) == msgspec.json.encode(outcome)


async def test_a_result_with_no_json_form_says_that_the_call_ran():
    assert await tool(lambda: [object()], name="f").invoke({}, CTX) == ToolFailure(
        "`f` ran to its end, but its result cannot be shown: object has no JSON form."
    )


def test_a_function_is_read_once():
    assert tool(add).spec.parameters is tool(add).spec.parameters
    assert tool(Account(1).deposit).spec.parameters is tool(Account(2).deposit).spec.parameters


def test_closures_of_one_function_can_differ():
    def make(kind, default):
        def function(value: kind = default): ...

        return tool(function).spec.parameters["properties"]["value"]

    assert make(int, 1) == {"type": "integer", "default": 1}
    assert make(str, "a") == {"type": "string", "default": "a"}


def test_the_cache_keeps_nothing_of_a_request_alive():
    def handle(request):
        def closure(a: int = request):
            return request

        ToolBox([closure, request.deposit, functools.partial(add, request)])
        return weakref.ref(request)

    request = handle(Account(1))
    gc.collect()
    assert request() is None


def test_a_toolbox_is_ordered_and_wraps_functions():
    first, account = tool(add, name="z"), Account(1)
    sources = [first, add, account.deposit, first, add, account.deposit]
    box = ToolBox(iter(sources))
    assert [each.name for each in box] == ["z", "add", "deposit"]
    assert (len(box), box.get("z"), box.get("absent")) == (3, first, None)
    assert isinstance(box.get("add"), FunctionTool)
    assert list(ToolBox([*box, *box])) == list(box)
    assert repr(box) == "<ToolBox ['z', 'add', 'deposit']>"
    assert not ToolBox()


@pytest.mark.parametrize(
    "tools", [[add, tool(add, approval=True)], [Account(1).deposit, Account(2).deposit]]
)
def test_a_toolbox_refuses_two_tools_of_one_name(tools):
    with pytest.raises(InvalidInputError, match="Two different tools are named"):
        ToolBox(tools)


@pytest.mark.parametrize(
    ("annotation", "required"),
    [
        (ToolContext[Path], True),
        (ToolContext[dict[str, int]], True),
        ("ToolContext[Path]", True),
        ("ToolContext[Unimported]", False),
        (ToolContext[Path | None], False),
        (ToolContext[None], False),
        (ToolContext[Any], False),
        (ToolContext[object], False),
        (ToolContext, False),
    ],
)
def test_a_context_is_required_where_its_type_rules_out_none(annotation, required):
    def act(ctx):
        pass

    act.__annotations__ = {"ctx": annotation}
    assert tool(act).requires_context is required
