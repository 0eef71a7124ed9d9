"""What a web application shows around a chat: a sidebar, pages of messages, an inbox and a bill."""

import asyncio
import json
from datetime import UTC, date, datetime

import pytest
from harness import Probe, allow_all, calls
from pydantic import BaseModel

from runably_sdk import (
    AgentDefinition,
    AgentTool,
    AlreadyExistsError,
    CallAnswered,
    Conversation,
    ConversationStatus,
    Custom,
    ExitReason,
    ImagePart,
    InvalidInputError,
    MemoryStorage,
    Message,
    MessageAdded,
    MockLlmClient,
    NoHooks,
    Origin,
    Role,
    SqliteStorage,
    TextPart,
    Turn,
    Usage,
    to_json_value,
)

HELPER = {"tools": [AgentTool()], "agents": [AgentDefinition("helper", "Help.")]}
TASK = calls(("agent", {"agent": "helper", "prompt": "Help."}))


@pytest.fixture(params=["local", "staged"])
def driver(request):
    return request.param


async def test_many_callers_get_or_create_one_session(rig, tmp_path):
    sdks = [rig(storage=SqliteStorage(tmp_path / "db")).sdk for _ in range(3)]
    made = await asyncio.gather(
        *(sdk.create_session(id="acme/kim", exist_ok=True, name=str(id(sdk))) for sdk in sdks)
    )
    assert made == list(await sdks[0].list_sessions()) * 3
    with pytest.raises(AlreadyExistsError):
        await sdks[0].create_session(id="acme/kim")
    with pytest.raises(InvalidInputError, match="`id`"):
        await sdks[0].create_session(exist_ok=True)


async def test_a_session_whose_id_starts_anothers_takes_nothing_of_it_along(rig):
    sdk = rig().sdk
    for name in ("acme", "acme/kim"):
        await sdk.create_session(id=name)
    await sdk.remember_rules("acme/kim", ["write(**)"])
    await sdk.delete_session("acme")
    assert await sdk.list_rules("acme/kim") == ["write(**)"]


async def test_the_sidebar_has_the_latest_first_and_no_subagents(rig):
    r = rig(TASK, "Helped.", "Done.", "Again.", **HELPER)
    await r.send("  Where is\r\nmy order? " + "x" * 99, system="A secret.")
    r.clock.advance(1)
    fork = await r.sdk.fork(r.conversation)
    await r.sdk.rename_conversation(fork.id, "A copy")
    await r.sdk.set_metadata(r.conversation, {"pinned": "yes"})
    copy, first = await r.sdk.list_conversations(r.session, order="recent")
    assert (copy.title, copy.origin) == ("A copy", Origin("fork", r.conversation))
    assert (first.title, first.origin) == ("Where is my order? " + "x" * 60 + "…", None)
    r.clock.advance(1)
    await r.send("And now?", system="Another secret.")
    [top] = await r.sdk.list_conversations(r.session, order="recent", limit=1)
    assert (top.title, top.metadata, top.status) == (first.title, {"pinned": "yes"}, "idle")
    assert (top.updated_at, "secret" in repr(top)) == (r.clock.now(), False)
    assert await r.sdk.list_conversations(r.session, order="recent", after=top.id) == [copy]
    assert await r.sdk.list_conversations(order="recent") == [top, copy]
    with pytest.raises(InvalidInputError, match="recent"):
        await r.sdk.list_conversations(order="latest")


async def test_a_title_is_what_the_guardrail_left_of_the_first_prompt_that_it_took(rig):
    class Guard(NoHooks):
        def on_prompt(self, state):
            state.refusal = "No." if "forbidden" in state.text else None
            state.text = state.text.replace("4111", "[card]")

    r = rig(Turn().error("auth", "No key."), hooks=Guard())
    await r.send("Something forbidden.")
    await r.send("Refund 4111.")
    [line] = await r.sdk.list_conversations(r.session, order="recent")
    assert (line.title, line.status) == ("Refund [card].", ConversationStatus.UNFINISHED)


async def test_a_conversation_from_before_excerpts_has_a_title_and_an_origin(rig):
    r = rig(storage=(store := MemoryStorage()))
    session = await r.sdk.create_session()
    await store.create_conversation(Conversation("old", session.id, workflow="wf"))
    prompt = Message("m", Role.USER, (TextPart("Hello."),))
    await store.append(await store.acquire_lease("old", 0), [MessageAdded(prompt)])
    [line] = await r.sdk.list_conversations(session, order="recent")
    assert (line.title, line.origin) == ("Hello.", Origin("workflow", "wf"))


@pytest.mark.parametrize("size", [1, 2, 5, 50])
async def test_pages_add_up_to_the_whole_conversation(rig, size):
    tools = [AgentTool(), Probe("look"), Probe("refund", resource=Custom("refund"))]
    looks = [calls(("look", {"at": n})) for n in range(6)]
    r = rig(TASK, "Helped.", "Done.", *looks, calls("refund"), **HELPER | {"tools": tools})
    await r.send()
    paused = await r.send("Refund me.")
    whole, pages = await r.state(), []
    while True:
        page = await r.sdk.state(r.conversation, last=size, before=pages[0].id if pages else None)
        assert (page.run, page.exit, page.waits) == (paused.id, paused.exit, paused.waits)
        if not page.messages:
            break
        assert len(page.messages) <= size
        pages[:0] = page.messages
    assert tuple(pages) == whole.messages
    assert (await r.sdk.state(r.conversation, before=pages[3].id)).messages == whole.messages[:3]
    assert (await r.sdk.state(r.conversation, last=0)).messages == ()


async def test_a_prompt_that_is_stored_behind_an_approved_call_is_on_the_last_page(rig):
    r = rig(
        calls("refund"),
        tools=[Probe("refund", resource=Custom("refund"))],
        storage=(store := MemoryStorage()),
    )
    [answer] = allow_all(await r.send())
    lease = await store.acquire_lease(r.conversation, 0)
    await store.append(lease, [CallAnswered(answer)], waits=[])
    await r.sdk.relay.send(r.session, "Any news?", conversation=r.conversation)
    [last] = (await r.sdk.state(r.conversation, last=1)).messages
    [reply] = (await r.sdk.state(r.conversation, last=1, before=last.id)).messages
    assert (last.text, reply.calls[0].name) == ("Any news?", "refund")


async def test_a_page_reads_no_old_entries(rig):
    class Counting(MemoryStorage):
        read = 0

        async def read_entries(self, *arguments):
            entries = await super().read_entries(*arguments)
            self.read += len(entries)
            return entries

    r = rig(model=MockLlmClient(default="Yes."), storage=(store := Counting()))
    for _ in range(40):
        await r.send()
    for conversation in (r.conversation, (await r.sdk.fork(r.conversation)).id):
        store.read = 0
        page = await r.sdk.state(conversation, last=2)
        await r.sdk.state(conversation, last=2, before=page.messages[0].id)
        assert (page.exit, store.read < 50) == (ExitReason.COMPLETED, True)


async def test_waits_and_usage_go_by_a_sessions_metadata(rig):
    def tenant(name):
        turns = calls("refund").usage(Usage(10, 1)), Turn().text("Done.").usage(Usage(20, 2))
        tools = [Probe("refund", resource=Custom("refund"))]
        return rig(*turns, tools=tools, storage=store, session={"metadata": {"tenant": name}})

    store, ours = MemoryStorage(), {"tenant": "acme"}
    r, other = tenant("acme"), tenant("other")
    paused, _ = await r.send(), await other.send()
    assert (
        await r.sdk.waits(metadata=ours) == await r.sdk.waits(session=r.session) == [*paused.waits]
    )
    assert await r.sdk.waits(other.conversation, metadata=ours) == []
    r.clock.advance(60)
    await r.resume(allow_all(paused))
    await r.sdk.fork(r.conversation)
    await r.sdk.delete_conversation(r.conversation)
    assert (await r.sdk.usage(metadata=ours)).usage == Usage(30, 3)
    since = datetime.fromtimestamp(r.clock.now() - 1, UTC)
    assert (await r.sdk.usage(r.session, since=since)).usage == Usage(20, 2)


@pytest.mark.parametrize("tenant", [7, None])
async def test_a_filter_that_is_not_text_is_refused(rig, tenant):
    sdk = rig().sdk
    for ask in (sdk.usage, sdk.waits, sdk.list_sessions):
        with pytest.raises(InvalidInputError, match="only strings"):
            await ask(metadata={"tenant": tenant})


@pytest.mark.parametrize("since", [date(2026, 1, 1), "2026-01-01"])
async def test_a_bill_from_a_day_with_no_time_zone_is_refused(rig, since):
    with pytest.raises(InvalidInputError, match="tzinfo=UTC"):
        await rig().sdk.usage(since=since)


async def test_one_call_turns_any_value_into_json(rig):
    class Ticket(BaseModel):
        due: datetime

    r = rig('{"due": "2027-01-01T00:00:00"}')
    run = await r.send(["See this.", ImagePart("image/png", b"\x89PNG\xff")], output=Ticket)
    lines = await r.sdk.list_conversations(r.session, order="recent")
    values = [run, lines, await r.state(), await r.sdk.usage(), r.session, r.events]
    shown, [line], *_ = json.loads(json.dumps(to_json_value(values), allow_nan=False))
    assert shown["parsed"] == {"due": "2027-01-01T00:00:00"}
    assert (line["title"], line["metadata"], line["status"]) == ("See this.", {}, "idle")
