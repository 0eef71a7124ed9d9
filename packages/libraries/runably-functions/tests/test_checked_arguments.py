"""Arguments with one possible meaning are taken, and defaults are filled in."""

from dataclasses import dataclass
from typing import Annotated, Literal

import pydantic
import pytest
from msgspec import Meta

from runably_functions import as_given, checked_arguments, json_type, tool
from runably_models import InvalidInputError, ToolSpec
from runably_sdk import Allow, AllowAll, MockLlmClient, NoHooks, RunablySDK, Turn


@dataclass
class Line:
    sku: str
    cents: int = 500


def check(annotation, value):
    own = dict(json_type(annotation).schema)
    schema = {"$defs": own.pop("$defs", {}), "properties": {"a": own}, "required": ["a"]}
    return checked_arguments(ToolSpec("f", "", schema), {"a": value})["a"]


@pytest.mark.parametrize(
    ("annotation", "written", "meant"),
    [
        (int, "84", 84),
        (int, 84.0, 84),
        (float, "-1.5", -1.5),
        (float, "2", 2),
        (bool, "false", False),
        (bool, "True", True),
        (Literal[1, 2], "2", 2),
        (int | None, "7", 7),
        (int | None, "null", None),
        (int | str, "7", "7"),
        (str, "[1]", "[1]"),
        (list[int], '["1", 2]', [1, 2]),
        (tuple[int, str], ["1", "1"], [1, "1"]),
        (dict[str, bool], '{"a": "true"}', {"a": True}),
        (Line, '{"sku": "7", "cents": "7"}', {"sku": "7", "cents": 7}),
        (list[Line], [{"sku": "a", "cents": None}], [{"sku": "a", "cents": 500}]),
        (Line | None, {"sku": "a"}, {"sku": "a", "cents": 500}),
    ],
)
def test_one_meaning_is_taken(annotation, written, meant):
    assert repr(check(annotation, written)) == repr(meant)


@pytest.mark.parametrize(
    ("annotation", "written"),
    [
        (int, "1,000"),
        (int, "010"),
        (int, "1.5"),
        (int, "true"),
        (int, None),
        (bool, "1"),
        (str, 1.10),
        (list[str], "a, b"),
        (Annotated[int, Meta(le=5)], "6"),
        (int | None, "many"),
    ],
)
def test_anything_else_is_refused(annotation, written):
    with pytest.raises(InvalidInputError, match="The arguments do not fit the schema of f:\n- a: "):
        check(annotation, written)


def test_a_part_that_refers_to_another_is_left_to_the_check_of_the_whole():
    properties = {"a": {"type": "integer"}, "b": {"anyOf": [{"$ref": "#/properties/a"}]}}
    spec = ToolSpec("f", "", {"properties": properties})
    assert checked_arguments(spec, {"b": 1}) == {"b": 1}
    with pytest.raises(InvalidInputError):
        checked_arguments(spec, {"b": "one"})


def test_a_default_that_was_changed_counts_as_given():
    spec = ToolSpec("f", "", {"properties": {"a": {"default": [1]}, "b": {"default": 2}}})
    arguments = checked_arguments(spec, {})
    arguments["a"].append(2)
    assert as_given(checked_arguments(spec, arguments)) == {"a": [1, 2]}
    assert checked_arguments(spec, {}) == {"a": [1], "b": 2}


async def test_hooks_and_the_policy_see_the_call_as_it_will_run():
    seen = []

    class Patch(pydantic.BaseModel):
        name: str | None = None
        active: bool = True
        rank: int = 1

    @tool
    def update(patch: Patch, cents: int = 50_000, note: str = None, step: Literal[1] = 0):  # noqa: RUF013
        seen.append((patch.model_dump(exclude_unset=True), cents, note, step))

    class Watch(NoHooks):
        async def pre_tool(self, state):
            seen.append(state.arguments)

    class Halve(AllowAll):
        async def check(self, request):
            return Allow(request.arguments | {"cents": request.arguments["cents"] // 2})

    model = MockLlmClient.from_turns(Turn().tool_call("update", {"patch": {"rank": "1"}}), "Done.")
    builder = RunablySDK.builder().with_model(model).with_hooks(Watch())
    async with builder.wrap_permissions(lambda _: Halve()).build() as sdk:
        await sdk.agent(tools=[update]).prompt("Update it.")
    patch = {"name": None, "active": True, "rank": 1}
    assert seen == [
        {"patch": patch, "cents": 50_000, "note": None, "step": 0},
        ({"rank": 1}, 25_000, None, 0),
    ]


def test_a_reference_is_followed_within_the_schema_and_never_out_of_it(tmp_path):
    wrapped = {"properties": {"a": {"allOf": [{"$ref": "#/definitions/n"}]}}}
    spec = ToolSpec("f", "", wrapped | {"definitions": {"n": {"type": "integer"}}})
    assert checked_arguments(spec, {"a": "1"}) == {"a": 1}
    (other := tmp_path / "other.json").write_text("{}")
    with pytest.raises(ValueError, match="another document"):
        checked_arguments(ToolSpec("f", "", {"$ref": other.as_uri()}), {})
