"""Where the validator would read a schema otherwise than JSON Schema means it."""

import pytest

from runably_functions import checked_arguments, schema_problems
from runably_models import ToolSpec

DRAFT_7 = {"$schema": "http://json-schema.org/draft-07/schema#"}
SENTENCE = "please refund the order that was delivered late to the customer yesterday"
BY_NAME = {
    "properties": {"id": {}},
    "patternProperties": {"^(?:[a-z]+_)+[a-z]+$|^([a-z]+_?)+s$": {"type": "string"}},
    "additionalProperties": False,
}
CHAIN = {
    "anyOf": [
        {"type": "object", "properties": {"next": {"$ref": "#"}, "kind": {"const": kind}}}
        for kind in "abc"
    ]
}


def nested(key, depth, value, **beside):
    for _ in range(depth):
        value = {key: value, **beside}
    return value


@pytest.mark.parametrize(
    ("schema", "good", "bad"),
    [
        ({"multipleOf": 0.01}, 19.99, 19.995),
        ({"multipleOf": 2}, 10**400, float("inf")),
        ({"pattern": r"^\d+$"}, "12", "12\n"),
        ({"pattern": r"^[\d-]\w$"}, "-a", "1é"),
        ({"pattern": r"^\\d$"}, r"\d", r"\1"),
        ({"pattern": r"^\p{L}{1,50}$"}, "Zoë", "Z0e"),
        ({"pattern": r"^(?!x)(.)\1"}, "aa", "xx"),
        ({"pattern": r"^(?=.*\p{Lu})(?<all>[\p{Lu}[\]$]+)$"}, "[É]$", "É\n"),
        ({"pattern": "^.{2,65535}$"}, "aa", "a"),
        ({"pattern": "^(a+)+$"}, "aa", "a" * 100 + "!"),
        ({"pattern": r"^(?!\s)(\w+\s?)+$"}, SENTENCE, SENTENCE + "!"),
        ({"pattern": r"^(?!x)\w$"}, "e", "é"),
        ({"pattern": r"^(?=.)\p{Script=Han}\P{L}$"}, "中1", "中a"),
        ({"pattern": r"^(?<one>.)\k<one>[^]$"}, "aa\n", "ab\n"),
        ({"pattern": "(?<=a|bc)d"}, "bcd", "cd"),
        (BY_NAME, {"id": 1, "a_b": ""}, {"a_b": 1}),
        (BY_NAME, [], {SENTENCE.replace(" ", "_") + "2": ""}),
        ({"uniqueItems": True}, [1, True, [0], [False]], [{"a": 1, "b": 2}, {"b": 2.0, "a": 1}]),
        ({"uniqueItems": True}, [{"n": n} for n in range(50_000)], [[], []]),
        ({"type": "array"}, (1,), "1"),
        ({"dependencies": {"a": ["b"]}}, {"a": 1, "b": 2}, {"a": 1}),
        (DRAFT_7 | {"dependencies": {"c": {}, "a": ["b"]}}, {"a": 1, "b": 2}, {"a": 1}),
        ({"$schema": "http://json-schema.org/draft-03/schema#", "type": "null"}, None, 1),
        ({"format": "email", "maxLength": 3}, "kim", "kim@a"),
        (DRAFT_7 | {"format": "email"}, "kim@a", "kim"),
        (DRAFT_7 | {"items": [{"$ref": "#"}], "multipleOf": 0.01}, [19.99], [0.001]),
        ({"allOf": [{"$ref": "#"}], "type": "string"}, "a", 1),
        ({"$ref": DRAFT_7["$schema"]}, {"type": "null"}, {"type": 1}),
        (CHAIN, nested("next", 40, {}, kind="c"), nested("next", 40, 1, kind="c")),
    ],
    ids=range(29),
)
def test_what_fits(schema, good, bad):
    assert schema_problems(schema, good, "value") == []
    assert schema_problems(schema, bad, "value")


@pytest.mark.parametrize(
    ("schema", "reason"),
    [
        ({"type": "text"}, "'text' is not valid"),
        ({"pattern": "("}, "is not a 'regex'"),
        ({"patternProperties": {r"\p{L}": {}}}, "cannot be used for names"),
        ({"items": {"$ref": "#/$defs/gone"}}, "is not in the schema"),
        ({"items": {"$ref": "other.json"}}, "may not refer to another document"),
        ({"$ref": "#/parts/a", "parts": {"a": {"type": "text"}}}, "'text' is not valid"),
        ({"$ref": "#/parts/a", "parts": {"a": {"$ref": "#/gone"}}}, "is not in the schema"),
        ({"$id": 5}, "is malformed"),
        (nested("not", 200, {}), "nested more than 96 deep"),
    ],
    ids=range(9),
)
def test_a_bad_schema_is_refused_before_any_value_leads_to_its_fault(schema, reason):
    with pytest.raises(ValueError, match=reason):
        schema_problems(schema, None, "value")


def test_a_value_too_deep_to_check_does_not_fit():
    found = schema_problems(CHAIN, nested("next", 300, {}), "value")
    assert found == ["value: It is nested too deeply to be checked."]


def test_a_match_that_would_never_end_is_given_up_and_passes_for_neither_answer():
    endless = {"pattern": "^(?!b)(a|aa)+$"}
    for schema in endless, {"not": endless}:
        [found] = schema_problems(schema, "a" * 200 + "!", "value")
        assert "too slow to match" in found


def test_a_name_that_is_refused_is_told_the_patterns():
    schema = {"patternProperties": {"^a": {}, "(?i)^b": {}}, "additionalProperties": False}
    [found] = schema_problems(schema, {"a": 1, "B": 1, "c": 1}, "value")
    assert found.endswith("('c' was unexpected). A name must match ^a or (?i)^b")


def test_only_the_first_problems_are_given():
    found = schema_problems({"items": {"type": "string"}}, [1] * 100, "value")
    assert found == [f"{n}: 1 is not of type 'string'" for n in range(5)]


def test_a_union_that_refers_from_a_base_of_its_own_is_judged_with_its_root():
    member = {"anyOf": [{"$ref": "#/$defs/text"}], "$defs": {"text": {"type": "string"}}}
    schema = {"type": "object", "properties": {"a": {"$id": "urn:a", **member}}}
    assert checked_arguments(ToolSpec("t", "", schema), {"a": "x"}) == {"a": "x"}
