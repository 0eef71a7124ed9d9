"""The handshake, bad messages, limits and the ways in which a client can go."""

import asyncio
import json
import os
import select
import signal
import socket
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st
from server_host import MAX_REQUESTS
from server_support import HANG, RUNABLY_SERVE, RefusedError, call, refused, tool
from server_support import server as server
from server_support import servers as servers

from runably_server._errors import rpc_error
from runably_server._messages import BadRequest, Request, encode, parse

HELLO = b'{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocol_version":1}}'


def nested(depth):
    return json.loads('{"a":' * depth + "0" + "}" * depth)


async def test_the_handshake_comes_first_and_once(servers):
    server = await servers.start()
    with refused("not_initialized"):
        await server("create_session")
    with refused("unsupported_version", "version 1 .* version 2"):
        await server("initialize", protocol_version=2, from_the_future=True)
    with refused("invalid_params", "protocol_version"):
        await server("initialize")
    with refused("invalid_input", "unknown field `turn`"):
        await server("initialize", protocol_version=1, tools=[tool("t")], scenario={"turn": []})

    hello = server("initialize", protocol_version=1, tools=[tool("t")])
    assert await server("list_sessions") == {"sessions": []}
    assert (await hello)["protocol_version"] == 1
    with refused("invalid_request", "already"):
        await server("initialize", protocol_version=1)


async def test_a_line_that_names_no_request_gets_an_error_and_the_server_lives_on(server):
    lines = [
        (b"hello", "parse_error", -32700),
        (b'"\xff"', "parse_error", -32700),
        (b'{"id":12', "parse_error", -32700),
        (b"[" * 100_000, "too_large", -32600),
        (b"[" + HELLO + b"]", "invalid_request", -32600),
        (b'{"jsonrpc":"2.0","id":1}', "invalid_request", -32600),
        (b'{"jsonrpc":"2.0","id":null,"method":"waits"}', "invalid_request", -32600),
        (b'{"jsonrpc":"2.0","id":1.5,"method":"waits"}', "invalid_request", -32600),
        (b'{"jsonrpc":"2.0","method":"waits"}', "invalid_request", -32600),
        (b'{"jsonrpc":"2.0","method":"cancel","params":{}}', "invalid_params", -32602),
    ]
    for line, kind, code in lines:
        server.write_raw(line + b"\n")
        error = await server.complaint()
        assert (error.kind, error.code) == (kind, code), line[:80]
    server.write(id=999, result={})
    assert await server("waits") == {"waits": []}
    assert server.unaddressed.empty()


async def test_a_request_that_cannot_be_read_still_gets_its_response(server):
    limit, start = server.greeting["max_message_bytes"], b'{"jsonrpc":"2.0","id":"r",'
    waits = start + b'"method":"waits","params":{"conversation":'
    lines = [
        ("parse_error", waits + b'"\xc3("}}'),
        ("too_large", waits + b"[" * 5000 + b"]" * 5000 + b"}}"),
        ("too_large", (waits + b"null}}").ljust(limit + 1)),
        ("invalid_params", waits + b"7}}"),
        ("invalid_request", b'{"id":"r","method":"waits"}'),
        ("invalid_params", start + b'"method":"waits","params":[]}'),
        ("method_not_found", start + b'"method":"_run_options"}'),
    ]
    for kind, line in lines:
        request = server.expect("waits", "r")
        server.write_raw(line + b"\n")
        with refused(kind):
            await request

    request = server.expect("waits", "r")
    server.write_raw((waits + b"null}}").ljust(limit) + b"\n")
    assert await request == {"waits": []}


async def test_nesting_up_to_the_limit_is_served(server):
    def send(depth):  # The message, its params, the config and the settings are four levels.
        return server.send("Hi.", config={"settings": {"extra": nested(depth - 4)}})

    assert (await send(128))["exit"] == "completed"
    with refused("too_large", "128"):
        await send(129)


async def test_a_misspelt_field_is_refused_at_any_depth(server):
    with refused("invalid_params", r"`readonly` - at `\$.agent_definition.tools`"):
        await server.send("Hi.", agent_definition={"id": "a", "tools": {"readonly": True}})
    answers = [{"wait": "w", "verdict": "allow", "args": {}}]
    with refused("invalid_params", r"`args` - at `\$.answers\[0\]`"):
        await server("resume", conversation="c", answers=answers)


async def test_an_id_in_use_is_refused(server):
    sending = server.send(["Hm", HANG])
    await sending.event("message_updated")
    impostor = server.expect("waits", sending.id)
    server.write(id=sending.id, method="waits")
    with refused("invalid_request", "in progress"):
        await impostor
    server.expect("send", sending.id)


async def test_too_many_requests_at_once_are_refused(servers):
    server = await servers.own_runtime()
    params = {"session": server.session, "workflow": "idle", "input": None}
    *served, extra = [server("run_workflow", **params) for _ in range(MAX_REQUESTS + 1)]
    with refused("overloaded"):
        await extra
    server.notify("cancel", request=served[0].id)
    with refused("cancelled"):
        await served[0]
    assert await server("waits") == {"waits": []}


@given(st.binary(max_size=8), st.integers(0, len(HELLO)), st.integers(0, 8))
def test_a_damaged_line_is_a_message_or_an_error_that_can_be_sent(damage, at, lost):
    message = parse(bytearray(HELLO[:at] + damage + HELLO[at + lost :]))
    if isinstance(message, BadRequest):
        response = json.loads(encode(id=message.id, error=rpc_error(message.error)))
        assert response["error"]["data"]["kind"] in ("parse_error", "invalid_request")
        assert response["id"] == 1 or at <= HELLO.index(b',"params"')
    else:
        assert isinstance(message, Request)


def test_a_file_of_requests_as_an_editor_saves_it(servers, tmp_path):
    (requests := tmp_path / "requests").write_bytes(b"\xef\xbb\xbf" + HELLO + b"\r\n\r\n\n" + HELLO)
    with requests.open() as stdin, (output := tmp_path / "output").open("w") as stdout:
        subprocess.run(RUNABLY_SERVE, stdin=stdin, stdout=stdout, env=servers.env, check=True)
        assert os.get_blocking(stdin.fileno())
    first, second = map(json.loads, output.read_text().splitlines())
    assert first["result"]["protocol_version"] == 1
    assert "already" in second["error"]["message"]


@pytest.mark.parametrize(("how", "status"), [("end of input", 0), (signal.SIGTERM, 130)])
async def test_runs_are_interrupted_cleanly_when_the_client_goes(servers, how, status):
    first = await servers()
    sending = first.send(["Half", HANG], conversation="c")
    await sending.event("message_updated")
    first.process.stdin.close() if isinstance(how, str) else first.process.send_signal(how)
    with refused("cancelled"):
        await sending
    assert sending.events[-1]["result"]["exit"] == "interrupted"
    assert (await first.exit(), first.stderr) == (status, "")

    second = await servers()
    resuming = second("resume", conversation="c", model=second.model("Done."))
    assert (await resuming)["partial_text"] == "Done."
    assert [event["text"] for event in resuming.events if "text" in event] == ["Half"]


def test_a_broken_pipe_ends_the_server(servers):
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen(RUNABLY_SERVE, env=servers.env, bufsize=0, **pipes) as process:
        process.stdout.close()
        process.stdin.write(HELLO + b"\n")
        assert (process.wait(), process.stderr.read()) == (0, b"")


def test_a_client_on_one_socket_dies_with_output_unread(servers):
    near, far = socket.socketpair()
    streams = {"stdin": far, "stdout": far, "stderr": subprocess.PIPE}
    with far, subprocess.Popen(RUNABLY_SERVE, env=servers.env, **streams) as process:
        with near:
            near.sendall(HELLO + b"\n")
            assert near.recv(1) == b"{"
        assert (process.wait(), process.stderr.read()) == (0, b"")
        assert os.get_blocking(far.fileno())


def test_a_client_that_never_reads_does_not_keep_the_server_from_ending(servers):
    pipes = dict.fromkeys(["stdin", "stdout"], subprocess.PIPE)
    with subprocess.Popen(RUNABLY_SERVE, env=servers.env, **pipes) as process:
        process.stdin.write(b"nonsense\n" * 5000)
        process.stdin.close()
        assert process.wait() == 0


def test_a_client_that_only_writes_is_made_to_wait(servers):
    pipes = dict.fromkeys(["stdin", "stdout"], subprocess.PIPE)
    echoed = b'{"jsonrpc":"2.0","id":"%b","method":"nope"}\n' % (b"x" * 2**20)
    with subprocess.Popen(RUNABLY_SERVE, env=servers.env, bufsize=0, **pipes) as process:
        process.stdin.write(HELLO + b"\n")
        process.stdout.readline()
        os.set_blocking(process.stdin.fileno(), False)
        taken = 0
        while taken < 300 * 2**20 and select.select([], [process.stdin], [], 1)[1]:
            taken += process.stdin.write(memoryview(echoed)[taken % len(echoed) :])
        process.stdout.close()
        assert process.wait() == 0
    assert taken < 260 * 2**20


async def test_a_client_that_does_not_read_loses_events_and_holds_up_no_run(servers, tmp_path):
    server, flag = await servers.own_runtime(), tmp_path / "flag"
    server.reading.clear()
    turns = [call("flood", megabytes=200, flag=str(flag))], "Done."
    sending = server.send(*turns)
    while not await asyncio.to_thread(flag.exists):  # noqa: ASYNC110
        await asyncio.sleep(0.02)
    server.reading.set()

    assert (await sending)["partial_text"] == "Done."
    updates = [event["update"]["type"] for event in sending.of_type("tool_updated")]
    assert updates.count("tool_progress") == 128
    assert sum(event["missed"] for event in sending.of_type("lagged")) >= 72


async def test_requests_that_drive_no_run_are_served_though_the_input_has_ended(servers):
    server = await servers()
    watched = (await server.send("Hi."))["conversation"]
    watching = server("watch", conversation=watched)
    creations = [server("create_session", name=str(number)) for number in range(20)]
    server.process.stdin.close()
    assert [(await each)["name"] for each in creations] == [*map(str, range(20))]
    with refused("cancelled"):
        await watching


async def test_an_empty_agent_is_not_taken_for_the_default_one(server):
    with pytest.raises(RefusedError, match="no agent"):
        await server.send("Hi.", agent="")
