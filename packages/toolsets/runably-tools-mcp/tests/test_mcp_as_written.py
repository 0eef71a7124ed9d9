"""Schemas, files and servers as others write them."""

import asyncio
import json
import socket
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from jsonschema_rs import is_valid
from mcp_support import bench, new_run, problem, tool_of, until, use  # noqa: F401

from runably_functions import checked_arguments
from runably_models import AbortReason, Question, ToolFailure
from runably_tool import Cancellation, CancelReason, ToolContext
from runably_tools_mcp import McpError, McpPrompt, read_mcp_config
from runably_tools_mcp._prompts import _nobody
from runably_tools_mcp._schemas import modern

# ruff: noqa: F811

TEXT = {"type": "string"}


@pytest.mark.parametrize(
    ("old", "good", "bad"),
    [
        ({"minimum": 0, "exclusiveMinimum": True}, 1, 0),
        ({"maximum": 5, "exclusiveMaximum": False}, 5, 6),
        ({"type": "STRING", "nullable": True, "description": "A."}, None, 1),
        ({"type": ["string", "string"], "pattern": r"^[\w-.]+$"}, "é", 1),
        (TEXT | {"pattern": "^(?!a)"}, "a", 1),
        (TEXT | {"pattern": "(", "minLength": "1"}, "", 1),
        ({"pattern": "^[a-z]+$"}, "a", "A"),
        ({"items": [TEXT]}, ["a", 1], [1]),
        ({"items": TEXT, "type": "list"}, ["a"], [1]),
        ({"oneOf": [TEXT, TEXT]}, "a", 1),
        ({"properties": {"b": {"required": True}}, "required": None}, {"b": 1}, {}),
        ({"properties": [], "additionalProperties": TEXT}, {"b": "c"}, {"b": 1}),
        ({"$ref": "#/components/0/a~1b"}, "a", 1),
        ({"allOf": [{"$ref": "#/missing"}, {"$ref": "other.json"}, TEXT]}, "a", 1),
        ({"allOf": [{"$ref": "#/components/0/a~1b"}, {"$ref": "#/components/1/a~1b"}]}, "a", ""),
        ({"$ref": "#"}, {"a": {}}, {"a": {"a": []}}),
    ],
)
def test_an_old_schema_keeps_its_meaning(old, good, bad):
    schema = modern(
        {
            "type": "object",
            "properties": {"a": old},
            "components": [{"a/b": TEXT}, {"a/b": {"minLength": 1}}],
        }
    )
    assert is_valid(schema, {"a": good})
    assert not is_valid(schema, {"a": bad})


KEYWORDS = (
    "type properties items required enum anyOf $ref pattern minimum exclusiveMinimum minItems"
)
JUNK = st.recursive(
    st.sampled_from([None, True, -1, 1.5, "string", "#", "#/items", "("]),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(st.sampled_from(KEYWORDS.split()), inner, max_size=4)
    ),
)


@given(JUNK)
def test_any_schema_becomes_a_valid_one(junk):
    assert is_valid(modern({"properties": {"a": junk}, "items": junk}), {}) in (True, False)


async def test_a_default_is_judged_and_not_sent(bench):
    schema = {"properties": {"state": {"default": "open"}}}
    toolset, plan = bench.stdio(tools=[{"name": "do", "inputSchema": schema}])
    tool = await tool_of(toolset)
    arguments = checked_arguments(tool.spec, {})
    await tool.invoke(arguments, ToolContext(context=None))
    assert arguments == {"state": "open"}
    assert not plan.heard("tools/call")[0]["params"].get("arguments")


async def test_only_a_call_with_no_answer_has_an_unknown_outcome(bench):
    toolset, plan = bench.stdio()
    tool, stop = await tool_of(toolset), Cancellation()
    refused = await use(tool, "reply", {"error": {"code": -32602, "message": "No."}})
    assert isinstance(refused, ToolFailure)
    call = asyncio.create_task(use(tool, "hang", cancellation=stop))
    await until(lambda: len(plan.heard("tools/call")) == 2)
    stop.cancel(CancelReason.TIMEOUT)
    call.cancel()
    assert (await call).reason is AbortReason.OUTCOME_UNKNOWN
    assert (await use(tool, "die")).reason is AbortReason.OUTCOME_UNKNOWN


async def test_an_editors_file(bench, monkeypatch):
    monkeypatch.setenv("API_KEY", "asked for")
    monkeypatch.setenv("NO_PROXY", "*")
    monkeypatch.setenv("HTTPS_PROXY", "http://kim:secret@127.0.0.1:1")
    env = {"AT": "${workspaceFolder}${/}x", "KEY": "${input:api-key}", "HOUSE": "${userHome}"}
    entry = bench.plan().entry | {"env": env, "envFile": "${workspaceFolder}/.env"}
    file = bench.folder / "mcp.json"
    file.write_text(json.dumps({"servers": {"s": entry, "bad": {"comand": "x"}}}))
    toolset = bench.toolset(read_mcp_config(file))
    for name in "ab":
        (root := bench.folder / name).mkdir()
        (root / ".env").write_text(f"export WHO='{name}'\r\nKEY=lost\r\n")
        run = new_run(root)
        assert "'bad' is wrongly described" in await problem(toolset, run)
        seen = json.loads((await use(await tool_of(toolset, run=run), "surroundings")).text)
        wanted = {"AT": f"{root}/x", "KEY": "asked for", "HOUSE": str(Path.home()), "WHO": name}
        assert seen["env"].items() >= (wanted | {"NO_PROXY": "*"}).items()
        assert ("HTTPS_PROXY" in seen["env"], seen["cwd"]) == (False, str(root))
    assert "Its `envFile`" in (await toolset.offer(new_run(bench.folder), ())).problems[1]


async def test_instructions_and_prompts(bench):
    about = {"protocolVersion": "2025-11-25", "serverInfo": {"name": "s", "version": "1"}}
    about |= {"capabilities": {"tools": {}, "prompts": {}}, "instructions": "Read first."}
    listed = {"name": "review", "arguments": [{"name": "path", "required": True}, {"name": "tone"}]}

    def saying(content):
        plan = {
            "initialize": {"result": about},
            "prompts/list": {"result": {"prompts": [listed]}},
            "prompts/get": {"result": {"messages": [{"role": "user", "content": content}]}},
        }
        return bench.plan(**plan).entry

    image = {"type": "image", "data": "", "mimeType": "image/png"}
    servers = {"s": saying({"type": "text", "text": "Review it."}), "t": saying(image)}
    toolset = bench.toolset(servers | {"u": bench.plan().entry, "v": bench.plan(crash="!").entry})
    assert (await tool_of(toolset)).spec.description.endswith("says of all its tools:\nRead first.")
    text, picture = await toolset.prompts()
    assert text == McpPrompt("s", "review", "", ("path", "tone"), ("path",))
    assert await toolset.fill(text, {"path": "a"}) == "Review it."
    with pytest.raises(McpError, match="'image', and not text"):
        await toolset.fill(picture)


async def test_the_older_transport(bench):
    import uvicorn
    from mcp.server.mcpserver import MCPServer

    server = MCPServer("old")
    server.tool(name="do")(lambda act, value: "reached")
    listener = socket.create_server(("127.0.0.1", 0))
    web = uvicorn.Server(uvicorn.Config(server.sse_app(), log_config=None, ws="none"))
    serving = asyncio.create_task(web.serve([listener]))
    url = f"http://127.0.0.1:{listener.getsockname()[1]}/sse"
    toolset = bench.toolset({"s": {"type": "sse", "url": url}})
    try:
        assert (await use(await tool_of(toolset), value="")).text == "reached"
    finally:
        await toolset.aclose()
        web.should_exit = True
        await serving


@pytest.mark.parametrize("scheme", ["http", "socks"])
async def test_a_proxy_is_named_when_it_fails_and_skipped_for_a_range(bench, monkeypatch, scheme):
    server, _ = bench.http()
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        monkeypatch.setenv("http_proxy", f"{scheme}://kim:secret@{address}")
        monkeypatch.setenv("no_proxy", "")
        said = await problem(bench.toolset({"s": {"url": server.url}}))
        assert (f"through the proxy {address}" in said, "secret" in said) == (True, False)
        monkeypatch.setenv("no_proxy", "127.0.0.0/8")
        assert await tool_of(bench.toolset({"s": {"url": server.url}}))


async def test_a_question_about_a_prompt_finds_nobody():
    assert await _nobody().ask(Question("Which?")) is None
