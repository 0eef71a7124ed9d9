"""A tool that can find out how a call ended leaves no outcome unknown, whatever comes next."""

import asyncio
from contextlib import asynccontextmanager

import pytest
from harness import Probe, allow_all, calls, forever, local_only, until

from runably_sdk import (
    AbortReason,
    CallSettled,
    ConfigurationError,
    ErrorKind,
    ExitReason,
    InvalidInputError,
    MemoryStorage,
    MockLlmClient,
    NoHooks,
    RunablySDK,
    StorageError,
    ToolContext,
    ToolSuccess,
    tool,
)

PAY = ("pay", {"cents": 5})


@pytest.fixture(params=["local", "staged"])
def driver(request):
    return request.param


class Bank:
    def __init__(self, *, reaches=True, **options):
        self.paid, self.tries, self.looks = [], 0, 0
        self.reaches = reaches
        self.trouble = None
        self.tool = tool(self.pay, reconcile=self.find, **options)

    async def pay(self, cents: int, ctx: ToolContext, currency: str = "EUR") -> str:
        """The first try hangs, before or after it has reached the bank."""
        self.tries += 1
        if self.reaches or self.tries > 1:
            self.paid.append((ctx.idempotency_key, cents, currency))
        return await forever() if self.tries == 1 else "Paid."

    async def find(self, currency, cents, ctx):
        self.looks += 1
        if self.trouble:
            return await self.trouble()
        return "Found." if (ctx.idempotency_key, cents, currency) in self.paid else None


@pytest.fixture
def cut_short(rig):
    """Shuts a process down in the middle of a payment, and gives the next one."""

    async def cut(bank, *, later=(), tools=None, **ports):
        ports["storage"] = MemoryStorage()
        first = rig(calls(PAY, *(each.name for each in later)), tools=[bank.tool, *later], **ports)
        first.workers = None

        async def begin():
            if (run := await first.send()).waits:
                await first.resume(allow_all(run))

        running = asyncio.create_task(begin())
        await until(lambda: bank.tries)
        await first.sdk.close()
        await running
        tools = [bank.tool, *later] if tools is None else tools
        return rig(model=MockLlmClient(default="Done."), tools=tools, **ports).take_over(first)

    return cut


@pytest.mark.parametrize("approval", [False, True])
@pytest.mark.parametrize(("reaches", "text"), [(True, "Found."), (False, "Paid.")])
async def test_a_resume_takes_the_result_or_runs_the_call(cut_short, reaches, text, approval):
    bank, after = Bank(reaches=reaches, approval=approval), Probe("after")
    r = await cut_short(bank, later=[after])
    assert (await r.resume()).text == "Done."
    assert (await r.results())[0] == ToolSuccess(text)
    assert (len(bank.paid), bank.looks, len(after.invocations)) == (1, 1, 1)


@local_only
async def test_a_result_that_was_found_is_stored_before_the_model_is_sent_it(driver):
    class Noting(MemoryStorage):
        async def append(self, lease, entries, **changes):
            await super().append(lease, entries, **changes)
            kinds.update(map(type, entries))

    def runtime(turn):
        builder = RunablySDK.builder().with_model(MockLlmClient(default=turn))
        return builder.with_toolsets([bank.tool]).with_storage(store, write_delay=3600).build()

    bank, store, kinds = Bank(), Noting(), set()
    async with runtime(calls(PAY)) as sdk:
        running = asyncio.create_task(sdk.agent().prompt("Pay."))
        await until(lambda: bank.tries)
    async with runtime(lambda request: f"Stored: {CallSettled in kinds}") as sdk:
        assert (await sdk.resume((await running).conversation)).text == "Stored: True"


@local_only
async def test_resume_due_reconciles_with_the_arguments_that_ran_and_hooks_see_it(cut_short):
    class Hooks(NoHooks):
        async def pre_tool(self, state):
            state.arguments["cents"] = next(amounts)

        async def post_tool(self, state):
            state.outcome = ToolSuccess(state.outcome.text.upper())

    bank, amounts = Bank(), iter([7, 8])
    r = await cut_short(bank, hooks=Hooks())
    assert [run.text for run in await r.sdk.resume_due()] == ["Done."]
    assert await r.results() == [ToolSuccess("FOUND.")]


@pytest.mark.parametrize("reaches", [True, False])
@pytest.mark.parametrize("how", ["prompt", "interrupt"])
async def test_a_prompt_or_an_interrupt_finds_out_and_runs_nothing(cut_short, how, reaches):
    @asynccontextmanager
    async def shop(session):
        yield bank

    async def find(ctx: ToolContext[Bank]):
        return await ctx.context.find("EUR", 5, ctx)

    bank, after = Bank(reaches=reaches), Probe("after")
    if how == "interrupt":
        bank.tool = tool(bank.tool, reconcile=find)
    r = await cut_short(bank, later=[after], context=shop)
    if how == "prompt":
        assert (await r.send("Any news?")).text == "Done."
        assert r.model.received[0].messages[-1].text == "Any news?"
    else:
        assert await r.sdk.interrupt(r.conversation)
    paid, later = await r.results()
    assert paid == (ToolSuccess("Found.") if reaches else later)
    assert (later.reason, bank.tries, after.invocations) == (AbortReason.NEVER_STARTED, 1, [])


async def fails():
    raise ConnectionError


async def says_no():
    return False


@pytest.mark.parametrize("trouble", [fails, says_no])
async def test_a_reconcile_that_fails_leaves_it_unknown(cut_short, trouble):
    bank = Bank(reaches=False)
    bank.trouble = trouble
    r = await cut_short(bank)
    assert (await r.resume()).text == "Done."
    assert ([each.reason for each in await r.results()], bank.paid) == (["outcome_unknown"], [])


@local_only
@pytest.mark.parametrize("then", ["another process", "interrupt"])
async def test_a_process_that_lacks_the_tool_leaves_the_call_for_one_that_has_it(cut_short, then):
    bank = Bank()
    r = await cut_short(bank, tools=[])
    for go_on in (r.resume, r.send):
        with pytest.raises(ConfigurationError, match="lacks that tool"):
            await go_on()
    assert await r.sdk.resume_due() == []
    if then == "interrupt":
        await r.sdk.interrupt(r.conversation)
        assert [each.reason for each in await r.results()] == ["outcome_unknown"]
    else:
        await r.resume(tools=[bank.tool])
        assert await r.results() == [ToolSuccess("Found.")]


@local_only
@pytest.mark.parametrize("lacks", ["context", "model"])
async def test_an_interrupt_ends_the_run_even_where_it_cannot_reconcile(cut_short, lacks):
    @asynccontextmanager
    async def shop(session):
        if bank.tries and lacks == "model":
            raise ConnectionError
        yield None if bank.tries else bank

    def find(ctx: ToolContext[Bank]):
        return None

    bank = Bank()
    bank.tool = tool(bank.tool, reconcile=find)
    r = await cut_short(bank, context=shop)
    assert await r.sdk.interrupt(r.conversation)
    assert [each.reason for each in await r.results()] == ["outcome_unknown"]


@local_only
async def test_prompts_wait_through_any_shutdown_of_the_reconcile_itself(cut_short):
    bank = Bank()
    bank.trouble = forever
    r = await cut_short(bank)
    for count, prompt in enumerate(["One?", "Two?"], 1):
        running = r.start(prompt)
        await until(lambda count=count: bank.looks == count)
        await r.sdk.close()
        await running
    bank.trouble = None
    assert (await r.resume()).text == "Done."
    assert [message.text for message in (await r.state()).messages[2:]] == ["One?", "Two?", "Done."]
    assert await r.results() == [ToolSuccess("Found.")]


@local_only
@pytest.mark.parametrize(("shutdowns", "found"), [(5, True), (14, False)])
async def test_a_run_that_is_given_up_still_reconciles_up_to_a_limit(cut_short, shutdowns, found):
    bank = Bank()
    bank.trouble = forever
    r = await cut_short(bank)
    for count in range(1, shutdowns + 1):
        running = asyncio.create_task(r.resume())
        await until(lambda count=count: bank.looks == count)
        await r.sdk.close()
        await running
    bank.trouble = None
    assert (await r.resume()).error.kind is ErrorKind.CRASH_LOOP
    assert (await r.results() == [ToolSuccess("Found.")]) is found


@pytest.mark.parametrize("case", ["happened", "not yet", "hangs"])
async def test_a_call_that_is_stopped_gets_its_result_if_it_has_one_in_time(rig, case):
    bank = Bank(reaches=case != "not yet")
    bank.trouble = forever if case == "hangs" else None
    r = rig(calls(PAY), tools=[bank.tool], config={"stop_grace": 3})
    running = r.start()
    await until(lambda: bank.tries)
    await r.sdk.interrupt(r.conversation)
    if case == "hangs":
        await until(lambda: bank.looks)
        r.clock.advance(3)
    assert (await running).exit is ExitReason.INTERRUPTED
    [result] = await r.results()
    assert result.text == "Found." if case == "happened" else result.reason == "interrupted"


async def test_a_result_that_a_hook_does_not_clear_is_withheld(cut_short):
    class Broken(NoHooks):
        async def post_tool(self, state):
            raise ValueError

    r = await cut_short(Bank(), hooks=Broken())
    assert (await r.resume()).error.kind is ErrorKind.HOOK
    assert "withheld" in (await r.results())[0].text


@local_only
async def test_a_wrong_declaration_is_refused(driver):
    with pytest.raises(InvalidInputError, match="leave `reconcile` out"):
        Bank(read_only=True)
    with pytest.raises(InvalidInputError, match="takes a function"):
        tool(fails, reconcile="find")
    with pytest.raises(NotImplementedError, match="has no `reconcile`"):
        await Probe("pay").reconcile({}, None)


@local_only
async def test_a_storage_fault_does_not_cost_the_chance_to_reconcile(cut_short):
    @asynccontextmanager
    async def shop(session):
        if faults:
            raise faults.pop()
        yield bank

    bank, faults = Bank(), []
    r = await cut_short(bank, context=shop)
    faults.append(StorageError("The disk is full."))
    with pytest.raises(StorageError):
        await r.sdk.interrupt(r.conversation)
    assert await r.sdk.interrupt(r.conversation)
    assert await r.results() == [ToolSuccess("Found.")]
