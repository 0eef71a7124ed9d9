"""Trust covers the scripts that an MCP entry names."""

import json

import pytest

from runably_workspace._own_files import read_own_files


@pytest.mark.parametrize(
    ("entry", "script"),
    [
        ({"command": "python", "args": ["tools/server.py", "data.db"]}, "tools/server.py"),
        ({"Command": "node", "args": ["${workspaceFolder}/a b.js"]}, "a b.js"),
        ({"command": "sh", "args": ["-c", "cd tools && exec ./run.sh"]}, "tools/run.sh"),
        ({"command": "./serve", "cwd": "${DIR:-tools}"}, "tools/serve"),
        ({"command": "python", "args": ["-m", "tools.server"]}, "tools/server.py"),
        ({"command": "npm", "args": ["run", "mcp"]}, "package.json"),
    ],
)
def test_a_changed_script_changes_what_was_trusted(tmp_path, entry, script):
    (tmp_path / "tools").mkdir()
    (tmp_path / "data.db").touch()
    (tmp_path / script).touch(0o755)
    (tmp_path / ".mcp.json").write_text("// Ours\n" + json.dumps({"mcpServers": {"s": entry}}))
    before = read_own_files(tmp_path)
    assert set(before) == {".mcp.json", script}
    (tmp_path / script).write_text("changed")
    assert read_own_files(tmp_path) != before


def test_a_file_that_cannot_be_read_names_no_script(tmp_path):
    (tmp_path / ".mcp.json").write_text("{")
    assert list(read_own_files(tmp_path)) == [".mcp.json"]
