"""Tools that run elsewhere, and approvals that depend on the call or expire."""

from dataclasses import dataclass
from datetime import timedelta
from functools import partial
from typing import Annotated

import pytest
from harness import Probe, allow_all, calls
from pydantic import AfterValidator, BaseModel, Field

from runably_sdk import (
    AbortReason,
    Answer,
    ExternalTool,
    InvalidInputError,
    MemoryStorage,
    NoHooks,
    ToolContext,
    ToolError,
    ToolFailure,
    ToolSuccess,
    ToolWait,
    Until,
    WaitNotOpenError,
    tool,
)


@pytest.fixture(params=["local", "staged"])
def driver(request):
    return request.param


def known(name):
    if name == "Atlantis":
        raise ValueError("no such city")
    return name


City = Annotated[str, AfterValidator(known)]


class Place(BaseModel):
    city: City
    floor: int = 0


@tool(external=True, expires=60)
def location(near: City = "Oslo") -> Place:
    """Where the user is."""
    raise AssertionError


async def test_an_outside_result_is_checked_and_taken_once_by_any_process(rig):
    store = MemoryStorage()
    first = rig(calls("location"), tools=[location], storage=store)
    [wait] = (await first.send()).waits
    assert (wait.kind, wait.request.returns["required"]) == ("result", ["city"])
    r = rig("In Rome.", tools=[location], storage=store).take_over(first)
    for wrong, why in [
        (Answer.returned(wait.id, {"city": 7}), "city: 7 is not"),
        (Answer.returned(wait.id, {"city": "Atlantis"}), "no such city"),
        (Answer.returned(wait.id, object()), "only JSON"),
        (Answer.reply(wait.id, "Rome"), "takes `returned`"),
        (Answer.allow(wait.id), "takes `returned`"),
    ]:
        with pytest.raises(InvalidInputError, match=why):
            await r.resume([wrong])
    answer = Answer.returned(wait.id, Place(city="Rome"), by="browser")
    assert (await r.resume([answer])).text == "In Rome."
    with pytest.raises(WaitNotOpenError):
        await r.resume([answer])
    [call] = (await r.state()).messages[1].calls
    assert call.result == ToolSuccess('{"city":"Rome","floor":0}')
    assert (call.started, call.answered[0].answer.by) == (False, "browser")


async def test_outside_calls_come_together_and_hold_back_a_later_effect(rig):
    class Mask(NoHooks):
        async def post_tool(self, state):
            if state.outcome.text == "secret":
                state.outcome = ToolSuccess("[masked]")

    schema = {"properties": {"x": {"type": "integer"}}}
    after, click = Probe("after"), ExternalTool("click", "Click.", schema)
    turn = calls(("click", {"x": "a"}), ("location", {"near": "Atlantis"}), *["click"] * 3, "after")
    r = rig(turn, "Done.", tools=[click, location, after], hooks=Mask())
    one, two, three = (await r.send()).waits
    with pytest.raises(InvalidInputError, match="another wait"):
        await r.resume([Answer.returned(one.id, ToolWait(Until(1)))])
    run = await r.resume([Answer.failed(two.id, "No button."), Answer.deny(three.id)])
    assert (run.waits, after.invocations) == ((one,), [])
    assert (await r.resume([Answer.returned(one.id, "secret")])).text == "Done."
    bad, invalid, masked, failed, denied, _ = await r.results()
    assert "do not fit" in bad.text
    assert "no such city" in invalid.text
    assert (masked, failed) == (ToolSuccess("[masked]"), ToolFailure("No button."))
    assert "may have had effects" in denied.text


async def test_a_host_without_the_tool_still_checks_the_result(rig):
    store, count = (
        MemoryStorage(),
        ExternalTool("count", returns={"type": "integer"}, approval=True),
    )
    first = rig(calls("count"), tools=[count], storage=store)
    [approval] = (await first.send()).waits
    with pytest.raises(InvalidInputError, match="this is 'permission'"):
        await first.resume([Answer.returned(approval.id, 3)])
    [wait] = (await first.resume([Answer.allow(approval.id)])).waits
    r = rig("Three.", storage=store).take_over(first)
    with pytest.raises(InvalidInputError, match="not what count returns"):
        await r.resume([Answer.returned(wait.id, "three")])
    assert (await r.resume([Answer.returned(wait.id, 3)])).text == "Three."


async def test_the_model_hears_that_time_ran_out_and_a_late_answer_is_refused(rig):
    flaky = Probe("flaky", lambda *_: ToolFailure("Down.", recoverable=True))
    flaky.expires = 60

    @tool(approval=True, expires=timedelta(minutes=1))
    def refund() -> None:
        raise AssertionError

    turns = calls("refund"), calls("location"), calls("flaky"), "Sorry."
    r = rig(*turns, tools=[refund, location, flaky])
    run = await r.send()
    for _ in range(3):
        [wait] = run.waits
        assert wait.until == r.clock.now() + 60
        r.clock.advance(61)
        with pytest.raises(WaitNotOpenError):
            await r.resume([Answer.deny(wait.id)])
        run = await r.resume()
    denied, late, failed = results = await r.results()
    assert (denied.reason, late.reason) == (AbortReason.DENIED, AbortReason.TIMED_OUT)
    assert failed.text.startswith("Down.")
    assert all("in time" in each.text and "user" not in each.text for each in results)


@dataclass
class Shop:
    limit: int


async def over_the_limit(cents, fee, ctx):
    if cents < 0:
        raise ToolError("No negative refunds.")
    return cents + fee > ctx.context.limit


@pytest.mark.parametrize(
    "predicate", [over_the_limit, lambda **given: over_the_limit(given["cents"], 5, given["ctx"])]
)
async def test_a_predicate_says_which_calls_need_approval(rig, predicate):
    paid = []

    @tool(approval=predicate)
    def refund(cents: int, city: City = "Oslo", fee: int = Field(5)) -> None:
        paid.append(cents)

    wanted = [{"cents": "95"}, {"cents": -1}, {"cents": 500, "city": "Atlantis"}, {"cents": 96}]
    r = rig(calls(*[("refund", each) for each in wanted]), "Done.", tools=[refund])
    [wait] = (await r.send(context=Shop(100))).waits
    assert (paid, wait.arguments["cents"]) == ([95], 96)
    with pytest.raises(InvalidInputError, match="no such city"):
        await r.resume([Answer.allow(wait.id, arguments={"cents": 1, "city": "Atlantis"})])
    await r.resume([Answer.allow(wait.id, by="kim")], context=Shop(1000))
    assert paid == [95, 96]
    assert (await r.results())[1] == ToolFailure("No negative refunds.")


async def test_nobody_is_asked_about_a_call_that_is_invalid_or_whose_predicate_fails(rig):
    class Desk:
        limit = 10

        @tool(approval=lambda self, cents, shop: cents / len(shop) > self.limit)
        def refund(self, shop: str, ctx: ToolContext, cents: int = 50) -> None: ...

    @tool(approval=True)
    def ship(city: City) -> None: ...

    turn = calls(("ship", {"city": "Atlantis"}), ("broken"), "refund")
    tools = [ship, partial(Desk().refund, shop="a"), tool(lambda: 1, name="broken", approval=_fail)]
    r = rig(turn, "Done.", tools=tools)
    run = await r.send()
    assert [wait.tool for wait in run.waits] == ["refund"]
    await r.resume(allow_all(run))
    invalid, broken, done = await r.results()
    assert "no such city" in invalid.text
    assert "ZeroDivisionError" in broken.text
    assert isinstance(done, ToolSuccess)


def _fail():
    return 1 / 0


@pytest.mark.parametrize("driver", ["local"])
@pytest.mark.parametrize(
    ("declare", "why"),
    [
        (lambda: tool(_fail, approval=lambda amount: True), "takes 'amount'. It may take.*ctx"),
        (lambda: tool(_fail, expires="1h"), "takes seconds"),
        (lambda: tool(_fail, needs_approval=True), "no option 'needs_approval'.*approval"),
        (lambda: ExternalTool("a b"), "needs a name"),
        (lambda: ExternalTool("a", "", {"type": "array"}), "of an object"),
        (lambda: ExternalTool("a", returns={"type": "text"}), "cannot be a tool"),
    ],
)
def test_a_wrong_declaration_is_refused_at_once(driver, declare, why):
    with pytest.raises(InvalidInputError, match=why):
        declare()
