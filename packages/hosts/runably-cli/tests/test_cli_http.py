"""`runably serve --http`. The protocols have their own tests."""

import re
import socket
from contextlib import closing
from subprocess import Popen

import httpx
import pytest
from cli_server import call, edit
from cli_support import cli as cli
from cli_support import finish

HELLO = {
    "id": "c",
    "messages": [{"id": "u", "role": "user", "parts": [{"type": "text", "text": "Hi."}]}],
}


def start(cli, *arguments, address="127.0.0.1:0"):
    process = cli.start("serve", "--http", address, *cli.model, *arguments)
    url = re.search(r"http://\S+", process.stderr.readline().decode())[0]
    return process, httpx.Client(base_url=url, timeout=60, trust_env=False)


def test_it_makes_a_token_and_serves_its_holder_alone_in_the_folder_given(cli):
    cli.write("shop/note.txt", "Closed on Sundays.")
    cli.server.reply(call("read", path="note.txt")).reply("It is closed.")
    process, http = start(cli, "-C", "shop")
    token = process.stderr.readline().decode().removeprefix("Token: ").strip()

    with http:
        for wrong in ({}, {"authorization": "Bearer guess"}, {"authorization": token}):
            assert http.post("/api/chat", json=HELLO, headers=wrong).status_code == 401
        http.headers["authorization"] = f"Bearer {token}"
        assert http.get("/api/chat/c", headers={"host": "evil.example"}).status_code == 400
        assert "It is closed." in http.post("/api/chat", json=HELLO).text

    assert "Closed on Sundays." in cli.server.tool_results()[0]
    process.terminate()
    assert finish(process).status == 0


def test_a_token_that_is_given_is_not_printed_and_chats_outlast_a_restart(cli):
    cli.env["RUNABLY_TOKEN"] = "s3cret-token\n"
    cli.server.reply("Hello.")
    for method, path, body in ("POST", "/api/chat", HELLO), ("GET", "/api/chat/c", None):
        process, http = start(cli)
        with http:
            headers = {"authorization": "Bearer s3cret-token"}
            assert "Hello." in http.request(method, path, json=body, headers=headers).text
        process.terminate()
        assert "s3cret" not in finish(process).err


@pytest.mark.parametrize(("agent", "after"), [("code", "Hello\n"), ("explore", "Helo\n")])
def test_chats_have_the_agent_and_mode_of_the_settings(cli, agent, after):
    cli.env["RUNABLY_TOKEN"] = "s3cret-token"
    cli.settings(f'mode = "accept-edits"\nagent = "{agent}"')
    cli.server.reply(call("read", path="README.md")).reply(edit()).reply("Done.")
    _, http = start(cli)
    with http:
        headers = {"authorization": "Bearer s3cret-token"}
        assert "Done." in http.post("/api/chat", json=HELLO, headers=headers).text
    assert cli.readme.read_text() == after


def test_after_a_crash_it_carries_on_its_own_chat_and_no_other_commands_run(cli):
    cli.env["RUNABLY_TOKEN"] = "s3cret-token"
    cli.server.reply("In a terminal", cli.server.gate()).reply("Cut", cli.server.gate())
    cli.server.reply("Whole.")
    command = cli.start(*cli.task("--json"))
    assert any(b"In a terminal" in line for line in command.stdout)
    command.kill()
    command.wait()

    hello = HELLO | {"id": "web"}
    for last, end in ("Cut", Popen.kill), ("Whole.", Popen.terminate):
        process, http = start(cli)
        http.headers["authorization"] = "Bearer s3cret-token"
        with closing(http), http.stream("POST", "/api/chat", json=hello) as response:
            assert any(last in line for line in response.iter_lines())
        end(process)
        process.wait()

    prompts = [request["messages"][-1]["content"] for request in cli.server.requests]
    assert ["Fix the typo." in str(prompt) for prompt in prompts] == [True, False, False]


@pytest.mark.parametrize(
    ("arguments", "problem"),
    [(("--http", "8000"), "as in 127.0.0.1:8000"), (("-C", "."), "only for --http")],
)
def test_wrong_options_are_named(cli, arguments, problem):
    done = cli("serve", *arguments)
    assert done.status != 0
    assert problem in done.err


def test_a_port_that_is_taken_is_named(cli):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = f"127.0.0.1:{taken.getsockname()[1]}"
        assert f"Cannot listen on {address}" in cli("serve", "--http", address).err
