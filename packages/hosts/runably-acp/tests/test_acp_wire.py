"""Lines that the protocol's own client library would never write."""

import asyncio
import json
import os
import subprocess
from asyncio.subprocess import PIPE

import pytest
import pytest_asyncio
from acp_support import ECHO, HOST, call, script
from acp_support import folder as folder

pytestmark = [pytest.mark.slow, pytest.mark.asyncio(loop_scope="module")]

LIMIT = 64 * 1024 * 1024
PARSE_ERROR, INVALID_REQUEST = -32700, -32600
START = b'{"jsonrpc":"2.0","id":"r","method":"initialize","params":{"protocolVersion":1,"x":'
HELLO = START + b"0}}"
DEEP = b"[" * 100_000 + b"]" * 100_000


class RawEditor:
    def __init__(self, process):
        self.process = process

    async def exchange(self, line):
        """The next message that is no notification."""
        self.process.stdin.write(line + b"\n")
        while "id" not in (message := json.loads(await self.process.stdout.readline())):
            pass
        return message

    async def request(self, method, **params):
        message = {"jsonrpc": "2.0", "id": method, "method": method, "params": params}
        return await self.exchange(json.dumps(message).encode())


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def raw(tmp_path_factory):
    env = os.environ | {"RUNABLY_HOME": str(tmp_path_factory.mktemp("home"))}
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], PIPE)
    process = await asyncio.create_subprocess_exec(*HOST, env=env, **pipes)
    yield RawEditor(process)
    process.stdin.close()
    assert (await process.communicate(), process.returncode) == ((b"", b""), 0)


async def test_a_message_may_be_as_long_as_the_limit_and_no_longer(raw):
    assert "result" in await raw.exchange(HELLO.ljust(LIMIT))
    for size in LIMIT + 1, 2 * LIMIT:
        response = await raw.exchange(HELLO.ljust(size))
        assert (response["id"], response["error"]["code"]) == ("r", INVALID_REQUEST)
        assert "64 MiB" in response["error"]["message"]


async def test_what_cannot_be_read_gets_an_error_and_the_agent_lives_on(raw):
    for line, request, code in [
        (START + DEEP + b"}}", "r", INVALID_REQUEST),
        (START + b"1" * 5000 + b"}}", "r", PARSE_ERROR),
        (START + b'"\xff"}}', "r", PARSE_ERROR),
        (b"\xef\xbb\xbf" + START, "r", PARSE_ERROR),
        (b'{"id":oops,"params":{}}', None, PARSE_ERROR),
        (DEEP, None, INVALID_REQUEST),
        (b"[" + HELLO + b"]", None, INVALID_REQUEST),
        (b'{"id":7,"method":[],"params":{}}', 7, INVALID_REQUEST),
        (b'{"id":[],"method":"initialize","params":{}}', None, INVALID_REQUEST),
        (b'{"id":7}', None, INVALID_REQUEST),
    ]:
        response = await raw.exchange(line)
        assert (response["id"], response["error"]["code"]) == (request, code), line[:120]


async def test_a_bom_crlf_blank_lines_and_a_response_to_nothing_do_no_harm(raw):
    response = await raw.exchange(b'\r\n\n{"id":99,"result":{}}\n\xef\xbb\xbf' + HELLO + b"\r")
    assert response["result"]["protocolVersion"] == 1


async def test_a_choice_that_cannot_be_read_ends_the_turn_and_allows_nothing(raw, folder):
    opened = await raw.request("session/new", cwd=str(folder), mcpServers=[])
    text = script([call("write", path="new.txt", content="")], ECHO)
    for rest in b'"error":"No."}', b'"result":' + DEEP + b"}", b'"result":"\xff"}':
        prompt = [{"type": "text", "text": text}]
        asked = await raw.request(
            "session/prompt", sessionId=opened["result"]["sessionId"], prompt=prompt
        )
        response = await raw.exchange(b'{"jsonrpc":"2.0","id":%d,%b' % (asked["id"], rest))
        assert (response["id"], "error" in response) == ("session/prompt", True)
        text = "/continue"
    assert not (folder / "new.txt").exists()


@pytest.mark.parametrize("output", ["unread", "closed"])
async def test_an_editor_that_does_not_read_does_not_keep_the_agent_from_ending(tmp_path, output):
    def talk():
        env = os.environ | {"RUNABLY_HOME": str(tmp_path)}
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        with subprocess.Popen(HOST, env=env, **pipes) as process:
            if output == "closed":
                process.stdout.close()
            process.stdin.write(b"nonsense\n" * 5000)
            process.stdin.close()
            try:
                return process.wait(50), process.stderr.read()
            finally:
                process.kill()

    assert await asyncio.to_thread(talk) == (0, b"")
