"""MCP servers, language servers and the code index, as the command sets them up."""

import json
import re
import sqlite3
import sys
from contextlib import closing

import pytest
from cli_server import call
from cli_support import cli as cli

SERVER = """
import json, sys

for line in sys.stdin:
    request = json.loads(line)
    match request["method"]:
        case "initialize":
            version, about = request["params"]["protocolVersion"], {"name": "tiny", "version": "1"}
            result = {"protocolVersion": version, "capabilities": {"tools": {}}}
            reply = {"result": result | {"serverInfo": about}}
        case "tools/list":
            reply = {"result": {"tools": [{"name": "ring", "inputSchema": {"type": "object"}}]}}
        case "tools/call":
            with open("rings", "a") as rings:
                rings.write("ring\\n")
            reply = {"result": {"content": [{"type": "text", "text": "Rung."}]}}
        case _:
            reply = {"error": {"code": -32601, "message": "No such method."}}
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"]} | reply), flush=True)
"""
RING = call("mcp__bell__ring")
BROKEN = f"""
[mcp_servers.broken]
Command = '{sys.executable}'
args = ["-c", 'raise SystemExit("first" + chr(10) + "second")']
"""


def describe(file, server="bell"):
    """A file that names the tiny server, which lies beside it."""
    file.parent.mkdir(exist_ok=True)
    (file.parent / "tiny.py").write_text(SERVER)
    entry = {"command": sys.executable, "args": ["tiny.py"], "env": {"TOKEN": "made-up"}}
    file.write_text(json.dumps({"mcpServers": {server: entry}}))
    return file


def offered(cli):
    return {tool["function"]["name"] for tool in cli.server.requests[-1]["tools"]}


def examine(cli, *arguments):
    done = cli("doctor", *arguments)
    return done.status, dict(re.findall(r"(?m)^(\w.*)\n  ((?:.|\n )*)", done.out))


def test_an_approval_from_another_folder_reaches_the_remembered_server(cli):
    file = describe(cli.folder / "tools/mcp.json")
    cli.server.reply(RING).reply("Done.")
    assert cli.run("--mcp-config", "../tools/mcp.json").status == 3

    moved = file.rename(file.with_name("moved.json"))
    gone = cli("answer", "c", "--allow-all", cwd=cli.home)
    assert gone.status == 2
    assert re.search(r"no file of MCP servers at /\S+/tools/mcp.json.*--mcp-config", gone.err)
    refused = cli("answer", "c", "--allow", "part_unknown", "--mcp-config", moved)
    assert (refused.status != 0, "part_unknown" in refused.err) == (True, True)

    file.write_text(moved.read_text().replace("bell", "horn"))
    changed = cli("answer", "c", "--allow-all", cwd=cli.home)
    assert (changed.status, "has changed since it was named" in changed.err) == (2, True)

    moved.replace(file)
    assert cli("answer", "c", "--allow-all", cwd=cli.home).status == 0
    assert cli.server.tool_results() == ["Rung."]
    assert (file.parent / "rings").read_text() == "ring\n"
    stored = b"".join(each.read_bytes() for each in cli.home.rglob("*") if each.is_file())
    assert (b"tools/mcp.json" in stored, b"made-up" in stored) == (True, False)


def test_a_workflow_remembers_its_servers_for_its_steps(cli):
    file = describe(cli.folder / "tools/mcp.json")
    cli.write(
        "flow.py",
        "class Ring:\n"
        "    name = 'ring'\n"
        "    async def execute(self, ctx, input):\n"
        "        return (await ctx.invoke_agent('Ring.', agent='code')).text\n",
    )
    cli.server.reply(RING).reply("Done.")
    waiting = cli("workflow", "flow.py:Ring", "--mcp-config", file, *cli.model)
    assert waiting.status == 3, waiting.err
    assert cli(*waiting.commands[0], cwd=cli.home).status == 0
    assert cli.server.tool_results() == ["Rung."]
    file.unlink()
    again = cli(*waiting.commands[-1])
    assert (again.status, str(file) in again.err) == (2, True)


def test_the_settings_and_a_trusted_workspace_give_every_toolset(cli):
    describe(cli.project / ".mcp.json", "own")
    cli.settings(
        f'model = "ollama/a"\nlsp = true\ncode_index = true\n{BROKEN}'
        f"[mcp_servers.bell]\ncommand = '{sys.executable}'\nargs = ['tiny.py']\n"
        "cwd = '${HOME}/../project'\n"
    )
    (cli.folder / "user").mkdir()
    status, found = examine(cli)
    assert status == 1
    assert re.match(r"(?s)✓ bell: 1 tool.*✗ broken:.*second.*· \.mcp\.json", found["MCP servers"])
    assert "runably trust" in found["Language servers"]
    assert found["Code index"].startswith("✓ code index: A workspace is indexed at its first")

    assert "Language servers may" in cli("trust").out
    cli.server.reply("Done.")
    done = cli.run()
    assert {"mcp__bell__ring", "mcp__own__ring", "lsp_hover", "code_search"} <= offered(cli)
    assert (done.status, len(re.findall("broken.*first.*second", done.err))) == (0, 1)


def test_doctor_takes_a_file_of_servers(cli):
    cli.settings('model = "ollama/a"')
    status, found = examine(cli, "--mcp-config", describe(cli.folder / "tools/mcp.json"))
    assert (status, found["MCP servers"]) == (0, "✓ bell: 1 tool")
    assert "`lsp = true`" in found["Language servers"]


def test_a_run_with_none_loads_none(cli):
    describe(cli.project / ".mcp.json")
    cli.env["PYTHONPROFILEIMPORTTIME"] = "1"
    cli.server.reply("Done.")
    loaded = set(re.findall(r"(?m)\| +(\w+)[\w.]*$", cli.run().err))
    heavy = {"mcp", "pydantic", "jsonschema", "pygls", "lsprotocol", "numpy", "onnxruntime"}
    heavy |= {"cryptography", "httpx", "keyring", "re2", "tree_sitter", "turbohtml", "yaml"}
    assert "runably_cli" in loaded
    assert not loaded & {*heavy, "runably_tools_lsp", "runably_tools_code_index"}
    assert not [name for name in offered(cli) if name.startswith(("mcp", "lsp", "code_"))]


def test_a_refused_prompt_leaves_no_session(cli):
    file = describe(cli.folder / "tools/mcp.json")
    assert cli.run("--mcp-config", file, "-a", "nobody").status == 2
    with closing(sqlite3.connect(cli.home / "runably.db")) as store:
        assert store.execute("SELECT count(*) FROM sessions").fetchone() == (0,)


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ("mcp_servers = {a = 'made-up'}", "settings.toml: mcp_servers must be"),
        ("[mcp_servers.a]\ncomand = 'made-up'", "settings.toml: The MCP server 'a' is wrongly"),
    ],
)
def test_a_wrong_server_is_named_and_not_repeated(cli, settings, words):
    cli.settings(settings)
    done = cli.run()
    assert (done.status, words in done.err, "made-up" in done.err) == (2, True, False)


def test_the_index_without_its_extra(cli):
    cli.settings("code_index = true")
    cli.preload("import sys; sys.modules['runably_tools_code_index'] = None")
    done = cli.run()
    assert (done.status, "runably-cli[index]" in done.err) == (2, True)


def test_code_mode_without_its_extra(cli):
    cli.settings("code_mode = true")
    cli.preload("import sys; sys.modules['runably_tools_code_mode'] = None")
    done = cli.run()
    assert (done.status, "runably-cli[code]" in done.err) == (2, True)


def test_another_process_carries_a_script_on(cli):
    cli.settings("code_mode = true")
    file = describe(cli.folder / "tools/mcp.json")
    code = "[await mcp__bell__ring(), len(await list_()) > 0]"
    cli.server.reply(call("run_code", code=code)).reply("Done.")
    assert cli.run("--mcp-config", file).status == 3
    done = cli("answer", "c", "--allow-all")
    assert (done.status, "mcp__bell__ring" in done.err) == (0, True)
    assert cli.server.tool_results() == ['["Rung.",true]']
    assert (file.parent / "rings").read_text() == "ring\n"
    assert "mcp__bell__ring" in cli("show", "c").out
