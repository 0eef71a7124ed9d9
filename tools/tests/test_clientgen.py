import json
import shutil
from pathlib import Path

import pytest
from tooling_support import TOOLS, run_tool

pytestmark = pytest.mark.slow

SCHEMA = Path("packages/hosts/runably-server/src/runably_server/protocol.schema.json")
GENERATED = Path("packages/clients/node/src/protocol.ts")


@pytest.fixture
def schema(tmp_path, monkeypatch):
    """A repository that holds the schema and the clients generated from it."""
    monkeypatch.chdir(tmp_path)
    SCHEMA.parent.mkdir(parents=True)
    shutil.copy(TOOLS.parent / SCHEMA, SCHEMA)
    assert run_tool("clientgen")[0] == 0
    return json.loads(SCHEMA.read_text())


def test_the_committed_clients_match_the_schema(monkeypatch):
    monkeypatch.chdir(TOOLS.parent)
    assert run_tool("clientgen", "--check") == (0, "The clients match the schema.\n", "")


def test_a_new_field_is_drift_until_the_clients_are_written_again(schema):
    schema["$defs"]["Usage"]["properties"]["audio_tokens"] = {"type": "integer", "default": 0}
    SCHEMA.write_text(json.dumps(schema))
    status, _, errors = run_tool("clientgen", "--check")
    assert status == 1
    assert str(GENERATED) in errors
    assert "audio_tokens" not in GENERATED.read_text()

    run_tool("clientgen")
    assert "audio_tokens?: number;" in GENERATED.read_text()
    assert run_tool("clientgen", "--check")[0] == 0


def test_only_generated_files_are_removed(schema):
    stale, by_hand = GENERATED.with_name("old.ts"), GENERATED.with_name("client.ts")
    shutil.copy(GENERATED, stale)
    by_hand.write_text("export {};\n")
    assert run_tool("clientgen", "--check")[0] == 1
    run_tool("clientgen")
    assert (stale.exists(), by_hand.exists()) == (False, True)


def test_a_shape_that_the_clients_cannot_express_is_refused(schema):
    schema["$defs"]["Usage"]["properties"]["odd"] = {"anyOf": [{"type": "string"}, {}]}
    SCHEMA.write_text(json.dumps(schema))
    status, _, errors = run_tool("clientgen")
    assert status == 1
    assert "The clients have no type for" in errors
