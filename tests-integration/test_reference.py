"""The reference's lists name exactly the options, events and errors that the code has."""

import inspect
import re
from pathlib import Path
from typing import get_args

import pytest
from msgspec.structs import fields

import runably_sdk as sdk
from runably_temporal import NotScheduledError

REFERENCE = Path(__file__).parent.parent / "docs/reference"


def section(page, heading):
    text = (REFERENCE / page).read_text(encoding="utf-8")
    return text.split(f"# {heading}\n")[1].split("\n#")[0]


def rows(page, heading):
    """The cells of each row in a section's tables, without the headers."""
    tables = re.findall(r"^\| --- .*\n((?:\|.*\n?)+)", section(page, heading), re.MULTILINE)
    return [line.split("|")[1:-1] for line in "".join(tables).splitlines()]


def names(cell):
    """What a cell names as code, apart from remarks in brackets."""
    return re.findall(r"`(\w+)[^`]*`", re.sub(r" \((?:[^()]|\([^()]*\))*\)", "", cell))


def parameters(*functions):
    found = (each for f in functions for each in inspect.signature(f).parameters.values())
    return {each.name for each in found if each.kind is not each.VAR_KEYWORD} - {"self"}


def members(cls):
    return {name for name in dir(cls) if not name.startswith("_")}


def field_names(struct):
    return {field.name for field in fields(struct)}


def exceptions():
    exported = [NotScheduledError, *(getattr(sdk, name) for name in sdk.__all__)]
    return [each for each in exported if isinstance(each, type) and issubclass(each, Exception)]


def tool_options():
    unpacked = inspect.signature(sdk.FunctionTool.__init__).parameters["given"].annotation
    return get_args(unpacked)[0].__optional_keys__


def run_options():
    own = parameters(sdk.RunablySDK.send, sdk.Agent.prompt) - {"session", "prompt"}
    return own | sdk.RunOptions.__optional_keys__


LISTS = {
    ("options.md", "`Agent`"): lambda: parameters(sdk.Agent) | members(sdk.Agent),
    ("options.md", "A run"): run_options,
    ("options.md", "`@tool`"): tool_options,
    ("options.md", "`AgentDefinition`"): lambda: field_names(sdk.AgentDefinition),
    ("options.md", "`ToolPolicy`"): lambda: field_names(sdk.ToolPolicy),
    ("options.md", "`ModelSettings`"): lambda: field_names(sdk.ModelSettings),
    ("options.md", "A session"): lambda: parameters(sdk.RunablySDK.create_session),
    ("options.md", "The builder"): lambda: members(sdk.SDKBuilder),
    ("limits.md", "`LoopConfig`"): lambda: field_names(sdk.LoopConfig),
    ("errors.md", "The result"): lambda: members(sdk.RunResult),
    ("errors.md", "Exits"): lambda: {each.name for each in sdk.ExitReason},
    ("errors.md", "Kinds of error"): lambda: {each.value for each in sdk.ErrorKind},
    ("errors.md", "How a call ends"): lambda: {each.value for each in sdk.AbortReason},
    ("compaction.md", "Settings"): lambda: field_names(sdk.CompactionConfig),
}


@pytest.mark.parametrize(("page", "heading"), LISTS)
def test_a_table_names_what_the_code_has(page, heading):
    listed = [name for first, *_ in rows(page, heading) for name in names(first)]
    assert sorted(listed) == sorted(LISTS[page, heading]())


def test_the_limits_have_their_defaults():
    listed = {names(row[0])[0]: row[1].strip() for row in rows("limits.md", "`LoopConfig`")}
    for field in fields(sdk.LoopConfig):
        number = isinstance(field.default, int | float)
        assert listed[field.name] in ([f"{field.default:g}"] if number else ["Off", "None"])


@pytest.mark.parametrize(
    ("heading", "union"), [("Every event", sdk.SessionEvent), ("Updates of a call", sdk.ToolUpdate)]
)
def test_each_event_is_listed_with_its_fields(heading, union):
    listed = {names(row[0])[0]: {*names(row[2])} for row in rows("events.md", heading)}
    assert listed == {e.__name__: field_names(e) - {"conversation"} for e in get_args(union)}


def test_each_exception_is_listed_with_its_bases():
    listed = {names(row[0])[0]: names(row[1]) for row in rows("errors.md", "Exceptions")}
    assert listed == {e.__name__: [base.__name__ for base in e.__bases__] for e in exceptions()}


def test_the_index_links_to_every_page():
    linked = re.findall(r"\]\(([\w-]+\.md)\)", (REFERENCE / "index.md").read_text(encoding="utf-8"))
    assert sorted([*linked, "index.md"]) == sorted(page.name for page in REFERENCE.glob("*.md"))
