"""Synthetic histories, and the contents that they become."""

import json
from base64 import b64encode
from itertools import pairwise

import httpx
import pytest
from gemini_support import (
    PLACEHOLDER,
    STOP,
    assistant,
    call,
    chunk,
    client_on,
    contents_of,
    endpoint,
    events_of,
    reply_from,
    user,
)

from runably_llm import EncodingCache, LlmRequest, Quirk
from runably_models import (
    AbortReason,
    FilePart,
    FinishReason,
    ImagePart,
    ReasoningPart,
    ToolAborted,
    ToolFailure,
    ToolSuccess,
)
from runably_provider_google._contents import ContentEncoder

PNG = ImagePart("image/png", b"\x89PNG\r\n\x1a\n....")
GIF = ImagePart("image/gif", b"GIF89a....")
PDF = FilePart("a.pdf", "application/pdf", b"%PDF-1.7")
GO_ON = {"role": "user", "parts": [{"text": "[Continue.]"}]}
CALLS = [{"functionCall": {"id": name, "name": "read", "args": {"a": 1}}} for name in "xy"]
CODE = [{"executableCode": {"code": "1"}}, {"codeExecutionResult": {"output": "1"}}]
HI = {"text": "Hi."}


def signed(part, signature="c2ln+/8="):
    return {**part, "thoughtSignature": signature}


def inline(attachment):
    data = b64encode(attachment.data).decode()
    return {"inlineData": {"mimeType": attachment.media_type, "data": data}}


async def sent_back(parts, to=None, **fields):
    reply = reply_from(await events_of(*map(chunk, parts), STOP), **fields)
    return (await contents_of(user("Go."), reply, to=to))[1]["parts"]


@pytest.mark.parametrize(
    "parts",
    [
        [signed(CALLS[0]), CALLS[1]],
        [HI, signed(CALLS[0], "b25l"), HI, signed(CALLS[1], "dHdv")],
        [HI, signed({"text": ""})],
        [HI, signed({"text": "More."})],
        [signed({"text": "Hm.", "thought": True}), HI],
        [signed(CODE[0]), CODE[1], HI],
        [signed({"hologram": {"a": [1]}}), HI],
    ],
)
async def test_a_signature_goes_back_on_the_part_that_it_came_on(parts):
    assert await sent_back(parts) == parts


async def test_a_bare_signature_is_given_a_part_and_a_summary_stays_behind():
    parts = [{"text": "Hm.", "thought": True}, HI, signed({})]
    assert await sent_back(parts) == [HI, signed({"text": ""})]


@pytest.mark.parametrize(
    "other",
    [
        endpoint("gemini-3.1-pro-preview"),
        endpoint(provider="gateway"),
        endpoint("gemini-3-flash-preview", Quirk.CODE_ASSIST),
    ],
    ids=["model", "provider", "service"],
)
async def test_another_gets_no_signature_but_a_placeholder_on_the_first_call(other):
    reply = reply_from(await events_of(chunk(*CODE, signed(HI), *map(signed, CALLS)), STOP))
    sent = []
    client = client_on(lambda request: sent.append(request) or httpx.Response(500), other)
    await anext(client.stream(LlmRequest(messages=[user("Go."), reply])))
    body = json.loads(sent[0].content)
    parts = body.get("request", body)["contents"][1]["parts"]
    assert parts == [HI, signed(CALLS[0], PLACEHOLDER), CALLS[1]]


async def test_a_model_that_checks_no_signature_gets_no_placeholder():
    assert await sent_back([signed(CALLS[0])], to=endpoint("gemini-2.5-pro")) == CALLS[:1]


async def test_a_signature_whose_part_was_lost_moves_to_no_other():
    reply = reply_from(await events_of(chunk(signed(CALLS[0])), STOP))
    cut = assistant(reply.parts[0], "Hi.", reply.parts[1])
    contents = await contents_of(user("Go."), cut)
    assert contents[1]["parts"] == [HI, signed(CALLS[0], PLACEHOLDER)]


async def test_a_reply_that_broke_off_keeps_no_half_of_a_server_side_call():
    assert await sent_back([HI, CODE[0]], finish=FinishReason.BROKEN_OFF) == [HI]


async def test_all_results_go_in_one_turn_under_the_ids_and_names_of_their_calls():
    denied = ToolAborted("Denied.", reason=AbortReason.DENIED)
    reply = assistant(
        call("functions.read:0", "files/read", result=ToolSuccess("")),
        "And then",
        call("b", result=ToolFailure("No \ud83c file.")),
        call("c", result=denied),
    )
    _, called, answered = await contents_of(user("Go."), reply)
    calls = [part["functionCall"] for part in called["parts"] if "text" not in part]
    results = [part["functionResponse"] for part in answered["parts"]]
    assert [(c["id"], c["name"]) for c in calls] == [(r["id"], r["name"]) for r in results]
    assert (calls[0]["id"] + calls[0]["name"]).isidentifier()
    assert [result["response"] for result in results] == [
        {"output": ""},
        {"error": "No \ufffd file."},
        {"error": "Denied."},
    ]


async def test_images_and_pdfs_go_inline_and_other_files_as_text():
    notes = FilePart("notes.txt", "text/plain", b"Milk.")
    [asked] = await contents_of(user("See.", "", PNG, PDF, notes))
    text = {"text": "[Contents of the file 'notes.txt']\nMilk."}
    assert asked["parts"] == [{"text": "See."}, inline(PNG), inline(PDF), text]


@pytest.mark.parametrize(
    ("model", "inside", "after"),
    [("gemini-3-pro-preview", [PNG, PDF], [GIF]), ("gemini-2.5-pro", [], [PNG, GIF, PDF])],
)
async def test_attachments_go_inside_a_result_where_they_may(model, inside, after):
    attachments = (PNG, GIF, PDF, FilePart("a.txt", "text/plain", b"Milk."))
    reply = assistant(call(result=ToolSuccess("Here.", attachments=attachments)))
    _, _, answered, shown = await contents_of(user("Go."), reply, to=endpoint(model))
    [part] = answered["parts"]
    assert part["functionResponse"].get("parts", []) == [*map(inline, inside)]
    assert "Milk." in part["functionResponse"]["response"]["output"]
    label = {"text": "[Attached to the result of call call_1]"}
    assert shown == {"role": "user", "parts": [label, *map(inline, after)]}


async def test_the_user_speaks_first_last_and_between_two_answers():
    thought = assistant(ReasoningPart("Hm."))
    contents = await contents_of(
        assistant("a"), user(""), thought, assistant(call()), assistant("b")
    )
    assert [each["role"] for each in contents] == ["user", "model"] * 3 + ["user"]
    assert [at for at, each in enumerate(contents) if each == GO_ON] == [0, 2, 6]
    assert await contents_of() == [GO_ON]


async def test_a_run_encodes_each_message_once_and_keeps_its_prefix(monkeypatch):
    encoded, sent, encode = [], [], ContentEncoder.encode
    monkeypatch.setattr(ContentEncoder, "encode", lambda s, m: encoded.append(m) or encode(s, m))
    client = client_on(lambda request: sent.append(request.content) or httpx.Response(500))
    history = [user("a"), assistant("b"), assistant(call()), user("c"), user("d"), assistant("e")]
    cache = EncodingCache()
    for messages in [*(history[:n] for n in range(1, 7)), history[2:]]:
        await anext(client.stream(LlmRequest(messages=messages, cache=cache)))
    assert encoded == history
    assert all(new.startswith(old.removesuffix(b"]}")) for old, new in pairwise(sent[:-1]))
    assert json.loads(sent[-1])["contents"] == await contents_of(*history[2:])
