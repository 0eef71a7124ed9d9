"""Synthetic schemas, and what Gemini is told of them."""

import json

import pytest
from gemini_support import body_of
from hypothesis import given
from hypothesis import strategies as st

from runably_models import ToolSpec
from runably_provider_google._schemas import tool_schema

TEXT = {"type": "string"}
WHOLE = {"type": "integer"}


def holding(schema, **more):
    return {"type": "object", "properties": {"a": schema}, **more}


async def declared(schema):
    body = await body_of(tools=[ToolSpec("tool", "", schema)])
    return body["tools"][0]["functionDeclarations"][0]["parametersJsonSchema"]


async def enforced(schema):
    return (await body_of(output_schema=schema))["generationConfig"].get("responseJsonSchema")


@pytest.mark.parametrize(
    ("given_as", "sent_as"),
    [
        ({"type": ["string", "null", "any"], "title": "A"}, {"type": ["string", "null"]}),
        ({"const": "x"}, {"type": "string", "enum": ["x"]}),
        (
            {"enum": ["", None], "description": "Mode."},
            {"type": ["string", "null"], "description": 'Mode. One of ["",null].'},
        ),
        ({"oneOf": [TEXT, WHOLE]}, {"anyOf": [TEXT, WHOLE]}),
        ({"minimum": 1, "exclusiveMinimum": True, "maximum": "9"}, {"minimum": 1}),
        ({"items": [TEXT], "additionalItems": WHOLE}, {"prefixItems": [TEXT], "items": WHOLE}),
        ({"required": ["b", "b"]}, {"properties": {"b": {}}, "required": ["b"]}),
        ({**TEXT, "required": True}, TEXT),
        ({"patternProperties": {"^x": TEXT}, "additionalProperties": False}, {}),
        (
            {"allOf": [holding(TEXT, required=["a"]), {"properties": {"b": WHOLE}}]},
            {"type": "object", "properties": {"a": TEXT, "b": WHOLE}, "required": ["a"]},
        ),
        ({"$ref": "#/definitions/a~1b%20c", "minLength": 1}, {**TEXT, "minLength": 1}),
        ({"$ref": "#/definitions/pair/anyOf/1"}, WHOLE),
        ({"$ref": "#/$defs/Missing"}, {}),
        ({"$ref": "other.json#/definitions/pair"}, {}),
        (True, {}),
    ],
)
async def test_an_odd_schema_is_mended(given_as, sent_as):
    definitions = {"a/b c": TEXT, "pair": {"anyOf": [TEXT, WHOLE]}}
    schema = holding(given_as, definitions=definitions, **{"$schema": "draft-07"})
    assert await declared(schema) == holding(sent_as)


async def test_the_root_is_always_an_object():
    assert await declared({}) == {"type": "object", "properties": {}}


async def test_recursion_is_described_to_a_tool_and_not_enforced_on_an_answer():
    tree = {"$ref": "#/$defs/Tree"}
    schema = holding(tree, **{"$defs": {"Tree": holding(tree, required=["a"])}})
    outline = {"type": "object", "description": "Shaped like Tree, with the properties a."}
    assert await declared(schema) == holding(holding(outline, required=["a"]))
    assert await enforced(schema) is None


async def test_a_schema_that_would_be_huge_or_deep_stays_small():
    twice = {
        f"d{n}": {"properties": {name: {"$ref": f"#/$defs/d{n + 1}"} for name in "abcd"}}
        for n in range(40)
    }
    nested = merged = TEXT
    for _ in range(150):
        nested, merged = holding(nested), {"allOf": [merged]}
    for schema in ({"$ref": "#/$defs/d0", "$defs": twice}, nested, holding(merged)):
        assert len(json.dumps(await declared(schema))) < 200_000
        assert await enforced(schema) is None


@pytest.mark.parametrize(
    ("given_as", "sent_as"),
    [
        ({**TEXT, "pattern": "^a", "default": "a"}, TEXT),
        ({"anyOf": [TEXT, {"type": "null"}]},) * 2,
        ({"type": "object", "additionalProperties": WHOLE},) * 2,
        ({"type": "array", "items": WHOLE, "maxItems": 2},) * 2,
        ({}, None),
        ({"type": "object"}, None),
        ({"type": "array"}, None),
    ],
)
async def test_an_answer_is_held_only_to_a_shape_that_is_fully_known(given_as, sent_as):
    assert await enforced(holding(given_as)) == (sent_as and holding(sent_as))


WORDS = [
    "$ref",
    "$defs",
    "a",
    "additionalItems",
    "additionalProperties",
    "allOf",
    "anyOf",
    "const",
    "description",
    "enum",
    "items",
    "minimum",
    "oneOf",
    "prefixItems",
    "properties",
    "required",
    "type",
]
LEAVES = st.sampled_from([None, True, 1, 0.5, "", "a", "object", "#", "#/$defs/a", "#/allOf/0"])
VALUES = st.recursive(
    LEAVES,
    lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from(WORDS), inner),
    max_leaves=12,
)


@given(st.dictionaries(st.sampled_from(WORDS), VALUES, max_size=5))
def test_any_json_becomes_a_well_formed_schema(schema):
    nodes = [tool_schema(schema)]
    assert nodes[0]["type"] == "object"
    for node in nodes:
        assert not node.keys() & {"$ref", "$defs", "allOf", "const", "oneOf"}
        assert set(node.get("required", ())) <= node.get("properties", {}).keys()
        nodes += [*node.get("properties", {}).values(), *node.get("anyOf", ())]
        nodes += [*node.get("prefixItems", ())]
        nodes += [node[word] for word in ("items", "additionalProperties") if node.get(word)]
