"""Editors' MCP files, signing in to a server, and its prompts."""

import json
import re
import sys
from pathlib import Path

import httpx
from cli_screen import TAB, session
from cli_support import cli as cli
from cli_support import finish
from test_cli_toolsets import RING, SERVER, offered

MCP_TESTS = Path(__file__).parents[3] / "toolsets/runably-tools-mcp/tests"


def test_a_program_of_an_editors_file_runs_in_the_project(cli):
    (cli.folder / ".vscode").mkdir()
    (cli.folder / "tiny.py").write_text(SERVER)
    servers = {"bell": {"command": sys.executable, "args": ["tiny.py"]}, "bad": {"type": "ws"}}
    (file := cli.folder / ".vscode/mcp.json").write_text(json.dumps({"servers": servers}))
    cli.server.reply(RING).reply("Done.")
    done = cli.run("--mcp-config", file, "--mode", "bypass")
    assert (done.status, "'bad' is wrongly described" in done.err) == (0, True)
    assert (cli.folder / "rings").read_text() == "ring\n"


def test_signing_in_to_a_server_and_out(cli, monkeypatch):
    monkeypatch.syspath_prepend(MCP_TESTS)
    from mcp_http_server import HttpServer

    (cli.folder / "plan.json").write_text("{}")
    server = HttpServer(cli.folder, oauth=True)
    cli.at_end(server.stop)
    cli.settings(f'[mcp_servers.s]\nurl = "{server.url}"\n')
    login = cli.start("login", "mcp:s")
    assert "Sign in" in login.stderr.readline().decode()
    page = re.search(r"http\S+", login.stderr.readline().decode())[0]
    httpx.get(page, follow_redirects=True, trust_env=False)
    assert finish(login).out == "Signed in to the MCP server s.\n"
    cli.server.reply("One.").reply("Two.")
    cli.run()
    assert "mcp__s__do" in offered(cli)
    assert cli("logout", "mcp:s").out == "Signed out of the MCP server s.\n"
    assert "runably login mcp:s" in cli("doctor").out


def test_a_servers_prompt_is_a_command(cli):
    (cli.folder / "prompts.py").write_text(
        "from mcp.server.mcpserver import MCPServer\n"
        "server = MCPServer('s')\n"
        "server.prompt('review')(lambda path, tone='': f'Review <{path}> <{tone}>')\n"
        "server.run()\n"
    )
    entry = {"command": sys.executable, "args": ["prompts.py"]}
    (file := cli.folder / "mcp.json").write_text(json.dumps({"servers": {"s": entry}}))
    cli.server.reply("Fine.")
    screen = session(cli, "--mcp-config", file)
    screen.type("/mcp_")
    screen.expect("/mcp__s__review PATH [TONE]")
    screen.say(TAB, then="Write: /mcp__s__review PATH")
    screen.say("/mcp", then="✓ s")
    screen.expect("/mcp__s__review PATH [TONE]", times=2)
    screen.say("/mcp__s__absent", then="There is no prompt")
    screen.say('/mcp__s__review "a b.py" be kind', then="Fine.")
    assert "Review <a b.py> <be kind>" in str(cli.server.requests[-1]["messages"])
