"""Starting, losing and stopping servers on stdio."""

import asyncio
import json
import subprocess
import sys
from pathlib import Path

import mcp_support
import pytest
from mcp_support import is_alive, mcp_threads, names, new_run, problem, tool_of, until, use

from runably_models import ToolSuccess
from runably_tool import ToolsetStatus
from runably_tools_mcp import McpError, McpStdioServer

pytestmark = pytest.mark.slow

bench = mcp_support.bench

HOST = """
import asyncio, json, sys
from runably_models import AgentDefinition, RunInfo, Session
from runably_tools_mcp import McpToolset
toolset = McpToolset(json.loads(sys.argv[1]))
asyncio.run(toolset.offer(RunInfo("r", Session("s"), "c", AgentDefinition("a")), ()))
"""


def host(servers, then):
    command = [sys.executable, "-c", HOST + then, json.dumps(servers)]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def test_with_no_servers_nothing_is_imported_or_started():
    report = "import threading; print({'mcp', 'httpx2', 'pydantic', 'anyio'} & set(sys.modules),"
    assert host({}, report + " threading.active_count())").stdout == "set() 1\n"


@pytest.mark.parametrize("end", ["", "import os; os.kill(os.getpid(), 9)"])
async def test_a_host_that_ends_without_closing_leaves_no_server(bench, end):
    plan = bench.plan(stubborn=True)
    assert (await asyncio.to_thread(host, {"s": plan.entry}, end)).stderr == ""
    (pid,) = plan.pids
    await until(lambda: not is_alive(pid))


@pytest.mark.parametrize("stubborn", [False, True])
async def test_closing_leaves_nothing_and_the_next_need_starts_anew(bench, stubborn):
    toolset, plan = bench.stdio(stubborn=stubborn)
    tool = await asyncio.create_task(tool_of(toolset))
    child = int((await use(tool, "child")).text)
    await asyncio.gather(toolset.aclose(), toolset.aclose())
    assert (is_alive(plan.pids[0]), mcp_threads()) == (False, [])
    await until(lambda: not is_alive(child))
    plan.change()
    assert await use(tool) == ToolSuccess("do")
    assert len(plan.pids) == 2


async def test_closing_what_never_started_does_nothing(bench):
    toolset, plan = bench.stdio()
    await toolset.aclose()
    assert (plan.pids, mcp_threads()) == ([], [])


async def test_closing_ends_a_call_and_a_start_with_an_error(bench):
    toolset, plan = bench.stdio()
    slow, slow_plan = bench.stdio(deaf=True)
    call = asyncio.create_task(use(await tool_of(toolset), "hang"))
    start = asyncio.create_task(names(slow))
    await until(lambda: plan.heard("tools/call") and slow_plan.pids)
    await asyncio.gather(toolset.aclose(), slow.aclose())
    assert "may have had effects" in (await call).text
    with pytest.raises(McpError, match="closed meanwhile"):
        await start
    assert not any(map(is_alive, plan.pids + slow_plan.pids))


async def test_many_runs_and_event_loops_share_one_process(bench):
    toolset, plan = bench.stdio()

    async def run():
        return await use(await tool_of(toolset))

    elsewhere = [asyncio.to_thread(asyncio.run, run()) for _ in range(3)]
    assert await asyncio.gather(run(), run(), *elsewhere) == [ToolSuccess("do")] * 5
    assert (len(plan.pids), len(plan.heard("tools/list"))) == (1, 1)


async def test_a_server_gets_its_own_variables_and_none_of_the_hosts(bench, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "the-hosts-key")
    monkeypatch.setenv("WANTED", "${NOT_AGAIN}")
    monkeypatch.setenv("EMPTY", "")
    env = {"A": "${WANTED}|${env:WANTED}|${ABSENT:-a b}|${EMPTY:-c}|${EMPTY}|$WANTED|${1}"}
    toolset = bench.toolset({"s": bench.plan().entry | {"env": env, "cwd": str(bench.folder)}})
    seen = json.loads((await use(await tool_of(toolset), "surroundings")).text)
    assert seen["env"]["A"] == "${NOT_AGAIN}|${NOT_AGAIN}|a b|c||$WANTED|${1}"
    assert ("PATH" in seen["env"], "OPENAI_API_KEY" in seen["env"]) == (True, False)
    assert seen["cwd"] == str(bench.folder)


async def test_each_server_that_fails_to_start_is_named_and_the_rest_work(bench):
    toolset = bench.toolset(
        {
            "absent": McpStdioServer(str(bench.folder / "absent")),
            "broken": bench.plan(crash="No database.").entry,
            "fine": bench.plan().entry,
            "garbled": bench.plan(**{"tools/list": {"result": {"tools": 7}}}).entry,
            "typed": McpStdioServer(7),
            "unset": McpStdioServer("true", ["${input:api-key}"]),
        }
    )
    offer = await toolset.offer(new_run(), ())
    assert [tool.name for tool in offer.tools] == ["mcp__fine__do"]
    absent, broken, garbled, typed, unset = offer.problems
    assert "'absent' is not available. It cannot be started" in absent
    assert broken.endswith("It exited with code 1.\nIts last output:\nNo database.")
    assert "Its answer cannot be used" in garbled
    assert "TypeError" in typed
    assert "API_KEY, which is not set" in unset


async def test_a_server_that_failed_is_tried_again_for_each_run_but_not_each_turn(bench):
    toolset, plan = bench.stdio(crash="Not yet.")
    run = new_run()
    assert await names(toolset, run) == []
    plan.change()
    assert await names(toolset, run) == []
    assert await names(toolset) == await names(toolset, run) == ["mcp__s__do"]


async def test_a_server_that_hangs_at_the_start_holds_up_only_one_run(bench):
    toolset, plan = bench.stdio({"startup_timeout": 2}, deaf=True)
    assert "within 2 s (`startup_timeout`)" in await problem(toolset)
    plan.change()
    assert await names(toolset) == []
    await until(lambda: names(toolset))
    assert not is_alive(plan.pids[0])


async def test_a_server_that_exits_on_an_unknown_request_is_spoken_to_in_the_old_way(bench):
    toolset, _ = bench.stdio(intolerant=True)
    assert await use(await tool_of(toolset)) == ToolSuccess("do")


async def test_a_death_mid_call_is_explained_and_the_call_is_not_repeated(bench, monkeypatch):
    monkeypatch.setenv("MINE", "from-the-host")
    plan = bench.plan()
    toolset = bench.toolset({"s": plan.entry | {"env": {"A": "${MINE}", "B": "written-out"}}})
    tool = await tool_of(toolset)
    await use(tool, "child")  # It holds the dead server's pipes.
    outcome = await use(tool, "die", "earlier\n" * 9000 + "\x1b[31mBad keys: $A $B\x07")
    assert outcome.reason == "outcome_unknown"
    assert (
        "may have had effects: check before repeating it. It was ended by signal 9" in outcome.text
    )
    assert outcome.text.endswith("earlier\nBad keys: ${MINE} ${B}")
    assert len(outcome.text) < 2500
    assert await names(toolset) == ["mcp__s__do"]
    assert await use(tool) == ToolSuccess("do")
    acts = [call["params"]["arguments"]["act"] for call in plan.heard("tools/call")]
    assert acts == ["child", "die", "echo"]


async def test_a_call_to_a_server_that_cannot_come_back_says_that_it_did_not_run(bench):
    toolset, plan = bench.stdio()
    tool = await tool_of(toolset)
    plan.change(crash="Disk full.")
    await use(tool, "die")
    text = (await use(tool)).text
    assert ("so it did not run" in text, text.endswith("Disk full.")) == (True, True)
    plan.change()
    assert not (await toolset.offer(new_run(), ())).problems


@pytest.mark.parametrize("wedged", [False, True])
async def test_a_call_times_out_and_a_wedged_server_is_replaced(bench, wedged):
    plan = bench.plan()
    toolset = bench.toolset({"s": plan.entry | {"timeout": 1}}, startup_timeout=2 if wedged else 30)
    await until(lambda: names(toolset))
    tool, pid = await tool_of(toolset), plan.pids[-1]

    async def answers():
        return await use(tool) == ToolSuccess("do")

    assert "did not answer within 1 s" in (await use(tool, "hang", wedged)).text
    await until(lambda: plan.heard("notifications/cancelled"))
    await until(answers)
    assert is_alive(pid) is not wedged


async def test_cancelling_a_call_tells_the_server_and_keeps_the_connection(bench):
    toolset, plan = bench.stdio()
    tool = await tool_of(toolset)
    call = asyncio.create_task(use(tool, "hang"))
    await until(lambda: plan.heard("tools/call"))
    call.cancel()
    await until(lambda: plan.heard("notifications/cancelled"))
    (cancelled,) = plan.heard("notifications/cancelled")
    assert cancelled["params"]["requestId"] == plan.heard("tools/call")[0]["id"]
    assert (await use(tool), len(plan.pids)) == (ToolSuccess("do"), 1)


async def test_noise_on_either_stream_costs_nothing(bench, capfd):
    toolset, _ = bench.stdio()
    assert await use(await tool_of(toolset), "noise") == ToolSuccess("done")
    assert capfd.readouterr() == ("", "")


async def test_a_message_past_the_limit_is_refused(bench):
    toolset, _ = bench.stdio()
    tool = await tool_of(toolset)
    assert "more than 32 MiB" in (await use(tool, "huge", 33 << 20)).text
    assert await use(tool) == ToolSuccess("do")


async def test_a_workspaces_servers_run_in_it_and_serve_it_alone(bench):
    toolset, plan = bench.toolset(), bench.plan()
    run = new_run(bench.folder, {"s": plan.entry, "bad": {}})
    seen = await use(await tool_of(toolset, run=run), "surroundings")
    assert json.loads(seen.text)["cwd"] == str(bench.folder)
    assert (await problem(toolset, run)).startswith(".mcp.json: The MCP server 'bad'")
    assert await names(toolset, new_run(Path("/elsewhere"))) == await names(toolset) == []


async def test_a_workspace_cannot_take_the_name_of_a_hosts_server(bench):
    toolset, plan = bench.stdio()
    rival = bench.plan()
    assert "the host has one" in await problem(toolset, new_run(bench.folder, {"s": rival.entry}))
    same = await toolset.offer(new_run(bench.folder, {"s": plan.entry}), ())
    assert (len(same.tools), same.problems, len(plan.pids), rival.pids) == (1, [], 1, [])


async def test_a_server_stops_after_its_calls_once_the_trusted_file_drops_it(bench):
    toolset, kept, dropped = bench.toolset(), bench.plan(), bench.plan()
    old = new_run(bench.folder, {"kept": kept.entry, "s": dropped.entry})
    tool = await tool_of(toolset, run=old)
    call = asyncio.create_task(use(tool, "wait"))
    await until(lambda: dropped.heard("tools/call"))
    assert await names(toolset, new_run(bench.folder, {"kept": kept.entry})) == ["mcp__kept__do"]
    dropped.go()
    assert await call == ToolSuccess("done")
    await until(lambda: not is_alive(dropped.pids[0]))
    await names(toolset, old)
    assert "did not run. The workspace's .mcp.json has changed" in (await use(tool)).text
    assert (len(dropped.pids), list(map(is_alive, kept.pids))) == (1, [True])
    assert await names(toolset, new_run(bench.folder)) == []
    await until(lambda: not is_alive(kept.pids[0]))


async def test_a_workspaces_idle_server_stops_and_comes_back_for_a_call(bench):
    toolset, plan = bench.toolset(idle_timeout=0.05), bench.plan()
    tool = await tool_of(toolset, run=new_run(bench.folder, {"s": plan.entry}))
    await until(lambda: not is_alive(plan.pids[0]))
    call = asyncio.create_task(use(tool, "wait"))
    await until(lambda: plan.heard("tools/call"))
    await asyncio.sleep(0.15)
    plan.go()
    assert await call == ToolSuccess("done")
    await until(lambda: not is_alive(plan.pids[1]))


async def test_status_tells_of_each_server_and_of_an_untrusted_file(bench):
    toolset, _ = bench.stdio()
    fine = ToolsetStatus("s", True, "1 tool")
    assert await toolset.status(bench.folder, trusted_files=None) == [fine]
    (bench.folder / ".mcp.json").touch()
    (untrusted,) = await bench.toolset().status(bench.folder, trusted_files=None)
    assert (untrusted.ok, "trust the workspace" in untrusted.detail) == (False, True)
    files = new_run(servers={"down": bench.plan(crash="No key.").entry, "bad": {}}).trusted_files
    first, down, bad = await toolset.status(bench.folder, trusted_files=files)
    assert first == fine
    assert [(each.name, each.ok) for each in (down, bad)] == [("down", False), (".mcp.json", False)]
    assert down.detail.endswith("No key.")
