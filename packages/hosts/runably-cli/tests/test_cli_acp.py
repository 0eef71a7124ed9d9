"""`runably acp`, started as an editor starts it. The protocol itself is tested in runably-acp."""

import asyncio
import json
import socket
import sys
from contextlib import asynccontextmanager

import pytest
from acp import PROTOCOL_VERSION, RequestError, schema, spawn_agent_process
from cli_server import call
from cli_support import RUNABLY, finish
from cli_support import cli as cli

EDIT = {"path": "README.md", "old_string": "Helo", "new_string": "Hello"}
TURNS = [[{"type": "tool_call", "name": "edit", "arguments": EDIT}], "Fixed."]
HELLO = {"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": {"protocolVersion": 1}}


class Editor:
    def __init__(self):
        self.text, self.usage = "", []

    async def session_update(self, update, **_):
        if update.session_update == "agent_message_chunk":
            self.text += update.content.text
        elif update.session_update == "usage_update":
            self.usage.append(update)

    async def request_permission(self, **_):
        return schema.RequestPermissionResponse(outcome=schema.DeniedOutcome())

    async def prompt(self, folder):
        self.session = await self.agent.new_session(str(folder), mcp_servers=[])
        prompt = [schema.TextContentBlock(text="Fix the typo.")]
        return (await self.agent.prompt(self.session.session_id, prompt)).stop_reason


@asynccontextmanager
async def started(cli, *arguments):
    editor, options = Editor(), {"shutdown_timeout": 60}
    async with spawn_agent_process(
        editor, RUNABLY, "acp", *arguments, env=cli.env, cwd=cli.folder, transport_kwargs=options
    ) as (editor.agent, process):
        await editor.agent.initialize(PROTOCOL_VERSION)
        yield editor
    assert process.returncode == 0


async def test_it_has_the_users_settings_and_servers_and_warns_of_an_untrusted_folder(cli):
    model = cli.scenario(turns=TURNS)[1]
    cli.settings(f'model = "{model}"\nmode = "accept-edits"\n')
    broken = {"command": sys.executable, "args": ["-c", ""]}
    (file := cli.folder / "mcp.json").write_text(json.dumps({"mcpServers": {"broken": broken}}))
    cli.write(".runably/settings.toml", '[permissions]\nallow = ["command(*)"]\n')
    async with started(cli, "--mcp-config", str(file)) as editor:
        assert await editor.prompt(cli.project) == "end_turn"
    assert editor.session.modes.current_mode_id == "accept-edits"
    assert cli.readme.read_text() == "Hello\n"
    for words in f"runably trust {cli.project}", "broken", "Fixed.":
        assert words in editor.text


async def test_what_an_editor_left_waiting_can_be_answered_in_a_terminal(cli):
    async with started(cli, *cli.scenario(turns=TURNS)) as editor:
        assert await editor.prompt(cli.project) == "cancelled"
    done = await asyncio.to_thread(cli, "answer", editor.session.session_id, "--allow-all")
    assert (done.status, cli.readme.read_text()) == (0, "Hello\n")


def sign_in(cli, arguments, provider):
    terminal = cli.on_terminal(*arguments)
    if provider:
        terminal.answer(provider, "Which do you use? ")
    terminal.answer("made-up", "not shown): ")
    return terminal.wait()


@pytest.mark.parametrize(
    ("options", "problem", "provider"),
    [([], "No model is set up", "OpenAI"), (["-m", "groq/any"], "it has no key", None)],
)
async def test_the_user_signs_in_from_the_editor_and_needs_no_restart(
    cli, options, problem, provider
):
    async with started(cli, *options) as editor:
        able = schema.ClientCapabilities.model_validate({"auth": {"terminal": True}})
        [method] = (await editor.agent.initialize(PROTOCOL_VERSION, able)).auth_methods
        [plain] = (await editor.agent.initialize(PROTOCOL_VERSION)).auth_methods
        with pytest.raises(RequestError, match=problem) as refusal:
            await editor.prompt(cli.project)
        assert refusal.value.code == RequestError.auth_required().code
        with pytest.raises(RequestError, match=problem):
            await editor.agent.authenticate(plain.id)

        arguments = ["acp", *options, *method.args]
        assert method.field_meta["terminal-auth"]["args"] == [str(RUNABLY), *arguments]
        assert await asyncio.to_thread(sign_in, cli, arguments, provider) == 0
        await editor.agent.authenticate(plain.id)
        assert (await editor.agent.new_session(str(cli.project), mcp_servers=[])).session_id


async def test_the_editor_is_told_the_context_and_the_cost(cli):
    price = {"cost": {"input": 10, "output": 100}, "limit": {"context": 99999, "output": 999}}
    cli.with_catalog({"groq": {"models": {"priced": {"name": "Priced", **price}}}})
    assert (await asyncio.to_thread(cli, "models")).status == 0
    cli.server.reply(call("agent", agent="explore", prompt="Look.")).reply("Seen.").reply("Done.")
    async with started(cli, "-m", "groq/priced", "--base-url", cli.server.url) as editor:
        await editor.prompt(cli.project)
    readings = [(each.used, each.size, round(each.cost.amount, 4)) for each in editor.usage]
    assert readings == [(110, 99999, 0.002), (110, 99999, 0.006)]


def test_it_speaks_on_sockets_as_node_gives_them_and_stops_on_a_signal(cli):
    (to_agent, stdin), (from_agent, stdout) = socket.socketpair(), socket.socketpair()
    with to_agent, from_agent, from_agent.makefile() as replies:
        with stdin, stdout:
            process = cli.start("acp", stdin=stdin, stdout=stdout)
        to_agent.sendall(json.dumps(HELLO).encode() + b"\n")
        assert json.loads(replies.readline())["result"]["agentInfo"]["name"] == "runably"
        process.terminate()
        assert (process.wait(), process.stderr.read()) == (130, b"")


@pytest.mark.parametrize("redirection", ["</dev/null", "<README.md", ">out"])
def test_it_needs_an_editor_at_the_other_end(cli, redirection):
    done = finish(cli.start("acp", shell=f': | "$@" {redirection}'))
    assert (done.status, "pipes" in done.err) == (2, True)
