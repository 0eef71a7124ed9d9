"""Synthetic histories and settings, and the requests that they become."""

import json
from itertools import pairwise

import httpx
import msgspec
import pytest
from cohere_support import KEY, assistant, body_of, call, client_on, endpoint, exchange, user

from runably_llm import Ability, EncodingCache, LlmRequest
from runably_models import (
    FilePart,
    ImagePart,
    ModelSettings,
    Opaque,
    ReasoningPart,
    ToolSpec,
    ToolSuccess,
)
from runably_provider_cohere._messages import MessageEncoder

PNG = ImagePart("image/png", b"\x89PNG\r\n\x1a\n.")
SHOWN = {"type": "image_url", "image_url": {"url": "data:image/png;base64,iVBORw0KGgou"}}
PDF = FilePart("a.pdf", "application/pdf", b"%PDF-1.7")
READ = ToolSpec("read", "Reads.", {})
REASONER = "command-a-reasoning-08-2025"
TEXT = {"type": "string"}


def holding(schema, **more):
    return {"type": "object", "properties": {"a": schema}, "required": ["a"], **more}


async def messages_of(*history, **request):
    return (await body_of(user("Go."), *history, **request))["messages"][1:]


@pytest.mark.parametrize("base", ["", "/", "/v2", "/v2/chat"])
@pytest.mark.parametrize("key", [KEY, None])
async def test_the_address_and_the_key(base, key):
    sent, _ = await exchange([], to=endpoint(base_url=f"http://127.0.0.1{base}", key=key))
    assert sent.url.path == "/v2/chat"
    assert sent.headers.get("authorization") == (key and f"Bearer {key}")


async def test_settings_go_in_coheres_words():
    settings = ModelSettings(max_output_tokens=9, temperature=0, tool_choice="none", extra={"k": 3})
    function = {"name": "read", "description": "Reads."}
    function["parameters"] = {"type": "object", "properties": {}}
    assert await body_of(user("Hi."), tools=[READ], settings=settings) == {
        "model": "command-a-03-2025",
        "stream": True,
        "max_tokens": 9,
        "temperature": 0,
        "tools": [{"type": "function", "function": function}],
        "tool_choice": "NONE",
        "k": 3,
        "messages": [{"role": "user", "content": [{"type": "text", "text": "Hi."}]}],
    }


@pytest.mark.parametrize(
    ("model", "choice", "sent", "offered"),
    [
        ("command-r7b-12-2024", "required", "REQUIRED", True),
        ("command-r7b-12-2024", "auto", None, True),
        ("command-r-08-2024", "required", None, True),
        ("command-r-plus", "none", None, False),
    ],
)
async def test_tool_choice_goes_to_models_that_take_it(model, choice, sent, offered):
    settings = ModelSettings(tool_choice=choice)
    body = await body_of(to=endpoint(model), tools=[READ], settings=settings)
    assert (body.get("tool_choice"), "tools" in body) == (sent, offered)
    assert "tool_choice" not in await body_of(to=endpoint(model), settings=settings)


@pytest.mark.parametrize(
    ("to", "effort", "limit", "thinking"),
    [
        (endpoint(REASONER), None, None, None),
        (endpoint(REASONER), "none", None, {"type": "disabled"}),
        (endpoint(REASONER), "max", None, {"type": "enabled"}),
        (endpoint(REASONER), "low", None, {"type": "enabled", "token_budget": 2048}),
        (endpoint(REASONER), "high", 400, {"type": "enabled", "token_budget": 300}),
        (
            endpoint("new", output_limit=4000),
            "high",
            None,
            {"type": "enabled", "token_budget": 3000},
        ),
        (endpoint("new", abilities=frozenset()), "high", None, None),
        (endpoint("command-a-03-2025"), "high", None, None),
    ],
)
async def test_effort_is_a_budget_for_models_that_think(to, effort, limit, thinking):
    settings = ModelSettings(reasoning_effort=effort, max_output_tokens=limit)
    assert (await body_of(to=to, settings=settings)).get("thinking") == thinking


async def test_thinking_goes_back_to_its_own_model_alone():
    own = ReasoningPart("Mine.", Opaque("cohere", REASONER, {}))
    others = [
        ReasoningPart("A plan."),
        ReasoningPart("Its.", Opaque("cohere", "other", {})),
        ReasoningPart("Theirs.", Opaque("gateway", REASONER, {})),
    ]
    stored = msgspec.json.decode(msgspec.json.encode(own), type=ReasoningPart)
    called, _ = await messages_of(assistant(stored, *others, call()), to=endpoint(REASONER))
    assert called.keys() == {"role", "content", "tool_calls"}
    assert called["content"] == [{"type": "thinking", "thinking": "Mine."}]


async def test_text_and_calls_go_in_separate_messages():
    long_id = "a_rather_long_name_for_a_tool_to_have_vvavrb8p34fk"
    reply = assistant("First,", call("functions.read:0", "my-read"), " then.", call(long_id))
    said, called, *results = await messages_of(reply)
    assert said == {"role": "assistant", "content": [{"type": "text", "text": "First, then."}]}
    assert called.keys() == {"role", "tool_calls"}
    first, second = called["tool_calls"]
    assert [result["tool_call_id"] for result in results] == [first["id"], second["id"]]
    assert (first["id"] + first["function"]["name"]).isidentifier()
    assert second["id"] == long_id


@pytest.mark.parametrize(
    ("text", "sent"),
    [
        (" \n", "[No output.]"),
        ('{"name": 1}', '{"name": 1}'),
        (' [{"id": 1}]', r'{"content":" [{\"id\": 1}]"}'),
    ],
)
async def test_no_result_is_empty_or_passes_for_a_document(text, sent):
    _, result = await messages_of(assistant(call(result=ToolSuccess(text))))
    assert result["content"] == sent


async def test_images_follow_the_results_and_a_pdf_becomes_a_note():
    reply = assistant(call("a", result=ToolSuccess("", attachments=(PNG, PDF))), call("b"))
    _, first, _, shown, asked = await messages_of(reply, user(PNG, PDF))
    assert "takes no PDFs" in first["content"]
    label = {"type": "text", "text": "[Attached to the result of call a]"}
    assert shown == {"role": "user", "content": [label, SHOWN]}
    assert asked["content"][0] == SHOWN
    assert "takes no PDFs" in asked["content"][1]["text"]


async def test_the_user_has_the_first_and_the_last_word():
    history = assistant("a"), user(" "), assistant(ReasoningPart("Hm.")), assistant("b")
    roles = [message["role"] for message in (await body_of(*history))["messages"]]
    assert roles == ["user", "assistant", "user", "assistant", "user"]


async def test_a_run_encodes_each_message_once_and_keeps_its_prefix(monkeypatch):
    encoded, sent, encode = [], [], MessageEncoder.encode
    monkeypatch.setattr(MessageEncoder, "encode", lambda s, m: encoded.append(m) or encode(s, m))
    client = client_on(lambda request: sent.append(request.content) or httpx.Response(500))
    history, cache = [user("a"), assistant("b"), assistant(call()), user("c")], EncodingCache()
    for messages in (history[:1], history[:2], history[:3], history, history[2:]):
        await anext(client.stream(LlmRequest(messages=messages, cache=cache)))
    assert encoded == history
    assert all(new.startswith(old.removesuffix(b"]}")) for old, new in pairwise(sent[:-1]))
    assert json.loads(sent[-1]) == await body_of(*history[2:])


@pytest.mark.parametrize(
    ("request_fields", "enforced"),
    [
        ({}, True),
        ({"to": endpoint("new", abilities=frozenset({Ability.STRUCTURED_OUTPUT}))}, True),
        ({"to": endpoint("c4ai-aya-expanse-8b")}, False),
        ({"tools": [READ]}, False),
        ({"settings": ModelSettings(extra={"documents": ["A."]})}, False),
    ],
)
async def test_an_answers_shape_is_enforced_where_it_can_be(request_fields, enforced):
    body = await body_of(output_schema=holding(TEXT), **request_fields)
    wanted = {"type": "json_object", "json_schema": holding(TEXT)}
    assert body.get("response_format") == (wanted if enforced else None)


def deep(levels):
    return holding(deep(levels - 1)) if levels else TEXT


@pytest.mark.parametrize(
    ("given_as", "sent_as"),
    [
        ({**TEXT, "pattern": "^a", "format": "email", "maxLength": 3}, TEXT),
        ({"const": "x"}, {**TEXT, "enum": ["x"]}),
        ({"type": "array", "items": {**TEXT, "format": "date"}},) * 2,
        ({"anyOf": [{"$ref": "#/$defs/Name"}, {"type": "null"}]},) * 2,
        ({"$ref": "#"}, None),
        ({"$ref": "#/$defs/Missing"}, None),
        ({"type": "object", "properties": {"b": TEXT}}, None),
        ({"type": "object", "additionalProperties": TEXT}, None),
        ({"type": "array", "prefixItems": [TEXT]}, None),
        ({}, None),
        (True, None),
        (deep(40), None),
    ],
)
async def test_a_schema_is_narrowed_or_else_not_enforced(given_as, sent_as):
    defined = {"$defs": {"Name": holding(TEXT)}}
    body = await body_of(output_schema=holding(given_as, **defined))
    sent = body.get("response_format", {}).get("json_schema")
    assert sent == (sent_as and holding(sent_as, **defined))
