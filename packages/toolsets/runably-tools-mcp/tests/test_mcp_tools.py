"""Which tools are offered, and finding them among many."""

import re
import sys
from contextlib import asynccontextmanager
from pathlib import Path

import mcp_support
import pytest
from mcp_support import Plan, names, new_run, problem, tool_of, until, use
from msgspec.structs import replace

from runably_models import Mcp, Message, Role, ToolPart, ToolSuccess
from runably_tool import ToolContext
from runably_tool.conformance import ToolSuite
from runably_tools_mcp import McpToolset

bench = mcp_support.bench

CTX = ToolContext(context=None)


class TestMcpTool(ToolSuite):
    examples = ({},)
    max_tools = 2

    @asynccontextmanager
    async def open_tool(self, root):
        plan = Plan(root / "server", tools=["do", "other"])
        toolset = McpToolset({"s": plan.entry}, max_tools=self.max_tools)
        try:
            yield (await toolset.offer(new_run(), ())).tools[0]
        finally:
            await toolset.aclose()


class TestSearchTool(TestMcpTool):
    examples = ({"query": "do"},)
    max_tools = 1


async def test_every_page_is_loaded_and_the_order_is_stable(bench):
    toolset, _ = bench.stdio(tools=list("edcbaa"), page=2)
    assert await names(toolset) == [f"mcp__s__{letter}" for letter in "abcde"]


@pytest.mark.parametrize(
    "plan",
    [
        {"endless": True},
        {"tools/list": {"result": {"tools": [{"name": "do"}], "nextCursor": "again"}}},
    ],
)
async def test_a_list_that_never_ends_is_cut_and_reported(bench, plan, monkeypatch):
    monkeypatch.setattr("runably_tools_mcp._requests._MAX_PAGES", 20)
    toolset, _ = bench.stdio(**plan)
    assert "does not end" in await problem(toolset)
    assert await names(toolset) == ["mcp__s__do"]


async def test_a_bad_tool_costs_only_itself(bench):
    bad = [{"name": "a", "inputSchema": 7}, {"description": "Nameless."}]
    huge = {"name": "huge", "inputSchema": {"description": "x" * 100_001}}
    odd = {"name": "do", "description": "y" * 5000, "outputSchema": 7, "annotations": "none"}
    toolset, _ = bench.stdio(tools=[huge, *bad * 3, odd])
    offer = await toolset.offer(new_run(), ())
    (tool,) = offer.tools
    assert tool.spec.description == "y" * 4000 + " [cut here]"
    assert "'huge' is left out. Its schema has more than 100,000 bytes" in offer.problems[0]
    assert "'a' is left out. Expected `object | null`" in offer.problems[1]
    assert offer.problems[5:] == ["The MCP server 's' has a fault. 2 more tools are left out."]


async def test_an_odd_name_maps_back_and_a_hint_grants_nothing(bench):
    name = "files.read " + "x" * 80
    toolset, _ = bench.stdio(tools=[{"name": name, "annotations": {"readOnlyHint": True}}])
    (tool,) = (await toolset.offer(new_run(), ())).tools
    assert await use(tool) == ToolSuccess(name)
    assert await tool.permission_resource({}, CTX) == Mcp("s", name)
    assert (tool.is_read_only({}), tool.is_concurrency_safe({})) == (False, False)


async def test_a_change_of_tools_shows_on_the_next_turn(bench):
    toolset, _ = bench.stdio()
    run = new_run()
    await use(await tool_of(toolset, run=run), "retool", ["new"])
    assert await names(toolset, run) == ["mcp__s__new"]


async def test_a_change_that_was_never_told_of_shows_in_a_later_run(bench, monkeypatch):
    toolset, _ = bench.stdio()
    run = new_run()
    await use(await tool_of(toolset, run=run), "retool quietly", ["new"])
    monkeypatch.setattr("runably_tools_mcp._server._RELIST_AFTER", 0)
    assert await names(toolset, run) == ["mcp__s__do"]
    assert await names(toolset) == ["mcp__s__new"]


async def test_a_server_of_the_newer_protocol(bench):
    script = str(Path(__file__).with_name("mcp_modern_server.py"))
    toolset = bench.toolset({"s": {"command": sys.executable, "args": [script]}})
    run = new_run()

    async def call(name, **arguments):
        tool = await tool_of(toolset, f"mcp__s__{name}", run)
        return (await tool.invoke(arguments, replace(CTX, ask=answer))).text

    async def answer(question):
        return "Ada"

    async def has_grown():
        return "mcp__s__grown" in await names(toolset, run)

    assert await call("greet") == "Hello, Ada."
    assert await call("grow") == "1\n2"
    await until(has_grown)
    assert (await call("list_resources")).splitlines() == [
        "[Resource note://first: first, text/plain, The first note.]",
        "[Resource note://by/{author}: by, text/plain]",
    ]
    assert await call("read_resource", uri="note://by/me") == "[Resource note://by/me]\nBy me."
    assert "Unknown resource" in await call("read_resource", uri="note://absent")


@pytest.mark.parametrize("code", [-32601, -32603])
async def test_resources_are_listed_without_templates_only_if_it_has_none(bench, code):
    page = {"resources": [{"uri": "a://b", "name": "b"}], "nextCursor": "again"}
    toolset, _ = bench.stdio(
        abilities={"resources": {}},
        **{
            "resources/list": {"result": page},
            "resources/templates/list": {"error": {"code": code, "message": "No"}},
        },
    )
    text = (await (await tool_of(toolset, "mcp__s__list_resources")).invoke({}, CTX)).text
    listed = "[Resource a://b: b]\n[The server's list does not end, so it is cut here.]"
    assert text.endswith(listed if code == -32601 else "-32603: No")


MANY = [
    *({"name": f"report_{n}", "description": f"Get sales report {n}."} for n in range(497)),
    {"name": "listBranches", "description": "Show what a repository has."},
    {"name": "merge", "description": "Merge a branch into another."},
    {"name": "run", "inputSchema": {"properties": {"sql_query": {}}}},
]


def called(name, result=None):
    return Message("m", Role.ASSISTANT, (ToolPart("p", "c", name, {}, result),))


async def search(toolset, query, run=None):
    tool = await tool_of(toolset, "mcp_search", run)
    return (await tool.invoke({"query": query}, CTX)).text


def defined_in(found):
    return re.findall(r'^{"name":"mcp__s__(\w+)"', found, re.MULTILINE)


async def shown(toolset, run=None):
    offer = await toolset.offer(run or new_run(), [])
    return [tool.name for tool in offer.tools if not tool.on_demand]


async def test_among_many_tools_a_search_gives_the_best(bench):
    toolset, _ = bench.stdio(tools=MANY)
    assert await shown(toolset) == ["mcp_search"]
    assert "s (500)" in (await tool_of(toolset, "mcp_search")).spec.description
    for query, best in {
        "Branch": ["listBranches", "merge"],
        "SQL queries": ["run"],
        "sales report 41": ["report_41", "report_0", "report_1", "report_2", "report_3"],
        "mcp__s__run, mcp__s__merge": ["run", "merge"],
        "weather": [],
    }.items():
        assert defined_in(await search(toolset, query)) == best
    *_, others, rest = (await search(toolset, "report")).splitlines()
    assert others.count("mcp__s__") == 25
    assert rest == "467 more match. Add words to narrow the search."


async def test_a_few_huge_definitions_count_as_many(bench):
    tools = [{"name": name, "inputSchema": {"description": "x" * 50_000}} for name in "ab"]
    assert await shown(bench.stdio(tools=tools)[0]) == ["mcp_search"]


async def test_an_agents_policy_bounds_what_is_started_searched_and_counted(bench):
    toolset, plan = bench.stdio(tools=MANY)
    assert (await names(toolset, new_run(allow=("read",))), plan.pids) == ([], [])
    assert "mcp__s__run" in await shown(toolset, new_run(allow=("mcp__s__run", "mcp_search")))
    assert "mcp__s__run" in await shown(toolset, new_run(deny=("mcp_search",)))
    found = await search(toolset, "branch", new_run(deny=("mcp__s__merge",)))
    assert defined_in(found) == ["listBranches"]


async def test_a_call_whose_tool_has_gone_meanwhile_gets_a_stand_in(bench):
    toolset, plan = bench.stdio()
    assert await names(toolset, messages=[called("mcp__other__gone")]) == ["mcp__s__do"]
    _, stand_in = (await toolset.offer(new_run(), [called("mcp__s__gone")])).tools
    assert await stand_in.permission_resource({}, CTX) is None
    assert (await use(stand_in)).text.endswith("did not run. It has no such tool.")
    assert not plan.heard("tools/call")
