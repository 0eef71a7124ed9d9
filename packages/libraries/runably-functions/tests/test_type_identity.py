"""A workflow that 0.1.0 left half done finds its steps, whose ids hold their output's type."""

import dataclasses
import datetime
from decimal import Decimal
from typing import Annotated, NamedTuple

import msgspec
import pydantic
import pytest

from runably_functions import json_type


@dataclasses.dataclass
class Invoice:
    due: datetime.datetime
    total: Decimal


@dataclasses.dataclass
class Capped:
    total: Annotated[Decimal, pydantic.Field(le=5)]


class Pair(NamedTuple):
    count: Annotated[int, pydantic.Field(le=5)]


class Price(pydantic.BaseModel):
    total: Decimal


class Shelf(msgspec.Struct):
    price: Price


def test_it_has_none_of_what_was_added_for_the_model():
    assert json_type(Invoice).identity["properties"] == {
        "due": {"type": "string"},
        "total": {"type": "string", "format": "decimal"},
    }
    assert json_type(Pair).identity["prefixItems"] == [{"type": "integer"}]
    assert json_type(Shelf).identity["properties"]["price"] == Price.model_json_schema()


@pytest.mark.parametrize("kind", [Price, list[Price], Capped])
def test_a_type_of_pydantics_has_pydantics_own_schema(kind):
    assert json_type(kind).identity == pydantic.TypeAdapter(kind).json_schema()


def test_a_type_that_was_refused_then_is_known_by_its_schema():
    assert json_type(Invoice | Pair | Shelf).identity == json_type(Invoice | Pair | Shelf).schema
