"""What the model is told about a function."""

import dataclasses
import datetime
import enum
import functools
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Literal, NotRequired, TypedDict

import jsonschema_rs
import msgspec
import pydantic
import pytest

from runably_functions import json_type, tool
from runably_models import InvalidInputError, ToolSpec
from runably_tool import Tool, ToolContext


class Unit(enum.Enum):
    """A scale."""

    C = "c"
    F = "f"


class Point(msgspec.Struct):
    x: int
    unit: Unit = Unit.C


@dataclasses.dataclass
class Tree:
    children: "list[Tree]"


class Options(TypedDict):
    where: Point
    label: NotRequired[str]


class Line(pydantic.BaseModel):
    count: int = pydantic.Field(gt=0)


class Order(pydantic.BaseModel):
    model_config = pydantic.ConfigDict(strict=True)
    lines: list[Line]
    due: datetime.date | None = None


class Node(pydantic.BaseModel):
    next: "Node | None" = None


class Cat(pydantic.BaseModel):
    kind: Literal["cat"]


class Dog(pydantic.BaseModel):
    kind: Literal["dog"]


@pydantic.dataclasses.dataclass
class Range:
    low: int = pydantic.Field(ge=0)


@dataclasses.dataclass
class Page:
    size: Annotated[int, pydantic.Field(le=10)]


OtherLine = msgspec.defstruct("Line", [("text", str)])


class Parcel(msgspec.Struct):
    order: Order
    line: OtherLine


ORDER = {"lines": [{"count": 1}], "due": "2030-01-02"}
AN_ORDER = Order(lines=[Line(count=1)], due=datetime.date(2030, 1, 2))
Pet = Annotated[Cat | Dog, pydantic.Field(discriminator="kind")]

# A type, JSON for it, the value of that JSON, and JSON that is wrong for it.
CASES = [
    (int, 3.0, 3, 3.5),
    (str | None, "null", "null", 1),
    (Literal["a", "b"], "a", "a", "c"),
    (dict[int, bytes], {"1": "YQ=="}, {1: b"a"}, {"1": 1}),
    (Path, "a/b", Path("a/b"), 1),
    (Annotated[int, msgspec.Meta(ge=1)], 1, 1, 0),
    (Annotated[int, pydantic.Field(ge=1)], 1, 1, 0),
    (Annotated[int, ["not hashable"]], 1, 1, "x"),
    (pydantic.PositiveInt, 1, 1, 0),
    (pydantic.HttpUrl, "https://a.example/", pydantic.HttpUrl("https://a.example/"), 1),
    (Unit, "f", Unit.F, "k"),
    (Point, {"x": 1, "unit": "f"}, Point(1, Unit.F), {"x": 1, "unit": "k"}),
    (Tree, {"children": [{"children": []}]}, Tree([Tree([])]), {"children": [{}]}),
    (Options, {"where": {"x": 1}}, {"where": Point(1)}, {"label": "a"}),
    (Order, ORDER, AN_ORDER, {"lines": [{"count": 0}]}),
    (list[Order] | None, [ORDER], [AN_ORDER], [{}]),
    (Node, {"next": {}}, Node(next=Node()), {"next": {"next": 1}}),
    (Cat | Dog, {"kind": "dog"}, Dog(kind="dog"), {"kind": "eel"}),
    (Pet, {"kind": "dog"}, Dog(kind="dog"), {"kind": "eel"}),
    (list[Page], [{"size": 1}], [Page(1)], [{"size": 11}]),
    (dict[str, object], {"a": [None]}, {"a": [None]}, []),
    (Range, {"low": 0}, Range(0), {"low": -1}),
    (tuple[Point, Node], [{"x": 1}, {}], (Point(1), Node()), [{"x": 1}, {"next": 1}]),
    (
        Parcel,
        {"order": ORDER, "line": {"text": "a"}},
        Parcel(AN_ORDER, OtherLine("a")),
        {"order": {"lines": [{"text": "a"}]}, "line": {"text": "a"}},
    ),
]


@pytest.mark.parametrize(("annotation", "good", "value", "bad"), CASES)
def test_a_types_schema_and_its_conversion_agree(annotation, good, value, bad):
    typed = json_type(annotation)
    assert "$ref" not in typed.schema
    assert jsonschema_rs.is_valid(typed.schema, good)
    assert not jsonschema_rs.is_valid(typed.schema, bad)
    assert repr(typed.convert(good)) == repr(value)
    with pytest.raises(InvalidInputError, match=r"at `\$"):
        typed.convert(bad)


def taking(*annotations):
    """A tool with the parameters `p0`, `p1` and so on."""
    namespace = {"types": annotations}
    parameters = ", ".join(f"p{n}: types[{n}]" for n in range(len(annotations)))
    exec(f"def function({parameters}): ...", namespace)
    return tool(namespace["function"])


def test_all_those_types_share_one_schema():
    schema = taking(*(case[0] for case in CASES)).spec.parameters
    good = {f"p{n}": case[1] for n, case in enumerate(CASES)}
    assert jsonschema_rs.is_valid(schema, good)
    for n, case in enumerate(CASES):
        assert "$defs" not in schema["properties"][f"p{n}"]
        assert not jsonschema_rs.is_valid(schema, good | {f"p{n}": case[3]})


def test_definitions_that_only_read_alike_stay_apart():
    def boxes(kind):
        item = msgspec.defstruct("Item", [("value", kind)])
        return list[msgspec.defstruct("Box", [("item", item)])]

    schema = taking(boxes(int), boxes(str), boxes(bool)).spec.parameters
    arguments = {f"p{n}": [{"item": {"value": value}}] for n, value in enumerate([1, "a", True])}
    assert jsonschema_rs.is_valid(schema, arguments)
    assert not jsonschema_rs.is_valid(schema, arguments | {"p2": arguments["p1"]})


def test_only_definitions_in_use_are_kept_and_each_once():
    assert list(taking(Point, Point, Unit).spec.parameters["$defs"]) == ["Unit"]


def test_the_whole_spec():
    def weather(city: str, ctx: ToolContext, *, days: int = 1, hour: int | None = None):
        """The forecast."""

    assert tool(weather).spec == ToolSpec(
        "weather",
        "The forecast.",
        {
            "type": "object",
            "properties": {
                "city": {"type": "string"},
                "days": {"type": "integer", "default": 1},
                "hour": {"anyOf": [{"type": "integer"}, {"type": "null"}]},
            },
            "required": ["city"],
            "additionalProperties": False,
        },
    )


def test_defaults_are_shown_as_json_if_they_have_such_a_form():
    def function(a: Unit = Unit.F, b: Line = Line(count=2), c: Path = Path("x"), d: int = ...): ...  # noqa: B008

    properties = tool(function).spec.parameters["properties"]
    assert [p.get("default") for p in properties.values()] == ["f", {"count": 2}, "x", None]


def descriptions(function):
    properties = tool(function).spec.parameters["properties"]
    return {name: schema.get("description") for name, schema in properties.items()}


GOOGLE = """Find things.

    Args:
        query (dict(str, int)): What to find (roughly): any
            words: will do.

        limit:
            How many.

    Returns:
        Matches.
    """
NUMPY = """
    Find things.

    Parameters
    ----------
    query : str
        What to find (roughly): any
        words: will do.

    Other Parameters
    ----------------
    limit, other
        How many.

    Returns
    -------
    Matches.
    """
SPHINX = """Find things.

    :param dict[str, int] query: What to find (roughly): any
        words: will do.
    :type query: str
    :param limit: How many.
    :returns: Matches.
    :rtype: list
    """
BARE = """Args:
        query: What to find (roughly): any words: will do.
        limit: How many.
    """


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("doc", "rest"),
    [
        (GOOGLE, "Find things.\n\nReturns:\n    Matches."),
        (NUMPY, "Find things.\n\nReturns\n-------\nMatches."),
        (SPHINX, "Find things.\n\n:returns: Matches."),
        (BARE, ""),
    ],
    ids=["google", "numpy", "sphinx", "bare"],
)
def test_a_docstring_describes_the_parameters(doc, rest, newline):
    def find(query: str, limit: int): ...

    find.__doc__ = doc.replace("\n", newline)
    assert tool(find).spec.description == rest
    assert descriptions(find) == {
        "query": "What to find (roughly): any words: will do.",
        "limit": "How many.",
    }


@pytest.mark.parametrize("doc", ["Note: be careful.", "Args:\n\nNone at all.", "Parameters"])
def test_prose_is_left_alone(doc):
    def function(): ...

    function.__doc__ = doc
    assert tool(function).spec.description == doc


def test_annotated_comes_before_the_docstring_and_that_before_the_class():
    def function(
        a: Annotated[str, "Plain."],
        b: Annotated[str, msgspec.Meta(description="Meta.")],
        c: Annotated[str, pydantic.Field(description="Field.")],
        d: Annotated[str, "Optional."] | None,
        e: Unit,
        f: Unit,
    ):
        """Args:
        a: Lost.
        e: Docstring.
        """

    expected = ["Plain.", "Meta.", "Field.", "Optional.", "Docstring.", "A scale."]
    assert list(descriptions(function).values()) == expected


def test_string_annotations_are_resolved_only_where_they_are_needed():
    def strings(db, a: "list[Point]", b: list["Unit"], c): ...

    def plain(a: list[Point], b: list[Unit]): ...

    strings.__annotations__ |= {"db": "Absent", "c": "ToolContext[Absent]", "return": "Absent"}
    assert tool(functools.partial(strings, None)).spec.parameters == tool(plain).spec.parameters


def untyped(city): ...
def variadic(*cities: str): ...
def keywords(**options: str): ...
def positional(city: str, /): ...
def unresolved(city: "Absent"): ...  # noqa: F821
def opaque(then: Callable[[], None]): ...
def aliased(a: int, b: int = pydantic.Field(alias="a")): ...
def generator():
    yield


class Service:
    def method(self): ...
    def __call__(self): ...


@pytest.mark.parametrize(
    ("function", "complaint"),
    [
        (untyped, "'untyped' cannot be a tool. Parameter 'city': It has no type"),
        (variadic, "'cities' is variadic positional"),
        (keywords, "'options' is variadic keyword"),
        (positional, "'city' is positional-only"),
        (unresolved, "'Absent' cannot be resolved .* top level of its module"),
        (opaque, "Parameter 'then': .*Callable.* cannot be read from JSON"),
        (aliased, "Another parameter is called 'a' too"),
        (generator, "It is a generator"),
        (Service(), "'Service' cannot be a tool. It needs a name"),
        (lambda: None, "It needs a name"),
        (max, "It has no signature"),
        (Tool, "Tool is a class"),
        ("weather", "not a str"),
    ],
)
def test_what_cannot_be_a_tool_is_refused_at_once(function, complaint):
    with pytest.raises(InvalidInputError, match=complaint):
        tool(function)


@pytest.mark.parametrize("name", ["a.b", "größe", "x" * 65, "a\n"])
def test_a_name_must_suit_every_provider(name):
    with pytest.raises(InvalidInputError, match="1 to 64 ASCII"):
        tool(Service().method, name=name)


def test_pydantic_is_loaded_only_for_a_type_that_needs_it():
    script = """
import sys, typing, annotated_types, runably_functions, runably_tool.conformance
runably_functions.json_type(list[int] | typing.Literal["a"])
assert not {"pydantic", "pytest"} & set(sys.modules)
print(runably_functions.json_type(typing.Annotated[int, annotated_types.Gt(0)]).schema)
"""
    assert "'exclusiveMinimum': 0" in subprocess.check_output(
        [sys.executable, "-c", script], text=True
    )


def test_a_schema_in_place_of_a_type_is_pointed_to_schema_type():
    with pytest.raises(InvalidInputError, match="schema_type"):
        json_type({"type": "object"})
