"""Signatures and results as people write them."""

import collections
import contextlib
import dataclasses
import datetime
import fractions
import ipaddress
import itertools
import json
import re
import sqlite3
import types
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Generic, Literal, NamedTuple, NotRequired, TypedDict, TypeVar

import msgspec
import numpy
import pydantic
import pytest
from pydantic import Field

from runably_functions import ToolBox, checked_arguments, json_type, tool
from runably_models import Custom, InvalidInputError
from runably_provider_mock import Turn
from runably_tool import ToolContext

CTX = ToolContext(context=None)
T = TypeVar("T")
Cents = Annotated[int, Field(le=5000)]


async def call(made, **arguments):
    return (await made.invoke(checked_arguments(made.spec, arguments, made.defaults), CTX)).text


@dataclasses.dataclass
class Found:
    name: str = ""


@dataclasses.dataclass
class Failed:
    reason: str = ""
    retries: int = 3


@dataclasses.dataclass
class Refund:
    cents: int = Field(le=5000)


@dataclasses.dataclass
class Audited:
    approved: bool = dataclasses.field(default=False, init=False)


class Row(NamedTuple):
    cents: Cents


class Box(TypedDict, Generic[T], total=False):
    item: T
    inner: "Box[T]"


@pydantic.with_config(extra="forbid")
class Closed(TypedDict):
    a: int
    b: "NotRequired[int]"


class Slot(msgspec.Struct):
    at: Annotated[datetime.time, msgspec.Meta(description="Local.")]
    span: tuple[datetime.datetime, Decimal]


@pytest.mark.parametrize(
    ("annotation", "written", "value"),
    [
        (Found | Failed, {"reason": "no"}, Failed("no")),
        (list[str] | list[int], [1], [1]),
        (datetime.date | str, "2030-01-02", datetime.date(2030, 1, 2)),
        (datetime.date | str, "soon", "soon"),
        (Path | str, "a", Path("a")),
        (str | Path, "a", "a"),
        (datetime.time, "10:30", datetime.time(10, 30)),
        (datetime.datetime, "2030-01-02T10:30", datetime.datetime(2030, 1, 2, 10, 30)),
        (Decimal, 19.99, Decimal("19.99")),
        (ipaddress.IPv4Address, "10.0.0.1", ipaddress.IPv4Address("10.0.0.1")),
        (Audited, {"approved": True}, Audited()),
        (Box[Cents], {"inner": {"item": 1}}, {"inner": {"item": 1}}),
        (Closed, {"a": 1}, {"a": 1}),
    ],
)
def test_a_value_is_read_as_its_type(annotation, written, value):
    assert repr(json_type(annotation).convert(written)) == repr(value)


@pytest.mark.parametrize(
    ("annotation", "written"),
    [
        (Refund, {"cents": 5001}),
        (Row, [5001]),
        (Box[Cents], {"inner": {"item": 5001}}),
        (Closed, {"a": 1, "c": 1}),
        (Decimal, "NaN"),
    ],
)
def test_what_is_declared_is_enforced(annotation, written):
    with pytest.raises(InvalidInputError):
        json_type(annotation).convert(written)


def test_a_class_is_left_as_it_was():
    before = set(vars(Slot)), set(vars(Closed))
    json_type(Slot | Closed)
    assert (set(vars(Slot)), set(vars(Closed))) == before


@pytest.mark.parametrize(
    ("annotation", "complaint"),
    [
        (msgspec.defstruct("Mixed", [("a", Cents)]), "Mixed mixes msgspec's and pydantic's"),
        (tuple[Cents, Annotated[datetime.time, msgspec.Meta(tz=True)]], "AwareDatetime"),
        (sqlite3.Connection, "Connection'>. Use plain types"),
    ],
)
def test_what_could_not_be_enforced_is_refused(annotation, complaint):
    with pytest.raises(InvalidInputError, match=complaint):
        json_type(annotation)


def test_formats_are_shown_by_either_library():
    for annotation in Slot, tuple[datetime.time, datetime.datetime, Decimal]:
        formats = re.findall(r'"format": "(.*?)"', json.dumps(json_type(annotation).schema))
        assert formats == ["time", "date-time", "decimal"]


def test_every_enum_has_a_type():
    assert json_type(list[Literal["a"]]).schema["items"] == {"type": "string", "enum": ["a"]}
    assert json_type(Literal[1, "a"]).schema == {
        "anyOf": [{"type": "integer", "enum": [1]}, {"type": "string", "enum": ["a"]}]
    }


def test_the_defaults_of_a_union_are_those_of_the_member_that_is_made():
    def report(outcome: Found | Failed): ...

    checked = checked_arguments(tool(report).spec, {"outcome": {"reason": "no"}})
    assert checked == {"outcome": {"reason": "no", "retries": 3}}


async def test_a_field_as_a_default():
    numbers = itertools.count(1)

    @tool
    def send(
        sender: Annotated[str, Field(alias="from")],
        to: str = Field(description="Who gets it."),
        copies: int = Field(1, le=3),
        tags: list[str] = Field(default_factory=list),  # noqa: B008
        number: int = Field(default_factory=lambda: next(numbers)),
    ):
        return f"{sender} {to} {copies} {tags} {number}"

    assert send.spec.parameters["required"] == ["from", "to"]
    assert send.spec.parameters["properties"] == {
        "from": {"type": "string"},
        "to": {"type": "string", "description": "Who gets it."},
        "copies": {"type": "integer", "maximum": 3, "default": 1},
        "tags": {"type": "array", "items": {"type": "string"}, "default": []},
        "number": {"type": "integer"},
    }
    sent = [await call(send, **{"from": "a", "to": "b"}) for _ in range(2)]
    assert sent == ["a b 1 [] 1", "a b 1 [] 2"]


class Shop:
    def __init__(self, name):
        self.name = name

    @tool(approval=True)
    async def stock(self, item: str):
        """How many are left."""
        return f"{self.name}: 3 {item}"

    @tool
    @classmethod
    def kind(cls):
        return cls.__name__

    @classmethod
    @tool(approval=True)
    def shut(cls):
        return cls.__name__


async def test_a_decorated_method_is_a_tool_of_each_instance():
    north, south = Shop("North"), Shop("South")
    assert [await call(s.stock, item="hats") for s in (north, south)] == [
        "North: 3 hats",
        "South: 3 hats",
    ]
    assert await north.stock("hats") == await Shop.stock(north, "hats") == "North: 3 hats"
    assert await north.stock.permission_resource({}, CTX) == Custom("stock", always_ask=True)
    assert len(ToolBox([north.stock, north.stock])) == len({north.stock, north.stock}) == 1
    assert north.stock not in (south.stock, None)
    assert [await call(each) for each in ToolBox([Shop.kind, Shop.shut])] == ["Shop", "Shop"]
    assert ToolBox([Shop.shut]).get("shut").approval
    with pytest.raises(InvalidInputError, match=r"pass `instance\.method`"):
        ToolBox([Shop.stock])


def rows():
    database = sqlite3.connect(":memory:")
    database.row_factory = sqlite3.Row
    yield from database.execute("select 7 as id")
    database.close()


class Reading(pydantic.BaseModel):
    value: object


class Moment(datetime.date):
    pass


class Table:
    """The part of a pandas table that is used."""

    def __init__(self, ndim, names):
        self.ndim = ndim
        self.index = types.SimpleNamespace(names=names, dtype=numpy.dtype(int))

    def reset_index(self):
        return types.SimpleNamespace(to_dict=lambda orient: [{"city": "Oslo", "n": 1}])

    def to_dict(self, orient="dict"):
        return [{"n": 1}] if orient == "records" else {0: 1}


@pytest.mark.parametrize(
    ("make", "text"),
    [
        (lambda: {numpy.int64(1): numpy.array([1.5]).mean()}, '{"1":1.5}'),
        (lambda: numpy.array([[True]]), "[[true]]"),
        (lambda: [numpy.datetime64("2030-01-02T00:00", "ns")], '["2030-01-02T00:00:00.000000000"]'),
        (lambda: Reading(value=numpy.int32(7)), '{"value":7}'),
        (rows, '[{"id":7}]'),
        (lambda: {"a": 1}.items(), '[["a",1]]'),
        (lambda: [{1}, range(2), collections.deque([3])], "[[1],[0,1],[3]]"),
        (lambda: types.MappingProxyType({"a": types.SimpleNamespace(b=1)}), '{"a":{"b":1}}'),
        (lambda: [type("Name", (str,), {})("a"), type("Rate", (float,), {})(1)], '["a",1.0]'),
        (lambda: [fractions.Fraction(1, 3), ipaddress.ip_network("::/0")], '["1/3","::/0"]'),
        (lambda: [re.compile("a+"), Moment(2030, 1, 2)], '["a+","2030-01-02"]'),
        (lambda: type("Row", (), {"_asdict": lambda self: {"id": 7}})(), '{"id":7}'),
        (lambda: type("Frame", (), {"to_dicts": lambda self: [{"id": 7}]})(), '[{"id":7}]'),
        (lambda: [Table(1, [None]), Table(2, [None])], '[{"0":1},[{"n":1}]]'),
        (lambda: Table(2, ["city"]), '[{"city":"Oslo","n":1}]'),
    ],
)
async def test_everyday_results(make, text):
    assert await call(tool(lambda: make(), name="f")) == text


async def test_a_result_that_never_ends_is_refused():
    assert "more than 1,000,000 items" in await call(tool(lambda: itertools.count(), name="f"))


def test_the_mock_takes_what_a_function_does():
    reading = Reading(value=Path("a"))
    assert Turn().json([reading]) == Turn().text('[{"value":"a"}]')
    assert Turn().tool_call("f", {"a": reading}) == Turn().tool_call("f", {"a": {"value": "a"}})


class Booking(msgspec.Struct):
    starts: datetime.datetime


class Stay(pydantic.BaseModel):
    starts: datetime.date | None


@pytest.mark.parametrize("written", ["20240101", "86400", "1.5e9"])
@pytest.mark.parametrize("kind", [Booking, Stay])
def test_digits_are_never_taken_for_seconds_since_1970(kind, written):
    with pytest.raises(InvalidInputError, match=r"not a number - at `\$\.0\.starts`"):
        json_type(list[kind]).convert([{"starts": written}])
    assert json_type(str | datetime.datetime).convert(written) == written
    with pytest.raises(InvalidInputError, match="not a number"):
        json_type(list[datetime.datetime | str]).convert([written])
    either = json_type(datetime.date | str | None)
    assert [*map(either.convert, ["2024-01-31", "soon", None])] == [
        datetime.date(2024, 1, 31),
        "soon",
        None,
    ]


async def test_a_limit_in_a_fields_metadata_is_shown_and_enforced():
    @dataclasses.dataclass
    class Page:
        size: int = dataclasses.field(default=1, metadata={"le": 5})

    @tool
    def show(page: Page | None):
        return page

    assert await call(show, page={"size": 5}) == '{"size":5}'
    with pytest.raises(InvalidInputError, match=r"page\.size: 9 is greater than the maximum of 5"):
        await call(show, page={"size": 9})


def test_a_pattern_keeps_its_flags():
    def find(code: Annotated[str, Field(pattern=re.compile("^ab$", re.IGNORECASE))]) -> None:
        """Find."""

    found = tool(find)
    found.validate(checked_arguments(found.spec, {"code": "AB"}))
    with pytest.raises(InvalidInputError, match="should match pattern"):
        found.validate(checked_arguments(found.spec, {"code": "AC"}))


def test_a_pattern_that_pydantic_refuses_is_explained():
    with pytest.raises(InvalidInputError, match="look-around"):
        json_type(Annotated[str, Field(pattern="^(?!x)")])


async def test_a_result_loses_no_column_and_may_have_any_keys():
    @tool
    def joined():
        with contextlib.closing(sqlite3.connect(":memory:")) as database:
            database.row_factory = sqlite3.Row
            return database.execute("select 1 as id, 2 as id").fetchall()

    @tool
    def grouped():
        return [{("eu", 2024): 3, None: 1, datetime.date(2024, 1, 31): 2}]

    assert json.loads(await call(joined)) == [[["id", 1], ["id", 2]]]
    assert json.loads(await call(grouped)) == [{'["eu",2024]': 3, "null": 1, "2024-01-31": 2}]
