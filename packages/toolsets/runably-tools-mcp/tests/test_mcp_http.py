"""Streamable HTTP and OAuth, on loopback."""

import logging

import httpx2
import mcp_support
import pytest
from mcp_support import names, new_run, problem, tool_of, use

from runably_models import ToolSuccess
from runably_tool import ToolContext
from runably_tools_mcp import McpError, McpHttpServer, McpOAuth

bench = mcp_support.bench


async def browser(url):
    async with httpx2.AsyncClient(follow_redirects=True, trust_env=False) as client:
        await client.get(url)


async def test_headers_are_sent_and_no_key_is_logged(bench, monkeypatch, caplog):
    monkeypatch.setenv("KEY", "sesame-1\r\n")
    caplog.set_level(logging.INFO)
    server, _ = bench.http()
    config = McpHttpServer(server.url + "?key=${KEY}", {"authorization": "Bearer ${KEY}"})
    tool = await tool_of(bench.toolset({"s": config}))
    assert {seen["Authorization"] for seen in server.headers_seen} == {"Bearer sesame-1"}
    refusal = await use(tool, "reply", {"error": {"code": 1, "message": "Bad key sesame-1"}})
    assert refusal.text.endswith("Bad key ${KEY}")
    assert "sesame" not in caplog.text


async def test_settings_that_cannot_work_are_explained(bench):
    server, _ = bench.http()
    for config, cause in [
        (McpHttpServer("127.0.0.1/mcp"), "begins with http://"),
        (McpHttpServer("http://127.0.0.1:port"), "begins with http://"),
        (McpHttpServer(server.url, {"Key": "a\r\nOther: b"}), "'Key' holds a line break"),
        (McpHttpServer(server.url, oauth=McpOAuth(redirect_uri="{x}")), "`oauth` cannot be used"),
    ]:
        assert cause in await problem(bench.toolset({"s": config}))
    assert not server.headers_seen


@pytest.mark.parametrize("status", [401, 404, 503])
async def test_a_refusal_is_named_by_its_status(bench, status):
    server, _ = bench.http()
    server.status = status
    toolset = bench.toolset({"s": McpHttpServer(server.url, {"Authorization": "Bearer wrong"})})
    assert f"HTTP status {status}. Check its `url`" in await problem(toolset)


async def test_a_lost_session_is_made_again_and_the_call_runs_once(bench):
    server, plan = bench.http()
    tool = await tool_of(bench.toolset({"s": {"url": server.url}}))
    server.session = "after a restart"
    assert await use(tool) == ToolSuccess("do")
    assert (len(plan.heard("initialize")), len(plan.heard("tools/call"))) == (2, 1)


async def test_a_call_that_breaks_off_may_have_run_and_the_next_is_known_not_to(bench):
    server, plan = bench.http()
    tool = await tool_of(bench.toolset({"s": {"url": server.url}}))
    assert "It may have had effects" in (await use(tool, "hang")).text
    # Failing to connect in order to resume a call is not failing to send it.
    vanished = await tool.invoke({"act": "vanish"}, ToolContext(context=None))
    assert "It may have had effects" in vanished.text
    assert "so it did not run. It cannot be reached" in (await use(tool)).text
    assert len(plan.heard("tools/call")) == 2


@pytest.mark.parametrize("streams", [True, False])
async def test_a_large_result_comes_through_and_one_past_the_limit_does_not(bench, streams):
    server, _ = bench.http(streams=streams)
    tool = await tool_of(bench.toolset({"s": {"url": server.url}}))
    assert "1,970,000 characters are left out" in (await use(tool, "huge", 2_000_000)).text
    refusal = (await use(tool, "huge", 33 << 20)).text
    assert "32 MiB" in refusal or str(32 << 20) in refusal
    assert await use(tool) == ToolSuccess("do")


async def test_a_compressed_answer_is_not_unpacked(bench):
    server, _ = bench.http(streams=False)
    server.more_headers = {"Content-Encoding": "gzip"}
    assert "it was asked not to" in await problem(bench.toolset({"s": {"url": server.url}}))
    assert server.headers_seen[0]["Accept-Encoding"] == "identity"


async def test_a_sign_in_is_kept_refreshed_and_forgotten(bench):
    server, plan = bench.http(oauth=True)
    first, second = (bench.toolset({"s": {"url": server.url}}, home=bench.folder) for _ in "12")
    assert "needs a sign-in: call the toolset's `sign_in('s')`" in await problem(first)
    await first.sign_in("s", open_url=browser)
    assert await names(first) == ["mcp__s__do"]
    tool = await tool_of(second)
    server.token = "the last one has expired"
    assert await use(tool) == ToolSuccess("do")
    assert server.grants == ["authorization_code", "refresh_token"]
    assert {path.stat().st_mode & 0o077 for path in (bench.folder / "mcp").iterdir()} == {0}
    await first.sign_out("s")
    assert "did not run. It needs a sign-in" in (await use(tool)).text
    assert len(plan.heard("tools/call")) == 1


async def test_a_workspaces_server_can_be_signed_in_to_if_the_user_consents(bench):
    server, _ = bench.http(oauth=True)
    toolset, run = bench.toolset(), new_run(bench.folder, {"s": {"url": server.url}})
    where = {"root": run.root, "trusted_files": run.trusted_files}
    server.consents = False
    with pytest.raises(McpError, match="Signing in failed"):
        await toolset.sign_in("s", open_url=browser, **where)
    server.consents = True
    await toolset.sign_in("s", open_url=browser, **where)
    assert await names(toolset, run) == ["mcp__s__do"]


async def test_a_service_signs_in_by_itself(bench, monkeypatch):
    server, _ = bench.http(oauth=True)
    oauth = {"clientId": "robot", "clientSecret": "${SECRET}", "issuer": server.origin}
    servers = {"s": {"url": server.url, "oauth": oauth | {"grant": "client_credentials"}}}
    monkeypatch.setenv("SECRET", "not-the-secret")
    assert "OAuth failed" in await problem(bench.toolset(servers))
    monkeypatch.setenv("SECRET", "robots-secret")
    assert await use(await tool_of(bench.toolset(servers))) == ToolSuccess("do")


async def test_signing_in_or_out_says_why_it_cannot(bench):
    server, plan = bench.http()
    toolset = bench.toolset({"s": plan.entry, "web": {"url": server.url}}, home=__file__)
    with pytest.raises(McpError, match=r"no MCP server named 'x'\. The servers are: s, web"):
        await toolset.sign_in("x")
    with pytest.raises(McpError, match="does not use OAuth"):
        await toolset.sign_in("s")
    with pytest.raises(McpError, match="Signing out failed"):
        await toolset.sign_out("web")
