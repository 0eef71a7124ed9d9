"""The schema is current, and keeps to the forms that generators are promised."""

import re
import subprocess
import sys
from pathlib import Path

import jsonschema_rs
from server_support import CALLBACKS, METHODS, SCHEMA, SCHEMA_TEXT

REGENERATE = (
    "uv run python -m runably_server "
    "> packages/hosts/runably-server/src/runably_server/protocol.schema.json"
)


def test_the_file_is_what_the_types_give():
    generated = subprocess.check_output([sys.executable, "-m", "runably_server"], text=True)
    assert generated.splitlines() == SCHEMA_TEXT.splitlines(), f"Run: {REGENERATE}"


def test_it_is_json_schema_and_every_reference_resolves():
    jsonschema_rs.meta.validate(SCHEMA)
    assert set(re.findall(r'"#/\$defs/(\w+)"', SCHEMA_TEXT)) == set(SCHEMA["$defs"])


def test_every_type_is_described_and_no_field_needs_a_name_made_up():
    for name, definition in SCHEMA["$defs"].items():
        assert re.fullmatch("[A-Z][A-Za-z]+", name)
        assert definition.get("description"), f"{name} needs a docstring."
        for field in definition.get("properties", {}).values():
            plain, *rest = field.get("anyOf", [field])
            assert rest in ([], [{"type": "null"}])
            assert not plain.keys() & {"oneOf", "anyOf", "enum", "properties"}


def test_every_member_of_a_union_carries_its_tag():
    unions = {name: each for name, each in SCHEMA["$defs"].items() if "oneOf" in each}
    assert "SessionEvent" in unions
    for name, union in unions.items():
        field = union["discriminator"]["propertyName"]
        assert field == ("kind" if name == "WaitRequest" else "type")
        for tag, reference in union["discriminator"]["mapping"].items():
            member = SCHEMA["$defs"][reference.rpartition("/")[2]]
            assert member["properties"][field]["const"] == tag


def test_the_manual_names_every_method_and_kind_of_error():
    root = Path(__file__).parents[4]
    manual = (root / "docs/reference/protocol.md").read_text(encoding="utf-8")
    names = [*METHODS, *CALLBACKS, *(row["kind"] for row in SCHEMA["error_kinds"])]
    assert [name for name in names if f"`{name}`" not in manual] == []
    assert REGENERATE in (root / "CONTRIBUTING.md").read_text(encoding="utf-8")
