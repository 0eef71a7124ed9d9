"""Schemas of tools and of answers."""

from copy import deepcopy

import jsonschema_rs
import pytest
from anthropic_support import OLD, body_of, endpoint
from hypothesis import given
from hypothesis import strategies as st

from runably_llm import Ability
from runably_models import ToolSpec
from runably_provider_anthropic._tool_schema import input_schema

TEXT, NUMBER = {"type": "string"}, {"type": "integer"}
NODE = {"$ref": "#/definitions/Node"}


def record(**properties):
    return {"type": "object", "properties": properties, "required": [*properties]}


def closed(**properties):
    return record(**properties) | {"additionalProperties": False}


def many(count, schema):
    return {f"p{number}": schema for number in range(count)}


async def offered(parameters):
    before = deepcopy(parameters)
    [tool] = (await body_of(tools=[ToolSpec("odd", "", parameters)]))["tools"]
    assert parameters == before
    return tool["input_schema"]


async def test_a_valid_schema_is_left_alone():
    node = closed(next=NODE, tags={"type": ["string", "null"], "default": None, "x-ui": 1})
    bounded = {"enum": [1], "minimum": 0.5, "maxLength": 0, "uniqueItems": True, "title": "A"}
    schema = record(root=NODE, type={"anyOf": [bounded, True]}) | {"definitions": {"Node": node}}
    assert await offered(schema) == schema


@pytest.mark.parametrize(
    ("written", "sent"),
    [
        ({"items": [TEXT], "additionalItems": False}, {"prefixItems": [TEXT], "items": False}),
        ({"minimum": 1, "exclusiveMinimum": True}, {"minimum": 1}),
        ({"type": "int", "required": True, "description": None, "$id": "#a"}, {}),
        ({"required": ["a", "a", 1], "anyOf": []}, {"required": ["a"]}),
        ("string", {}),
    ],
)
async def test_what_an_older_draft_or_a_careless_author_wrote_is_mended(written, sent):
    assert await offered(record(a=written)) == record(a=sent)


async def test_alternatives_at_the_root_become_properties_and_a_note():
    branches = [record(a=TEXT), record(a=NUMBER, b=TEXT), NODE, True, {"$ref": "elsewhere"}]
    definitions = {"Node": record(b=TEXT, c=TEXT) | {"allOf": [NODE]}}
    sent = await offered({"oneOf": branches, "definitions": definitions})
    assert sent.pop("description").startswith('The arguments must also fit {"oneOf":[{"type"')
    assert sent == {
        "type": "object",
        "properties": {"a": {"anyOf": [TEXT, NUMBER]}, "b": TEXT, "c": TEXT},
        "definitions": definitions,
    }


async def test_a_property_with_an_odd_name_keeps_its_name_and_its_meaning():
    sent = await offered(closed(**{"a": TEXT, "$filter[é]": NUMBER}))
    assert sent["properties"] == {"a": TEXT}
    assert jsonschema_rs.is_valid(sent, {"a": "", "$filter[é]": 1})
    assert not jsonschema_rs.is_valid(sent, {"a": "", "$filter[é]": ""})


def test_a_schema_is_cut_off_at_a_depth_that_can_be_handled():
    schema = TEXT
    for _ in range(200):
        schema = record(a=schema)
    assert str(input_schema(schema)).count("properties") == 65


WORDS = st.sampled_from(
    [
        *("type", "properties", "items", "required", "anyOf", "allOf", "$ref", "$defs", "enum"),
        *("not", "minimum", "maxItems", "description", "patternProperties", "string", "a b"),
    ]
)
JUNK = st.recursive(
    st.none() | st.booleans() | st.integers(-1, 1) | WORDS,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(WORDS, inner, max_size=3),
    max_leaves=8,
)


@given(st.dictionaries(WORDS, JUNK, max_size=4))
def test_whatever_a_tool_declares_becomes_a_valid_schema(parameters):
    sent = input_schema(parameters)
    assert jsonschema_rs.meta.is_valid(sent)
    assert not sent.keys() & {"allOf", "anyOf"}
    assert sent["type"] == "object"


async def enforced(schema, to=OLD):
    body = await body_of(to=to, output_schema=schema, tools=[ToolSpec("read", "", {})])
    return body.get("output_config", {}).get("format", {}).get("schema")


@pytest.mark.parametrize(
    ("wanted", "sent"),
    [
        (NUMBER | {"minimum": 1, "default": 1, "title": "A"}, NUMBER | {"title": "A"}),
        (TEXT | {"format": "date", "pattern": "(?=2)"}, TEXT | {"format": "date"}),
        (TEXT | {"format": "path"}, TEXT),
        (TEXT | {"const": "a"}, {"enum": ["a"]}),
        ({"type": ["string", "integer"]}, {"anyOf": [TEXT, NUMBER]}),
        ({"oneOf": [NODE, TEXT], "discriminator": {}}, {"anyOf": [closed(b=TEXT), TEXT]}),
        (
            {"type": "array", "items": TEXT, "minItems": 3, "maxItems": 4},
            {"type": "array", "items": TEXT, "minItems": 1},
        ),
    ],
)
async def test_an_answers_schema_is_narrowed_to_what_is_accepted(wanted, sent):
    schema = record(a=wanted) | {"definitions": {"Node": record(b=TEXT)}}
    assert await enforced(schema) == closed(a=sent)


@pytest.mark.parametrize(
    "wanted",
    [
        NODE,
        {},
        {"$ref": "#"},
        {"type": "array"},
        {"type": "array", "prefixItems": [TEXT], "items": TEXT},
        {"type": "object"},
        record() | {"additionalProperties": TEXT},
        record() | {"required": ["unlisted"]},
        record(b=TEXT) | {"anyOf": [record()]},
        {"enum": [[1]]},
        record(**many(25, TEXT)) | {"required": []},
        record(**many(17, {"anyOf": [TEXT, NUMBER]})),
        record(**many(50, record(**many(50, TEXT)))),
    ],
)
async def test_a_shape_that_cannot_be_enforced_is_left_to_the_loop(wanted):
    assert await enforced(record(a=wanted) | {"definitions": {"Node": record(b=NODE)}}) is None


@pytest.mark.parametrize(
    ("to", "native"),
    [
        ("claude-sonnet-4-20250514", False),
        ("local", False),
        (endpoint("alias", abilities=frozenset({Ability.STRUCTURED_OUTPUT})), True),
        (endpoint(OLD, abilities=frozenset({Ability.TOOLS})), True),
    ],
)
async def test_a_shape_is_enforced_only_on_a_model_that_can(to, native):
    assert bool(await enforced(record(a=TEXT), to)) == native
