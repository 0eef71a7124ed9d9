"""A tool whose result ends the run, and a tool that has agents of its own work for it."""

import asyncio
from itertools import count
from typing import Annotated

import pytest
from harness import Probe, allow_all, calls, forever, local_only, settle, until
from pydantic import AfterValidator, BaseModel

from runably_sdk import (
    AbortReason,
    AgentDefinition,
    Answer,
    ConfigurationError,
    Custom,
    ErrorKind,
    ExitReason,
    MemoryStorage,
    MockLlmClient,
    NoHooks,
    ToolContext,
    ToolError,
    ToolStarted,
    ToolSuccess,
    Turn,
    Usage,
    tool,
)

CLERK = AgentDefinition("clerk", "Look it up.")


@pytest.fixture(params=["local", "staged"])
def driver(request):
    return request.param


def not_rude(title):
    if title == "rude":
        raise ValueError("be polite")
    return title


class Ticket(BaseModel):
    title: Annotated[str, AfterValidator(not_rude)]


@tool(final=True)
def submit(ticket: Ticket) -> Ticket:
    if not ticket.title:
        raise ToolError("Give it a title.")
    return ticket


def submitting(title):
    return ("submit", {"ticket": {"title": title}})


async def test_a_final_tool_ends_the_run_once_it_succeeds_and_its_turn_is_over(rig):
    store, note = MemoryStorage(), Probe("note", resource=Custom("note"))
    turns = calls(submitting("")), calls(submitting("Jam"), "note", submitting("Later"))
    first = rig(*turns, tools=[submit, note], storage=store)
    paused = await first.send()
    r = rig("You are welcome.", tools=[submit, note], storage=store).take_over(first)
    run = await r.resume(allow_all(paused))
    assert (run.output, run.text) == (Ticket(title="Jam"), '{"title":"Jam"}')
    assert (run.final_tool, r.model.call_count, len(note.invocations)) == ("submit", 0, 1)
    assert await r.resume() == run
    without = rig(storage=store).take_over(first)
    assert (await without.resume()).output == {"title": "Jam"}
    assert (await r.send("Thanks.")).output == "You are welcome."


@local_only
async def test_a_check_gets_a_final_tools_value_and_can_send_it_back(rig):
    r = rig(calls(submitting("Jam")), calls(submitting("Paper jam")), tools=[submit])
    run = await r.send(check=lambda ticket, _: len(ticket.title) > 3)
    assert run.output == Ticket(title="Paper jam")


@pytest.mark.parametrize("value", ["12", 12, None, "", ["x" * 200_000]], ids=lambda v: repr(v)[:9])
async def test_the_output_is_the_very_value(rig, value):
    r = rig(calls("end"), tools=[tool(lambda: value, name="end", final=True)])
    assert (await r.send()).output == value


@pytest.mark.parametrize(("value", "masked"), [("4111", "0"), ({"card": 4111}, {"card": 0})])
async def test_the_output_follows_what_a_hook_masks(rig, value, masked):
    class Mask(NoHooks):
        async def post_tool(self, state):
            state.outcome = ToolSuccess(state.outcome.text.replace("4111", "0"))

    r = rig(calls("end"), tools=[tool(lambda: value, name="end", final=True)], hooks=Mask())
    assert (await r.send()).output == masked


async def test_any_tool_can_be_final_and_a_wrong_value_never_passes(rig):
    @tool(final=True, external=True)
    def pick() -> str: ...

    @tool(final=True)
    def broken() -> Ticket:
        return 7

    end = Probe("end")
    end.final = True
    r = rig(calls("pick"), calls("end"), calls("broken"), tools=[pick, end, broken])
    [wait] = (await r.send()).waits
    assert (await r.resume([Answer.returned(wait.id, "12")])).output == "12"
    assert (await r.send()).output == "end done"
    assert (await r.send()).error.kind is ErrorKind.INVALID_OUTPUT


def desk(*turns):
    """The root calls `triage` and then repeats its result. Its subagents take these turns."""
    left = iter(turns)

    def reply(request):
        if request.messages[0].text != "Go.":
            return next(left)
        made = request.messages[-1].calls
        return made[0].result.text if made else calls("triage").usage(Usage(output_tokens=1))

    return MockLlmClient(default=reply)


async def test_a_tools_subagents_are_typed_can_pause_and_are_never_asked_twice(rig):
    filed, look = [], Probe("look", resource=Custom("look"))

    @tool(restartable=True)
    async def triage(ctx: ToolContext) -> str:
        ticket, size = await asyncio.gather(
            ctx.invoke_agent("Title it.", agent=CLERK, output=Ticket),
            ctx.invoke_agent("Size it.", output=int),
            return_exceptions=True,
        )
        filed.append((ticket, size, ctx.answers))
        return "Filed."

    model = desk(calls("look"), "Not JSON.", '{"title": "Jam"}', '{"value": 3}')
    options = {"model": model, "tools": [triage, look], "storage": MemoryStorage()}
    first = rig(**options)
    paused = await first.send()
    assert ([wait.tool for wait in paused.waits], filed) == (["look"], [])
    run = await rig(**options).take_over(first).resume(allow_all(paused))
    assert (run.text, filed, model.call_count) == ("Filed.", [(Ticket(title="Jam"), 3, ())], 6)
    assert "title" in model.received[2].output_schema["properties"]
    assert not model.received[4].tools


async def test_a_tool_that_is_not_declared_safe_to_restart_never_repeats_its_effect(rig):
    async def triage(ctx: ToolContext) -> str:
        charged.append(5)
        return await ctx.invoke_agent("Write the receipt.")

    charged, model = [], desk()
    r = rig(model=model, tools=[triage])
    run = await r.send()
    assert (run.error.kind, model.call_count) == (ErrorKind.CONFIGURATION, 1)
    assert "`@tool(restartable=True)`" in run.error.message
    assert "may have had effects" in (await r.resume()).text
    assert charged == [5]


async def test_a_sync_tool_invokes_an_agent_which_counts_in_the_budget(rig):
    @tool(read_only=True)
    def triage(ctx: ToolContext) -> str:
        return ctx.invoke_agent_sync("Sum it up.", agent="clerk").upper()

    model = desk(Turn().text("A jam.").usage(Usage(input_tokens=500, output_tokens=500)))
    r = rig(model=model, tools=[triage], agents=CLERK, config={"token_budget": 1000})
    run = await r.send()
    assert (run.exit, await r.results()) == (ExitReason.BUDGET, [ToolSuccess("A JAM.")])
    assert run.usage.output_tokens >= 500


@pytest.mark.parametrize(
    ("ask", "reply", "told"),
    [
        ({"agent": "nobody"}, "", "no agent 'nobody'"),
        ({"prompt": " "}, "", "prompt is empty"),
        ({}, Turn().error(ErrorKind.QUOTA, "Spent."), "did not finish. Spent."),
        ({"output": Ticket}, '{"title": "rude"}', "be polite"),
    ],
)
async def test_the_model_is_told_why_an_agent_has_no_answer(rig, ask, reply, told):
    @tool(restartable=True)
    async def triage(ctx: ToolContext) -> str:
        return await ctx.invoke_agent(**{"prompt": "Title it."} | ask)

    assert told in (await rig(model=desk(reply), tools=[triage]).send()).text


async def test_a_tool_that_asks_something_else_the_second_time_gets_no_stale_answer(rig, caplog):
    @tool(restartable=True)
    async def triage(ctx: ToolContext) -> str:
        return await ctx.invoke_agent(f"It is {next(clock)} o'clock.")

    clock = count()
    assert "ConfigurationError" in (await rig(model=desk("So?"), tools=[triage]).send()).text
    assert "must then ask the same" in caplog.text
    with pytest.raises(ConfigurationError, match="Only a tool that a run"):
        await triage(ToolContext(context=None))


async def test_agents_that_tools_invoke_do_not_nest_for_ever(rig):
    @tool(restartable=True)
    async def triage(ctx: ToolContext) -> str:
        return await ctx.invoke_agent("Go.", agent=CLERK)

    assert "nest at most 3" in (await rig(model=desk(), tools=[triage]).send()).text


@local_only
@pytest.mark.parametrize("then", ["resume", "interrupt"])
async def test_a_shutdown_between_two_agents_repeats_no_work_and_no_effect(rig, then):
    @tool(restartable=True)
    async def triage(ctx: ToolContext) -> str:
        said = [await ctx.invoke_agent("One."), await ctx.invoke_agent("Two.", agent=CLERK)]
        filed.append(said)
        return "Filed."

    filed, slow = [], Probe("slow", forever, read_only=True)
    model = desk("First.", calls("slow"), "Second.")
    options = {"model": model, "tools": [triage, slow], "storage": MemoryStorage()}
    first = rig(**options)
    running = first.start()
    await until(lambda: slow.invocations)
    await first.sdk.close()
    await running
    slow.action, r = None, rig(**options).take_over(first)
    if then == "resume":
        assert ((await r.resume()).text, filed) == ("Filed.", [["First.", "Second."]])
    else:
        await r.sdk.interrupt(r.conversation)
        [result] = await r.results()
        assert (result.reason, filed) == (AbortReason.INTERRUPTED, [])


@pytest.mark.parametrize("trick", ["shields", "swallows"])
async def test_a_tool_that_resists_the_cancel_still_gets_its_agents_answer(rig, trick):
    async def ask(arguments, ctx):
        if trick == "shields":
            return ToolSuccess(await asyncio.shield(ctx.invoke_agent("Which?")))
        try:
            return ToolSuccess(await ctx.invoke_agent("Which?"))
        except asyncio.CancelledError:
            await asyncio.sleep(0)
            return ToolSuccess("A guess.")

    r = rig(calls("ask"), "That one.", "Done.", tools=[Probe("ask", ask, read_only=True)])
    assert (await r.send()).text == "Done."
    assert await r.results() == [ToolSuccess("That one.")]


async def test_a_stop_does_not_say_that_a_call_elsewhere_never_started(rig):
    @tool(external=True)
    def locate() -> str: ...

    r = rig(calls("locate").hang(), tools=[locate])
    running = r.start()
    await until(lambda: r.seen(ToolStarted))
    await settle()
    await r.sdk.interrupt(r.conversation)
    await running
    [result] = await r.results()
    assert result.reason is not AbortReason.NEVER_STARTED
