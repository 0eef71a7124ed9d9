"""A history that was kept elsewhere comes in whole, goes to any provider, and comes out again."""

import asyncio
from base64 import b64encode
from types import SimpleNamespace

import pytest
from harness import Probe, allow_all, calls, forever, local_only, until
from strict_server import StrictServer

from runably_sdk import (
    AbortReason,
    BusyError,
    ConversationStatus,
    Custom,
    FilePart,
    ImagePart,
    InvalidInputError,
    MemoryStorage,
    Message,
    Origin,
    ReasoningPart,
    Role,
    RunablySDK,
    SqliteStorage,
    StorageError,
    WaitingError,
    from_openai,
    to_openai,
)

PNG, PDF = b"\x89PNG\r\n\x1a\n1234", b"%PDF-1.4"
IMAGE = {"url": f"data:image/png;base64,{b64encode(PNG).decode()}"}
FILE = {"filename": "a.pdf", "file_data": f"data:application/pdf;base64,{b64encode(PDF).decode()}"}


def user(content):
    return {"role": "user", "content": content}


def assistant(content, **more):
    return {"role": "assistant", "content": content, **more}


def asks(*ids, arguments="{}"):
    function = {"name": "refund", "arguments": arguments}
    return assistant(
        None, tool_calls=[{"id": i, "type": "function", "function": function} for i in ids]
    )


def result(call_id, content):
    return {"role": "tool", "tool_call_id": call_id, "content": content}


CLEAN = [
    {"role": "system", "content": "Be brief."},
    user([{"type": "text", "text": "Refund these."}, {"type": "image_url", "image_url": IMAGE}]),
    asks("a", "b", arguments='{"order":"é"}'),
    result("a", "One."),
    result("b", "Two."),
    assistant("Done."),
    user([{"type": "file", "file": FILE}]),
    assistant("Seen."),
]
UNTIDY = [
    assistant("Welcome!", tool_calls=None, function_call=None, refusal=None, audio=None),
    {"role": "developer", "content": [{"type": "text", "text": "Be brief."}]},
    user(None),
    SimpleNamespace(role="user", content=["Hello.", {"type": "text", "text": " "}]),
    asks("call_0", "call_0", arguments=""),
    result("call_0", {"ok": True}),
    result("call_0", None),
    asks("call_0", arguments="{'order': 1"),
    user("Well?"),
    result(
        "call_0", [{"type": "text", "text": "Late."}, {"type": "image_url", "image_url": IMAGE}]
    ),
    assistant("", tool_calls=[]),
    assistant(None, refusal="I cannot."),
    assistant(None, function_call={"name": "refund", "arguments": {"order": 2}}),
    {"role": "function", "name": "refund", "content": "Old style."},
    {"role": "function", "name": "refund", "content": "No call kept."},
    {"type": "reasoning", "summary": []},
    {"type": "function_call", "call_id": "functions.refund:0", "name": "refund", "arguments": None},
    {"type": "function_call_output", "call_id": "functions.refund:0", "output": "An item."},
    asks("never answered"),
]


@pytest.fixture(params=["local", "staged"])
def driver(request):
    return request.param


async def bring(r, rows, **options):
    r.session = r.session or await r.sdk.create_session()
    return await r.sdk.append(r.session, from_openai(rows), conversation=r.conversation, **options)


async def test_a_history_comes_out_as_it_went_in(rig):
    r = rig("Next.")
    await bring(r, CLEAN, key="old")
    state, [line] = await r.state(), await r.sdk.list_conversations(r.session, order="recent")
    assert (to_openai(state.messages), state.status) == (CLEAN, ConversationStatus.IDLE)
    assert (line.title, line.origin) == ("Refund these.", Origin("import", "old"))
    assert (await r.send()).text == "Next."
    assert r.model.received[0].messages[:-1] == [*state.messages]


async def test_imported_calls_never_run_and_keep_their_results(rig):
    r = rig("Carried on.", tools=[refund := Probe("refund")])
    await bring(r, UNTIDY)
    assert (await r.sdk.resume_due(), await r.sdk.unfinished()) == ([], [])
    assert ((await r.resume()).text, refund.invocations) == ("Carried on.", [])
    *known, unknown = await r.results()
    texts = ['{"ok":true}', "", "Late.", "Old style.", "No call kept.", "An item."]
    assert ([each.text for each in known], unknown.reason) == (texts, AbortReason.OUTCOME_UNKNOWN)
    made = [call for message in (await r.state()).messages for call in message.calls]
    assert made[2].arguments == {"arguments": "{'order': 1"}
    assert len({call.call_id for call in made}) == len(made)


@local_only
@pytest.mark.parametrize(
    "model",
    [
        "anthropic/claude-sonnet-4-5",
        "openai/gpt-5",
        "google/gemini-3-pro",
        "deepseek/deepseek-chat",
        "cohere/command-a",
        "bedrock/amazon.nova-pro-v1:0",
    ],
)
async def test_every_provider_takes_an_untidy_history(driver, model):
    with StrictServer() as server:
        builder = RunablySDK.builder().with_toolsets([Probe("refund")])
        builder.with_provider(model.partition("/")[0], api_key="key", base_url=server.url)
        async with builder.build() as sdk:
            session = await sdk.create_session()
            for rows in (UNTIDY, to_openai(from_openai(UNTIDY))):
                old = await sdk.append(session, from_openai(rows))
                run = await sdk.send(session, "And?", conversation=old.id, model=model)
                assert (server.refusals, run.text) == ([], "Done.")


@local_only
async def test_repeats_at_once_add_it_once_and_a_key_is_for_one_history(rig, tmp_path):
    sdks = [rig(storage=SqliteStorage(tmp_path / "db")).sdk for _ in range(3)]
    session = await sdks[0].create_session()
    [made] = {
        each.id
        for each in await asyncio.gather(
            *(s.append(session, from_openai(CLEAN), key="k") for s in sdks)
        )
    }
    with pytest.raises(InvalidInputError, match="other messages"):
        await sdks[0].append(session, from_openai(UNTIDY), key="k")
    with pytest.raises(InvalidInputError, match="another session"):
        await sdks[0].append(await sdks[0].create_session(), [], conversation=made)
    assert to_openai((await sdks[0].state(made)).messages) == CLEAN


async def test_it_waits_for_the_lease_of_another_append(rig):
    class Contended(MemoryStorage):
        refusals = 2

        async def acquire_lease(self, conversation, *arguments, **options):
            if self.refusals:
                self.refusals -= 1
                raise BusyError(conversation)
            return await super().acquire_lease(conversation, *arguments, **options)

    r = rig(storage=(store := Contended()))
    await bring(r, CLEAN)
    assert store.refusals == 0
    assert to_openai((await r.state()).messages) == CLEAN


async def test_an_append_that_fails_leaves_no_message_and_can_be_made_again(rig):
    class Flaky(MemoryStorage):
        failures = 1

        async def append(self, *arguments, **options):
            if self.failures:
                self.failures -= 1
                raise StorageError("The disk is full.")
            await super().append(*arguments, **options)

    r = rig(storage=Flaky())
    with pytest.raises(StorageError):
        await bring(r, CLEAN, key="k")
    assert (await r.state()).messages == ()
    await bring(r, CLEAN, key="k")
    assert to_openai((await r.state()).messages) == CLEAN


async def test_it_overtakes_no_wait_and_no_run(rig):
    refund = Probe("refund", forever, resource=Custom("refund"))
    r, note = rig(calls("refund"), tools=[refund]), [assistant("A person here.")]
    paused = await r.send()
    with pytest.raises(WaitingError):
        await bring(r, note)
    assert to_openai((await r.state()).messages)[-1]["content"] == "This call has no result yet."
    running = asyncio.create_task(r.resume(allow_all(paused)))
    await until(lambda: refund.invocations)
    with pytest.raises(BusyError):
        await bring(r, note)
    await r.sdk.interrupt(r.conversation)
    await running
    await r.sdk.relay.send(r.session, "Left to workers.", conversation=r.conversation)
    with pytest.raises(BusyError):
        await bring(r, note)
    await r.sdk.interrupt(r.conversation, wait=True)
    await bring(r, note)
    assert (await r.state()).messages[-1].text == "A person here."


@pytest.mark.parametrize(
    ("row", "why"),
    [
        ("Hello.", "not an object"),
        ({"role": "bot", "content": "Hi."}, "'bot'"),
        (result("lost", "x"), "'lost'"),
        ({"role": "tool", "content": "x"}, "tool_call_id"),
        (user([{"type": "input_audio", "input_audio": {}}]), "'input_audio'"),
        (user([{"type": "file", "file": {"file_id": "f"}}]), "'file'"),
        (user([{"image_url": "photo.png"}]), "https://"),
        (user([{"image_url": "data:image/png;base64,???"}]), "base64"),
        (user(5), "neither text"),
        (assistant([{"image_url": IMAGE}]), "only be text"),
        (assistant(None, audio={"id": "a"}), "audio"),
        (assistant(None, tool_calls=[{"id": "a"}]), "`name`"),
    ],
)
def test_a_row_that_cannot_be_taken_is_named(row, why):
    with pytest.raises(InvalidInputError, match=rf"rows\[1\].*{why}"):
        from_openai([user("Hello."), row])


def test_attachments_come_as_urls_or_as_bytes():
    url = "https://example.com/a.pdf"
    parts = [
        {"file_url": url},
        {"file_data": b64encode(PDF).decode()},
        {"image_url": "data:image/svg+xml,%3C"},
    ]
    [message] = from_openai([user(parts)])
    assert message.parts == (
        FilePart.from_url(url),
        FilePart("document.pdf", "application/pdf", PDF),
        ImagePart("image/svg+xml", b"<"),
    )
    assert to_openai([message])[0]["content"][0] == {"type": "text", "text": url}


@local_only
async def test_what_is_no_history_is_refused_with_the_right_spelling(rig):
    sdk = rig().sdk
    session = await sdk.create_session()
    with pytest.raises(InvalidInputError, match=r"from_openai\(rows\)"):
        await sdk.append(session, CLEAN)
    with pytest.raises(InvalidInputError, match="only text"):
        await sdk.append(session, [Message("m", Role.USER, (ReasoningPart("Hm."),))])
    with pytest.raises(InvalidInputError, match="parse it first"):
        from_openai("[]")
    assert await sdk.list_conversations(session) == []
