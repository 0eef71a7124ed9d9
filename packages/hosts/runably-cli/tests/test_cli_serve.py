"""What `runably serve` takes from its options and the settings. The protocol has its own tests."""

import json
import sys
from subprocess import PIPE

from cli_server import scripted
from cli_support import cli as cli
from cli_support import finish

MCP_SERVER = """\
from mcp.server import MCPServer

server = MCPServer("notes")
server.tool(name="count")(lambda: "Three notes.")
server.run()
"""


def send(cli, *arguments, **params):
    """The response to one `send`, with the results of its calls."""
    process, results = cli.start("serve", *arguments, stdin=PIPE), []

    def request(method, **params):
        message = {"jsonrpc": "2.0", "id": method, "method": method, "params": params}
        process.stdin.write(json.dumps(message).encode() + b"\n")
        while "id" not in (message := json.loads(process.stdout.readline())):
            if message["params"]["event"]["type"] == "tool_ended":
                results.append(message["params"]["event"]["result"]["text"])
        return message.get("result") or message["error"]

    request("initialize", protocol_version=1)
    session = request("create_session", mode="bypass")["id"]
    response = request("send", session=session, prompt="Hi.", **params)
    assert finish(process).status == 0
    return response | {"results": results}


def test_the_model_option_is_the_default(cli):
    cli.server.reply("Hello.")
    assert send(cli, *cli.model)["partial_text"] == "Hello."
    assert cli.server.requests[0]["model"] == "tiny"


def test_the_base_url_holds_for_the_providers_other_models(cli):
    cli.server.reply("Hello.")
    assert send(cli, *cli.model, model="openai-compatible/huge")["partial_text"] == "Hello."
    assert cli.server.requests[0]["model"] == "huge"


def test_the_settings_give_the_model_and_a_request_keeps_the_limits_that_it_does_not_set(cli):
    cli.settings(f'model = "openai-compatible/set"\nbase_url = "{cli.server.url}"')
    cli.server.reply(503, "Down.").reply("A retry.")
    run = send(cli, "--max-retries", "0", config={"max_turns": 5})
    assert run["error"]["kind"] == "server"
    assert [request["model"] for request in cli.server.requests] == ["set"]


def test_it_starts_with_no_model_and_says_so_when_one_is_needed(cli):
    assert send(cli)["data"] == {"kind": "configuration"}


def test_mcp_servers_are_offered(cli):
    notes = {"command": sys.executable, "args": [str(cli.write("notes.py", MCP_SERVER))]}
    config = cli.write("mcp.json", json.dumps({"mcpServers": {"notes": notes}}))
    model = cli.scenario(turns=[[scripted("mcp__notes__count")], "Done."])
    assert send(cli, *model, "--mcp-config", config)["results"] == ["Three notes."]


def test_bad_settings_stop_it_before_it_serves(cli):
    cli.settings("modle = 1")
    done = cli("serve")
    assert (done.status, done.out) == (2, "")
    assert "modle" in done.err
