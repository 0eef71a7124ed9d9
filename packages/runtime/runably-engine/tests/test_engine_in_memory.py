"""With no store, the engine is a pure in-memory loop."""

import pytest

from runably_engine import EngineBuilder
from runably_loop import BoundModel, LoopPorts, RunSpec
from runably_models import (
    AgentDefinition,
    Answer,
    Conversation,
    ErrorKind,
    LeaseLostError,
    Message,
    Role,
    RunInfo,
    Session,
    StorageError,
    TextPart,
    new_message_id,
)
from runably_provider_mock import MockLlmClient, Turn
from runably_storage_memory import MemoryStorage
from runably_tool import AllowAll, Ask


class AskFirst(AllowAll):
    async def check(self, request):
        return Ask()


def spec(engine, model):
    info = RunInfo("run", Session("s"), "c", AgentDefinition("a"))
    return RunSpec(info=info, model=BoundModel(model), tools=engine.tools)


def act() -> str:
    return "acted"


def prompt(key=None):
    return Message(new_message_id(), Role.USER, (TextPart("Go."),), key=key)


async def test_a_run_pauses_and_resumes_with_nothing_stored():
    builder = EngineBuilder()
    builder.registry.add_tools([act])
    engine = builder.build(LoopPorts(permissions=AskFirst()))
    model = MockLlmClient.from_turns(Turn().tool_call("act"), "Done.")
    async with engine.hold("c") as hold:
        [wait] = (await hold.run(spec(engine, model), prompt("k"))).waits
        run = await hold.resume_from(spec(engine, model), [Answer.allow(wait.id)])
        again = await hold.run(spec(engine, model), prompt("k"))
    assert run.text == again.text == "Done."
    assert hold.transcript.messages[1].calls[0].result.text == "acted"
    async with engine.hold("c") as hold:
        assert hold.transcript.messages == []


async def test_with_a_store_a_hold_ends_at_its_first_exit():
    store = MemoryStorage()
    await store.create_session(Session("s"))
    await store.create_conversation(Conversation("c", "s"))
    engine, model = EngineBuilder().build(store=store), MockLlmClient(default="Hi.")
    async with engine.hold("c") as hold:
        await hold.run(spec(engine, model), prompt())
        with pytest.raises(LeaseLostError):
            await hold.run(spec(engine, model), prompt())
    assert model.call_count == 1


async def test_a_store_that_fails_behind_a_port_ends_the_run():
    class Failing(AllowAll):
        async def check(self, request):
            raise StorageError("Down.")

    builder = EngineBuilder()
    builder.registry.add_tools([act])
    engine = builder.build(LoopPorts(permissions=Failing()))
    async with engine.hold("c") as hold:
        run = await hold.run(spec(engine, MockLlmClient(default=Turn().tool_call("act"))), prompt())
    assert run.error.kind is ErrorKind.STORAGE
