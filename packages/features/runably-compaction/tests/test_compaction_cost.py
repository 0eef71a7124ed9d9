"""A run that needs no compaction pays next to nothing for it."""

import gc
import weakref

from runably_compaction import CompactionConfig, CompactionPlugin, _sizes
from runably_sdk import MockLlmClient, RunablySDK, Turn

ROOMY = CompactionConfig(context_limit=10**6)


async def test_each_message_is_measured_once(monkeypatch):
    def look(n: int) -> int:
        return n

    measured, measure = [], _sizes.of_message
    monkeypatch.setattr(_sizes, "of_message", lambda m: measured.append(m.id) or measure(m))
    model = MockLlmClient.from_turns(
        *(Turn().tool_call("look", {"n": n}) for n in range(20)), "Done."
    )
    sdk = RunablySDK.builder().with_compaction(ROOMY).build()
    await sdk.agent(model, tools=[look]).prompt("Go.")
    assert measured == [message.id for message in model.received[-1].messages]


async def test_what_is_known_of_a_run_goes_with_it():
    class Spy(CompactionPlugin):
        async def prepare(self, turn):
            await super().prepare(turn)
            held.extend(map(weakref.ref, (turn.history, *self._gauges.values())))

    held = []
    sdk = RunablySDK.builder().with_plugin(Spy(None, None, ROOMY)).build()
    await sdk.agent(MockLlmClient(default="Hi.")).prompt("Go.")
    gc.collect()
    assert held
    assert not any(reference() for reference in held)
