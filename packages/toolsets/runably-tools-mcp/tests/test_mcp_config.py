"""Reading servers' descriptions, and naming their tools."""

import json
import re
import sqlite3
from contextlib import closing

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from runably_models import ConfigurationError
from runably_tools_mcp import McpHttpServer, McpOAuth, McpStdioServer, McpToolset, read_mcp_config
from runably_tools_mcp._names import name_prefix, tool_name

CLEAN = json.dumps(
    {
        "mcpServers": {
            "café": {"command": "run", "args": ["-p", "80"], "env": {"Mode": "1.50"}},
            "web": {"url": "https://a.example/mcp", "oauth": {"scopes": ["read"]}, "timeout": 5},
        }
    },
    indent=2,
    ensure_ascii=False,
)
SERVERS = {
    "café": McpStdioServer("run", ("-p", "80"), {"Mode": "1.50"}),
    "web": McpHttpServer("https://a.example/mcp", oauth=McpOAuth(scopes=("read",)), timeout=5),
}


@pytest.fixture
def read(tmp_path):
    def read(content):
        (tmp_path / "mcp.json").write_bytes(content.encode() if type(content) is str else content)
        return read_mcp_config(tmp_path / "mcp.json")

    return read


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        "// Ours\n" + CLEAN.replace('"timeout": 5', '"timeout": 5, /* Seconds */'),
        f'{{"editor.tabSize": 2, "mcp": {CLEAN}}}',
        CLEAN.replace('"command"', '"gallery": true, "version": "1", "tools": ["*"], "command"'),
        CLEAN.replace('"web"', '"off": {"command": "x", "enabled": false}, "web"'),
        "\r\n" + CLEAN.replace("\n", "\r\n\r\n"),
        CLEAN.replace('"80"', "80").replace('"1.50"', "1.50"),
        CLEAN.replace("mcpServers", "servers"),
        CLEAN.replace("mcpServers", "mcp_servers").replace('"command"', '"Command"'),
        CLEAN.replace('"url"', '"type": "Streamable-HTTP", "serverUrl"'),
        CLEAN.replace('"command"', '"type": "stdio", "cwd": null, "autoApprove": ["a"], "command"'),
        CLEAN.replace('"web"', '"off": {"command": "x", "disabled": true}, "web"'),
    ],
)
def test_a_file_means_the_same_however_it_was_saved(read, content):
    assert read(content) == SERVERS


def entry(**fields):
    return json.dumps({"mcpServers": {"s": fields}})


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "Empty"),
        ('{\n# Mine\n"mcpServers": {}}', ":2 Unexpected"),
        (CLEAN.encode("cp1252"), "can't decode"),
        ("[" * 100_000, "recursion"),
        (" " * 300_000, "larger than 256 KiB"),
        ("[]", "Expected `object`"),
        ('{"s": {"command": "x"}}', "one object named `mcpServers`"),
        ('{"mcpServers": {"s": {}, "s": {}}}', "'s' is given twice"),
        (entry(), "'s' is wrongly described. Object missing required field `command`"),
        (entry(command="x", arg=["a"]), "unknown field `arg`"),
        (entry(command="x", disabledTools=["drop"]), "unknown field `disabledtools`"),
        (entry(command="x", url="http://a.example"), "unknown field `command`"),
        (entry(command="x", args="a b"), "Expected `array`"),
        (entry(command="x", timeout=60_000), "in seconds"),
        (entry(url="x", type="ws"), "`http` or `sse`"),
        (entry(url="x", oauth={"clientId": "a"}), "`issuer`"),
        (entry(url="x", oauth={"grant": "client_credentials"}), "secret"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_file_is_refused_with_its_name_and_the_cause(read, content, cause):
    with pytest.raises(ConfigurationError, match=rf"mcp\.json.*{re.escape(cause)}"):
        read(content)


def test_a_missing_file_and_a_database_are_refused(tmp_path):
    with pytest.raises(ConfigurationError, match="cannot be read: No such file"):
        read_mcp_config(tmp_path / "absent")
    with closing(sqlite3.connect(tmp_path / "db")) as database:
        database.executescript("pragma journal_mode = wal; create table t (a)")
        with pytest.raises(ConfigurationError, match="is a database"):
            read_mcp_config(tmp_path / "db")


def test_mistakes_in_code_are_refused_at_once():
    with pytest.raises(ConfigurationError, match="'s' is wrongly described"):
        McpToolset({"s": "npx server"})
    with pytest.raises(ConfigurationError, match="`startup_timeout` is 0"):
        McpToolset(startup_timeout=0)
    with pytest.raises(ConfigurationError, match="`args` is a list"):
        McpStdioServer("npx", "server")
    with pytest.raises(ConfigurationError, match="`scopes` is a list"):
        McpOAuth(scopes="read")


def test_a_description_does_not_show_its_secrets():
    assert "hunter2" not in repr(
        [McpHttpServer("u", {"Key": "hunter2"}), McpStdioServer("hunter2")]
    )


PIECES = st.lists(st.sampled_from(["a", "_", "__", ".", "é", "\n", "\ud800", "x" * 30]), max_size=4)
PAIRS = st.tuples(PIECES.map("".join), PIECES.map("".join))


@given(st.lists(PAIRS, unique=True, max_size=30))
@example([("a__b", "c"), ("a", "b__c"), ("a_", "b"), ("a", "_b")])
@example([("a", "b.c"), ("a", "b_c"), ("a", tool_name("a", "b.c").removeprefix("mcp__a__"))])
def test_names_are_legal_and_never_collide(pairs):
    made = [tool_name(*pair) for pair in pairs]
    assert len(set(made)) == len(pairs)
    for name, (server, _) in zip(made, pairs, strict=True):
        assert re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name)
        assert name.startswith(name_prefix(server))


def test_an_ordinary_name_is_left_alone():
    assert tool_name("my_git-hub", "list__Issues") == "mcp__my_git-hub__list__Issues"
