"""An agent reads, word for word, what a compaction took out of its sight."""

import re
from random import Random

import pytest

from runably_sdk import (
    AgentDefinition,
    CodeMode,
    CompactionConfig,
    CompactionEnded,
    FinishReason,
    InvalidInputError,
    LoopConfig,
    MemoryStorage,
    MockLlmClient,
    ModelSettings,
    NoHooks,
    RunablySDK,
    SqliteStorage,
    ToolPolicy,
    Turn,
    tool,
)

LONG = "Nothing to note here. " * 150


class Rig:
    """Its model gives the turns that a test lines up, and otherwise a long answer."""

    def __init__(self, storage, *tools, hooks=None, **config):
        self.turns, self.compactions = [], 0
        self.model = MockLlmClient(default=self._reply)
        builder = RunablySDK.builder().with_model(self.model).with_storage(storage)
        builder.with_toolsets(tools).with_sink(self).with_hooks(hooks or NoHooks())
        self.sdk = builder.with_compaction(CompactionConfig(**config)).build()

    def _reply(self, request):
        if "Write one summary" in request.messages[-1].text:
            return Turn().text("They talked.")
        return self.turns.pop(0) if self.turns else Turn().text(LONG)

    def emit(self, event):
        self.compactions += isinstance(event, CompactionEnded) and not event.error

    async def __aenter__(self):
        await self.sdk.__aenter__()
        return self

    async def __aexit__(self, *error):
        await self.sdk.__aexit__(*error)

    async def say(self, text, *turns, to="chat", session="kim", **options):
        self.turns += turns
        owner = await self.sdk.create_session(id=session, exist_ok=True)
        run = await self.sdk.send(owner, text, conversation=to, **options)
        assert run.exit == "completed", run

    async def compact(self, **options):
        for _ in range(4):
            await self.say("More.", **options)
        assert (await self.sdk.compact("chat")).exit == "completed"

    async def recall(self, query, to="chat", **arguments):
        call = Turn().tool_call("recall", {"query": query, **arguments})
        await self.say("Look.", call, Turn().text("Seen."), to=to)
        return (await self.sdk.state(to, last=2)).messages[0].calls[0].result.text

    @property
    def offered(self):
        return [spec.name for spec in self.model.received[-1].tools]

    @property
    def told(self):
        return any("`recall`" in message.text for message in self.model.received[-1].messages)


@pytest.fixture(params=["memory", "sqlite"])
def storage(request, tmp_path):
    return MemoryStorage() if request.param == "memory" else SqliteStorage(tmp_path / "db")


@pytest.mark.slow
async def test_after_ten_compactions_every_planted_fact_is_recalled(tmp_path):
    random = Random(1)
    facts = [f"Locker n{n} opens with {random.getrandbits(40):X}-é." for n in range(100)]

    @tool(read_only=True)
    def look(number: int) -> str:
        return f"{LONG}{facts[number]} {LONG}"

    async with Rig(SqliteStorage(tmp_path / "db"), look, context_limit=6000) as rig:
        for n, fact in enumerate(facts):
            turns = [
                [],
                [Turn().text(fact + " " + LONG)],
                [Turn().tool_call("look", {"number": n})],
            ]
            await rig.say("Go on." if n % 3 else fact, *turns[n % 3])
        before = rig.compactions
        while rig.compactions < before + 10:
            await rig.say("Chatter. " * 40)
        assert "Locker" not in repr(rig.model.received[-1].messages)
        assert rig.told
        found = [fact in await rig.recall(f"LOCKER n{n}") for n, fact in enumerate(facts)]
    assert sum(found) == 100


async def test_it_comes_with_the_first_compaction_and_finds_what_that_run_said(storage):
    @tool(read_only=True)
    def page(number: int) -> str:
        return f"{LONG} marker{number} {LONG}"

    def reply(request):
        if "Write one summary" in request.messages[-1].text:
            return Turn().text("Pages were read.")
        last = [call for message in request.messages[-1:] for call in message.calls]
        if last and last[0].name == "recall":
            return Turn().text(last[0].result.text)
        if len(request.tools) == 2:
            return Turn().tool_call("recall", {"query": "marker1"})
        return Turn().tool_call("page", {"number": len(request.messages)})

    builder = RunablySDK.builder().with_storage(storage, write_delay=60).with_toolsets([page])
    builder.with_model(MockLlmClient(default=reply))
    async with builder.with_compaction(CompactionConfig(context_limit=8000)).build() as sdk:
        run = await sdk.send(await sdk.create_session(), "Read.")
        (await sdk.replay(run.conversation)).check()
    assert " marker1 " in run.text


@pytest.mark.parametrize(
    ("config", "options"),
    [
        ({"recall": "off"}, {}),
        ({}, {"agent": AgentDefinition("a", tools=ToolPolicy(deny=("recall",)))}),
        ({}, {"config": LoopConfig(settings=ModelSettings(tool_choice="none"))}),
    ],
)
async def test_a_summary_names_it_only_if_it_is_there(config, options):
    async with Rig(MemoryStorage(), context_limit=4000, **config) as rig:
        for _ in range(8):
            await rig.say("More.", **options)
        assert any("They talked." in each.text for each in rig.model.received[-1].messages)
        assert (rig.offered, rig.told) == ([], False)


async def test_other_conversations_need_the_hosts_word_and_other_sessions_never_show(storage):
    async with Rig(storage) as rig, Rig(storage, recall="session") as wide:
        await rig.say("The safe is green.", Turn().text("Noted."), to="earlier")
        await rig.say("The safe is red.", to="theirs", session="lee")
        assert rig.offered == []
        await rig.compact()
        assert (await rig.recall("safe")).startswith("Nothing has")
        found = await wide.recall("safe", to="new")
        assert found == "[user, in another conversation]\nThe safe is green."
        assert (
            await wide.recall("noted", to="new") == "[assistant, in another conversation]\nNoted."
        )
        fork = await wide.sdk.fork("new")
        await wide.sdk.delete_conversation("earlier")
        assert (await wide.recall("green", to=fork.id)).startswith("Nothing has")


async def test_what_was_masked_or_withdrawn_is_not_found(storage):
    class Mask(NoHooks):
        async def on_prompt(self, state):
            state.text = state.text.replace("4242", "****")

        on_reply = on_prompt

    async with Rig(storage, hooks=Mask(), recall="session") as rig:
        await rig.say("My card is 4242.", Turn().text("So the card is 4242."))
        assert (
            await rig.recall("card")
            == "[assistant]\nSo the card is ****.\n\n[user]\nMy card is ****."
        )
        assert (await rig.recall("4242")).startswith("Nothing has")
    async with Rig(storage, recall="session") as rig:
        broken = Turn().text("The train is at nine").completed(FinishReason.OTHER)
        rig.turns += [broken, Turn().text("The train is at ten.")]
        await rig.sdk.send("kim", "When?", conversation="chat")
        await rig.sdk.resume("chat")
        assert await rig.recall("train") == "[assistant]\nThe train is at ten."


async def test_a_scripts_result_is_found_and_what_only_the_script_saw_is_not(storage):
    def card() -> str:
        return "card 4242"

    async with Rig(storage, CodeMode([card]), recall="session") as rig:
        await rig.say("Go.", Turn().tool_call("run_code", {"code": "(await card())[:6]"}))
        assert await rig.recall("card") == "[tool result]\ncard 4"


async def test_each_limit_says_how_to_get_the_rest(storage):
    text = " ".join(f"w{n}" for n in range(4000))
    async with Rig(storage, recall="session") as rig:
        for n in range(20):
            await rig.say(f"Note {n}.", Turn().text("Fine."))
        found, skip = [], [0]
        while skip:
            page = await rig.recall("note", skip=int(skip[0]))
            found, skip = found + re.findall(r"Note (\d+)", page), re.findall(r"skip=(\d+)", page)
        assert found == [str(n) for n in reversed(range(20))]

        await rig.say(text)
        head, excerpt = (await rig.recall("w2500")).split("\n")
        start, end = map(int, re.search(r"(\d+) to (\d+)", head).groups())
        assert excerpt == text[start:end]
        assert " w2500 " in excerpt
        passage, whole, offset = re.search(r'passage="(\w+)"', head)[1], "", [0]
        while offset:
            page = await rig.recall("w2500", passage=passage, offset=int(offset[0]))
            whole, offset = whole + page.split("\n")[0], re.findall(r"offset=(\d+)", page)
        assert whole == text
        assert (await rig.recall("w1", passage="p_0")).startswith("No passage")
        assert await rig.recall('"*') == "The query has no word in it."


async def test_a_conversation_that_is_deleted_during_a_search_is_left_out():
    class Vanishing(MemoryStorage):
        async def search(self, *query, **scope):
            found = await super().search(*query, **scope)
            await self.delete_conversation("earlier")
            return found

    async with Rig(Vanishing(), recall="session") as rig:
        await rig.say("The safe is green.", to="earlier")
        assert (await rig.recall("safe")).startswith("Nothing has")


def test_an_unknown_scope_is_refused():
    with pytest.raises(InvalidInputError, match="recall must be"):
        CompactionConfig(recall=True)
