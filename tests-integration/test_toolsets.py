"""Tools that are started on need, and may change."""

import pytest
from harness import Probe, allow_all, calls, forever, until

from runably_sdk import (
    Agent,
    ConfigurationError,
    Custom,
    MockLlmClient,
    Offer,
    ToolContext,
    Toolset,
    ToolsMissing,
    ToolSuccess,
    WritePath,
    tool,
)


class Changing(Toolset):
    closed = 0

    def __init__(self, offer):
        self.make_offer = offer

    async def offer(self, run, messages):
        return self.make_offer(messages)

    async def aclose(self):
        self.closed += 1


async def test_tools_can_change_between_turns_and_are_there_after_a_pause(rig):
    first, second = Probe("first"), Probe("second", resource=Custom("second"))
    toolset = Changing(lambda messages: Offer([first, second][: len(messages)], ["One is down."]))
    r = rig(calls("first"), calls("second"), "Done.", toolsets=toolset)
    async with r.sdk:
        await r.resume(allow_all(await r.send()))
    assert [len(request.tools) for request in r.model.received] == [1, 2, 2]
    assert (len(second.invocations), toolset.closed) == (1, 1)
    assert [event.reason for event in r.seen(ToolsMissing)] == ["One is down."] * 2


async def test_a_toolset_that_fails_or_clashes_costs_only_its_own_tools(rig):
    own, rival = Probe("do"), Probe("do")
    toolsets = [Changing(lambda _: 1 / 0), Changing(lambda _: Offer([rival]))]
    r = rig(calls("do"), "Done.", tools=[own], toolsets=toolsets)
    assert (await r.send()).text == "Done."
    assert (len(own.invocations), rival.invocations) == (1, [])
    clash, crash = (event.reason for event in r.seen(ToolsMissing))
    assert ("name is taken" in clash, "ZeroDivisionError" in crash) == (True, True)


async def test_an_agent_closes_the_toolsets_that_it_was_given():
    toolset = Changing(lambda _: Offer())
    async with Agent(MockLlmClient(default="Hi."), tools=[toolset, toolset]) as agent:
        await agent.prompt("Hello.")
    assert toolset.closed == 1


def watching_writes(after_write):
    toolset = Changing(lambda _: Offer())
    toolset.after_write = after_write
    return toolset


async def test_a_toolset_can_add_a_note_to_a_write(rig):
    async def note(path, ctx):
        return f"{path.name} has a new error."

    toolsets = [
        watching_writes(lambda *_: 1 / 0),
        Changing(lambda _: Offer()),
        watching_writes(note),
    ]
    save = Probe("save", resource=WritePath("/a.py"))
    r = rig(calls("save"), "Done.", tools=[save], toolsets=toolsets, session={"mode": "bypass"})
    await r.send()
    assert await r.results() == [ToolSuccess("save done\n\na.py has a new error.")]


async def test_an_interrupt_during_a_note_leaves_the_write_on_record(rig):
    save = Probe("save", resource=WritePath("/a.py"))
    r = rig(calls("save"), tools=[save, watching_writes(forever)], session={"mode": "bypass"})
    running = r.start()
    await until(lambda: save.invocations)
    await r.sdk.interrupt(r.conversation)
    await running
    assert await r.results() == [ToolSuccess("save done")]


async def test_a_result_that_was_set_aside_can_be_read_however_the_tools_change(rig):
    long = Probe("long", lambda *_: ToolSuccess("A line.\n" * 20_000))
    toolset = Changing(lambda messages: Offer([long, Probe("new")][: len(messages)]))
    r = rig(calls("long"), "Done.", toolsets=toolset)
    await r.send()
    assert [spec.name for spec in r.model.received[-1].tools] == ["long", "new", "read_result"]


async def test_no_answer_is_spent_on_an_offered_tool_that_lacks_its_context(rig):
    @tool(approval=True)
    def pay(ctx: ToolContext[dict]) -> str:
        return ctx.context["account"]

    r = rig(calls("pay"), "Done.", toolsets=Changing(lambda _: Offer([pay])))
    answers = allow_all(await r.send(context={"account": "A"}))
    with pytest.raises(ConfigurationError, match="No answer was taken"):
        await r.resume(answers)
    await r.resume(answers, context={"account": "B"})
    assert await r.results() == [ToolSuccess("B")]
