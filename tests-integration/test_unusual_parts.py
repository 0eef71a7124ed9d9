"""A host's own store or tool, which keeps to its port in an unusual way."""

import asyncio

import pytest
from harness import Probe, calls, forever

from runably_sdk import (
    AllowAll,
    ErrorKind,
    ExitReason,
    FinishReason,
    LoopConfig,
    MemoryStorage,
    MockLlmClient,
    RunablySDK,
    ToolEnded,
    Turn,
    WebSearch,
)


class Cancelling(MemoryStorage):
    """Its `nth` append is cancelled."""

    def __init__(self, nth):
        super().__init__()
        self.nth, self.appends = nth, 0

    async def append(self, *arguments, **options):
        self.appends += 1
        if self.appends == self.nth:
            raise asyncio.CancelledError
        await super().append(*arguments, **options)


@pytest.mark.parametrize("nth", [1, 2])
async def test_a_write_that_is_cancelled_allows_no_effect_and_no_later_write(rig, nth):
    store, tool = Cancelling(nth), Probe("do")
    run = await rig(calls("do"), "Done.", tools=[tool], storage=store).send()
    assert (tool.invocations, store.appends) == ([], nth)
    assert run.error.kind is ErrorKind.STORAGE


@pytest.mark.parametrize("nth", [1, 2, 3, 4])
async def test_the_same_holds_for_a_write_that_the_run_makes_itself(nth):
    store, model = Cancelling(nth), MockLlmClient.from_turns(calls("do"), "Done.")
    async with RunablySDK.builder().with_storage(store, write_delay=3600).build() as sdk:
        run = await sdk.agent(model, tools=[Probe("do")]).prompt("Go.")
    assert (run.error.kind, store.appends) == (ErrorKind.STORAGE, nth)


async def test_a_loop_that_shuts_down_during_a_write_ends_the_run_there():
    class ShuttingDown(MemoryStorage):
        async def append(self, *arguments, **options):
            asyncio.current_task().cancel()
            await asyncio.sleep(0)

    model = MockLlmClient(default="Done.")
    async with RunablySDK.builder().with_storage(ShuttingDown(), write_delay=3600).build() as sdk:
        run = await sdk.agent(model).prompt("Go.")
    assert (run.error.kind, model.call_count) == (ErrorKind.STORAGE, 0)


async def test_a_tool_may_take_its_presentation_from_another(rig):
    tool = Probe("do")
    tool.label, tool.preview = lambda _: "a label", lambda *_: asyncio.sleep(0)
    r = rig(calls("do"), "Done.", tools=[tool])
    await r.send()
    assert r.seen(ToolEnded)[0].label == "a label"


async def test_calls_run_though_the_reply_ends_as_an_answer_would(rig):
    do = Probe("do")
    r = rig(calls("do").completed(FinishReason.STOP), "Done.", tools=[do])
    assert ((await r.send()).text, do.invocations, r.model.call_count) == ("Done.", [{}], 2)


async def test_a_stop_does_not_wait_for_a_policy_to_rule_on_a_providers_tool(rig):
    class Slow(AllowAll):
        async def check(self, request):
            asked.set()
            await forever()

    asked = asyncio.Event()
    r = rig("Unused.", tools=[WebSearch()], permissions=Slow())
    running = r.start()
    await asked.wait()
    await r.sdk.interrupt(r.conversation)
    assert ((await running).exit, r.model.call_count) == (ExitReason.INTERRUPTED, 0)


async def test_a_run_may_fall_back_to_a_client_though_that_cannot_be_stored(rig):
    r = rig(Turn().error(ErrorKind.SERVER))
    config = LoopConfig(max_retries=0, fallback_models=(MockLlmClient(default="Instead."),))
    assert (await r.send(config=config)).text == "Instead."
