"""Schemas as both dialects send them."""

from dataclasses import dataclass, field
from functools import reduce
from typing import Annotated, Any, Literal, NotRequired, TypedDict

import msgspec
import pydantic
import pytest
from openai_support import body_of, responses

from runably_functions import json_type
from runably_llm import Quirk
from runably_models import ToolSpec

STRING = {"type": "string"}


def holding(schema, **more):
    return {"type": "object", "properties": {"a": schema}, "required": ["a"], **more}


def closed(**properties):
    strict = {"required": [*properties], "additionalProperties": False}
    return {"type": "object", "properties": properties, **strict}


def nested(levels):
    return reduce(lambda inner, _: {"type": "array", "items": inner}, range(levels), STRING)


async def enforced(schema):
    body = await body_of(to=responses(Quirk.JSON_SCHEMA_OUTPUT), output_schema=schema)
    return body["text"]["format"]["schema"] if "text" in body else None


async def offered(schema):
    body = await body_of(to=responses(), tools=[ToolSpec("tool", "", schema)])
    return body["tools"][0]["parameters"]


@dataclass
class Node:
    name: Annotated[str, msgspec.Meta(pattern="(?!x)", description="Its name.")]
    children: "list[Node]" = field(default_factory=list)


class Tagged(pydantic.BaseModel):
    tags: list[str] = pydantic.Field(default_factory=list)


class Sparse(TypedDict):
    note: NotRequired[str]


async def test_a_recursive_type_is_closed_and_loses_only_what_strict_cannot_enforce():
    node = closed(
        name={"type": "string", "description": "Its name."},
        children={"type": "array", "items": {"$ref": "#/$defs/Node"}},
    ) | {"title": "Node"}
    assert await enforced(json_type(Node).schema) == node | {"$defs": {"Node": node}}


@pytest.mark.parametrize(
    ("given", "sent"),
    [
        (json_type(Literal["a", "b"]).schema, {"type": "string", "enum": ["a", "b"]}),
        ({"enum": [1, None]}, {"type": ["integer", "null"], "enum": [1, None]}),
        ({"const": False}, {"type": "boolean", "enum": [False]}),
        ({"oneOf": [STRING], "discriminator": {}}, {"anyOf": [STRING]}),
        ({"$ref": "#", "description": "Itself."}, {"$ref": "#"}),
        ({**STRING, "format": "uuid"}, {**STRING, "format": "uuid"}),
        ({**STRING, "format": "uri", "minLength": 1, "default": "x"}, STRING),
        ({"type": ["integer", "null"], "minimum": 0}, {"type": ["integer", "null"], "minimum": 0}),
        (holding(STRING), closed(a=STRING)),
    ],
)
async def test_a_property_in_the_strict_subset(given, sent):
    assert await enforced(holding(given)) == closed(a=sent)


@pytest.mark.parametrize(
    "optional",
    [
        {**STRING, "default": ""},
        json_type(str | None).schema,
        *Tagged.model_json_schema()["properties"].values(),
    ],
)
async def test_an_optional_property_is_required_if_the_model_can_still_say_nothing(optional):
    assert (await enforced(holding(optional, required=[])))["required"] == ["a"]


@pytest.mark.parametrize(
    "schema",
    [
        json_type(Sparse).schema,
        holding(json_type(dict[str, int]).schema),
        holding(json_type(tuple[int, str]).schema),
        holding(json_type(list[Any]).schema),
        holding(json_type(Any).schema),
        holding(True),
        holding(STRING, additionalProperties=True),
        holding(STRING, anyOf=[holding(STRING)]),
        holding({"allOf": [STRING]}),
        holding({"enum": [[]]}),
        holding({"enum": [*range(1001)]}),
        holding({"$ref": "#/properties/b"}),
        holding(nested(10)),
        holding({**STRING, "description": "x" * 120_000}),
        {"anyOf": [holding(STRING)]},
    ],
)
async def test_a_shape_outside_the_subset_is_left_to_the_prompt(schema):
    assert await enforced(schema) is None


@pytest.mark.parametrize(
    "schema",
    [
        json_type(Node).schema,
        holding({"$ref": "#/definitions/A"}, definitions={"A": {"type": ["string", "null"]}}),
        holding({"const": {"type": "array"}}, additionalProperties=False),
    ],
)
async def test_a_tools_schema_that_openai_takes_goes_unchanged(schema):
    assert await offered(schema) == schema


@pytest.mark.parametrize(
    ("given", "sent"),
    [
        ({"type": ["array", "null"]}, {"type": ["array", "null"], "items": {}}),
        ({"anyOf": [{"type": "array"}]}, {"anyOf": [{"type": "array", "items": {}}]}),
        ({"type": "array", "items": [STRING]}, {"type": "array", "items": {"anyOf": [STRING]}}),
        ({"type": "array", "items": []}, {"type": "array", "items": {}}),
    ],
)
async def test_an_array_in_a_tools_schema_has_items(given, sent):
    assert await offered(holding(given)) == holding(sent)


async def test_the_branches_at_the_root_of_a_tools_schema_give_it_their_properties():
    other = {"properties": {"a": {"const": 2}, "b": STRING}}
    branches = [holding({"const": 1}), {"$ref": "#/$defs/Other"}, {"required": ["b"]}]
    assert await offered({"oneOf": branches, "not": {}, "$defs": {"Other": other}}) == {
        "type": "object",
        "properties": {"a": {"anyOf": [{"const": 1}, {"const": 2}]}, "b": STRING},
        "$defs": {"Other": other},
    }


async def test_a_tools_schema_is_cut_at_a_depth_of_64():
    assert str(await offered(holding(nested(100)))).count("array") == 63
