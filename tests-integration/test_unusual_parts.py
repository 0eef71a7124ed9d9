"""A host's own store or tool, which keeps to its port in an unusual way."""

import asyncio

import pytest
from harness import Probe, calls

from runably_sdk import ErrorKind, MemoryStorage, ToolEnded


@pytest.mark.parametrize("nth", [1, 2])
async def test_a_write_that_is_cancelled_allows_no_effect_and_no_later_write(rig, nth):
    class Cancelling(MemoryStorage):
        appends = 0

        async def append(self, *arguments, **options):
            self.appends += 1
            if self.appends == nth:
                raise asyncio.CancelledError
            await super().append(*arguments, **options)

    store, tool = Cancelling(), Probe("do")
    run = await rig(calls("do"), "Done.", tools=[tool], storage=store).send()
    assert (tool.invocations, store.appends) == ([], nth)
    assert run.error.kind is ErrorKind.STORAGE


async def test_a_tool_may_take_its_presentation_from_another(rig):
    tool = Probe("do")
    tool.label, tool.preview = lambda _: "a label", lambda *_: asyncio.sleep(0)
    r = rig(calls("do"), "Done.", tools=[tool])
    await r.send()
    assert r.seen(ToolEnded)[0].label == "a label"
