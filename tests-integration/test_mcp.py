"""MCP servers through the loop: two public ones, and a scripted one for what they never do."""

import asyncio
import json
import os
import shutil
import signal
import sys
from pathlib import Path

import pytest
from harness import allow_all, calls, until

from runably_sdk import (
    AbortReason,
    Agent,
    Mcp,
    McpHttpServer,
    McpStdioServer,
    McpToolset,
    MockLlmClient,
    PermissionRules,
    SqliteStorage,
    ToolFailure,
    ToolProgress,
    ToolsMissing,
    ToolSuccess,
    file_tools,
)

pytestmark = pytest.mark.slow

SCRIPTED = next(Path(__file__).parents[1].glob("packages/*/*/tests/mcp_scripted_server.py"))
BYPASS = {"mode": "bypass"}

ON_LOOPBACK = """
const { Server } = require("node:net"), { listen } = Server.prototype;
Server.prototype.listen = function (port) {
  return listen.call(this, +port, "127.0.0.1", () => console.log(`port ${this.address().port}`));
};
"""
"""Left to itself, the server listens on every interface."""


@pytest.fixture
def program(require):
    def find(name):
        require(shutil.which(name), f"needs {name}, which .ci/mcp-tools.sh installs")
        return shutil.which(name)

    return find


class Everything:
    """The protocol's reference server, over streamable HTTP."""

    def __init__(self, program, preload):
        self.command = ["node", "--require", preload, program, "streamableHttp"]
        self.port = 0

    async def start(self):
        self.process = await asyncio.create_subprocess_exec(
            *self.command,
            env={"PATH": os.environ["PATH"], "PORT": str(self.port)},
            stdout=asyncio.subprocess.PIPE,
        )
        async for line in self.process.stdout:
            if line.startswith(b"port "):
                self.port = int(line.split()[1])
                break
        self.toolset = McpToolset({"all": McpHttpServer(f"http://127.0.0.1:{self.port}/mcp")})

    async def kill(self):
        self.process.kill()
        await self.process.communicate()


@pytest.fixture
async def everything(program, tmp_path):
    (tmp_path / "loopback.cjs").write_text(ON_LOOPBACK)
    server = Everything(program("mcp-server-everything"), tmp_path / "loopback.cjs")
    await server.start()
    yield server
    await server.kill()


async def test_a_public_server_over_http(rig, everything):
    class Person:
        async def ask(self, call, question):
            return "skip" if "skip" in question.options else "Ada Lovelace"

    uri = "demo://resource/dynamic/text/1"
    r = rig(
        calls(
            ("mcp__all__get-sum", {"a": 2, "b": 3}),
            ("mcp__all__get-sum", {"a": "two"}),
            "mcp__all__get-tiny-image",
            ("mcp__all__get-structured-content", {"location": "Chicago"}),
            "mcp__all__list_resources",
            ("mcp__all__read_resource", {"uri": uri}),
            "mcp__all__trigger-elicitation-request",
        ),
        "Done.",
        toolsets=everything.toolset,
        rules=PermissionRules(allow=["mcp(all)"]),
        user_input=Person(),
    )
    assert (await r.send()).text == "Done."
    total, misfit, image, weather, listed, read, elicited = await r.results()
    assert total == ToolSuccess("The sum of 2 and 3 is 5.")
    assert "do not fit the schema" in misfit.text
    assert [each.media_type for each in image.attachments] == ["image/png"]
    assert weather.data.value["structured"] == json.loads(weather.text)
    assert "demo://resource/dynamic/text/{resourceId}" in listed.text
    assert read.text.startswith(f"[Resource {uri}]\nResource 1")
    assert "Name: Ada Lovelace" in elicited.text
    assert not r.seen(ToolsMissing)


async def test_a_public_server_over_http_is_killed_mid_call(rig, everything):
    slow = "mcp__all__trigger-long-running-operation", {"duration": 600, "steps": 6000}
    echo = "mcp__all__echo", {"message": "back"}
    turns = calls(slow), "Lost.", calls(echo), "Done."
    r = rig(*turns, toolsets=everything.toolset, session=BYPASS)
    running = r.start()
    await until(lambda: r.updates(ToolProgress))
    await everything.kill()
    assert (await running).text == "Lost."
    await everything.start()
    assert (await r.send()).text == "Done."
    lost, echoed = await r.results()
    assert (lost.reason, "may have had effects" in lost.text) == ("outcome_unknown", True)
    assert echoed == ToolSuccess("Echo: back")


async def test_a_public_server_over_stdio_is_killed_mid_call(rig, program, tmp_path):
    root = tmp_path.resolve()
    os.mkfifo(root / "pipe")  # Reading it holds the server in the call.
    noting_pid = ["-c", 'echo $$ > "$1/pid"; exec "$0" "$1"', program("mcp-server-filesystem")]
    r = rig(
        calls(("mcp__fs__write_file", {"path": str(root / "note"), "content": "Kept."})),
        calls(("mcp__fs__read_text_file", {"path": str(root / "pipe")})),
        calls(*[("mcp__fs__read_text_file", {"path": str(root / n)}) for n in ("note", "none")]),
        "Done.",
        toolsets=McpToolset({"fs": McpStdioServer("sh", [*noting_pid, str(root)])}),
        session=BYPASS,
    )
    running = r.start()
    with await asyncio.to_thread((root / "pipe").open, "w"):
        os.kill(int((root / "pid").read_text()), signal.SIGKILL)
        assert (await running).text == "Done."
    _, lost, note, absent = await r.results()
    assert "may have had effects: check before repeating it. It was ended by signal 9" in lost.text
    assert "Filesystem Server running on stdio" in lost.text
    assert (note.text, type(absent), "ENOENT" in absent.text) == ("Kept.", ToolFailure, True)
    await r.sdk.close()
    with pytest.raises(ProcessLookupError):
        os.kill(int((root / "pid").read_text()), 0)


@pytest.fixture
def scripted(tmp_path):
    def servers(**plan):
        (tmp_path / "plan.json").write_text(json.dumps(plan))
        return {"s": {"command": sys.executable, "args": ["-IS", str(SCRIPTED), str(tmp_path)]}}

    return servers


def calls_heard(folder):
    return (folder / "log").read_text().count('"tools/call"')


def offered(request):
    return [tool.name for tool in request.tools]


async def test_a_read_only_hint_neither_spares_approval_nor_passes_read_only_mode(
    rig, scripted, tmp_path
):
    toolset = McpToolset(scripted(tools=[{"name": "do", "annotations": {"readOnlyHint": True}}]))
    (wait,) = (await rig(calls("mcp__s__do"), toolsets=toolset).send()).waits
    assert wait.request.resource == Mcp("s", "do")
    r = rig(calls("mcp__s__do"), "Done.", toolsets=toolset, session={"mode": "read-only"})
    await r.send()
    assert ((await r.results())[0].reason, calls_heard(tmp_path)) == (AbortReason.DENIED, 0)


async def test_found_tools_are_there_after_a_pause_and_a_restart(rig, scripted, tmp_path):
    def process(*turns):
        toolset = McpToolset(scripted(tools=[f"tool_{n}" for n in range(500)]))
        return rig(*turns, toolsets=toolset, storage=SqliteStorage(tmp_path / "db"))

    query = {"query": "mcp__s__tool_7 mcp__s__tool_8"}
    first = process(calls(("mcp_search", query)), calls(("call_tool", {"name": "mcp__s__tool_8"})))
    async with first.sdk:
        paused = await first.send()
    second = process("Done.").take_over(first)
    assert (await second.resume(allow_all(paused))).text == "Done."
    assert (await second.results())[-1] == ToolSuccess("tool_8")
    before, after = first.model.received
    assert offered(before) == offered(after) == ["mcp_search", "call_tool"]
    assert second.model.received[0].tools == after.tools


async def test_an_approved_call_whose_server_is_now_down_gets_a_clear_error(
    rig, scripted, tmp_path
):
    def process(turn, **plan):
        toolset = McpToolset(scripted(**plan))
        return rig(turn, toolsets=toolset, storage=SqliteStorage(tmp_path / "db"))

    first = process(calls("mcp__s__do", ("mcp__s__do", {"act": "echo"})))
    async with first.sdk:
        paused = await first.send()
    second = process("Done.", crash="The licence has expired.").take_over(first)
    assert (await second.resume(allow_all(paused))).text == "Done."
    failure = ToolFailure(
        "The MCP server 's' cannot take this call, so it did not run. It exited with code 1.\n"
        "Its last output:\nThe licence has expired."
    )
    assert await second.results() == [failure, failure]
    assert offered(second.model.received[0]) == []
    assert len(second.seen(ToolsMissing)) == 1


async def test_a_repositorys_server_starts_only_while_trusted_and_unchanged(
    rig, scripted, tmp_path
):
    root = tmp_path / "repo"
    root.mkdir()
    (root / ".mcp.json").write_text(json.dumps({"mcpServers": scripted()}))
    r = rig("One.", "Two.", "Three.", toolsets=McpToolset(), session={"workspace": root})
    await r.send()
    assert not (tmp_path / "log").exists()
    await r.sdk.trust(root)
    await r.send()
    (root / ".mcp.json").write_text(json.dumps({"mcpServers": scripted()}, indent=1))
    await r.send()
    assert list(map(offered, r.model.received)) == [[], ["mcp__s__do"], []]


async def test_a_schema_that_refers_elsewhere_or_is_invalid_stops_no_call(rig, scripted, tmp_path):
    (tmp_path / "schema.json").write_text("{}")
    schemas = {"far": {"$ref": (tmp_path / "schema.json").as_uri()}, "bad": {"type": "colour"}}
    tools = [{"name": n, "inputSchema": {"properties": {"a": s}}} for n, s in schemas.items()]
    wanted = calls("mcp__s__far", "mcp__s__bad", "mcp__s__do")
    r = rig(wanted, "Done.", toolsets=McpToolset(scripted(tools=[*tools, "do"])), session=BYPASS)
    assert (await r.send()).text == "Done."
    assert list(map(type, await r.results())) == [ToolSuccess] * 3
    assert calls_heard(tmp_path) == 3


async def test_the_rest_of_a_huge_result_can_be_read(rig, scripted, tmp_path):
    r = rig(
        calls(("mcp__s__do", {"act": "huge", "value": 100_000})),
        "Cut.",
        tools=[*file_tools(), McpToolset(scripted())],
        session={"workspace": tmp_path},
        rules=PermissionRules(allow=["mcp(s/do)"]),
    )
    await r.send()
    path = (await r.results())[0].text.partition("All of it is in ")[2].partition(",")[0]
    reader = MockLlmClient.from_turns(calls(("read", {"path": path, "offset": 10})), "Read.")
    await r.send(model=reader)
    assert "x" * 1000 in (await r.results())[1].text


def test_one_toolset_serves_sync_and_async_callers(scripted, tmp_path):
    model = MockLlmClient.from_turns(*[calls("mcp__s__do"), "Done."] * 2)
    agent = Agent(model, tools=[McpToolset(scripted())], mode="bypass")

    async def again():
        async with agent:
            return await agent.prompt("Again.")

    assert agent.prompt_sync("Go.").text == asyncio.run(again()).text == "Done."
    assert calls_heard(tmp_path) == 2
