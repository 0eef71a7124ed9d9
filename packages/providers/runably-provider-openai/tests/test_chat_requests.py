import re
from unittest.mock import patch

import pytest
from openai_support import assistant, body_of, call, endpoint, exchange, user

from runably_llm import Ability, EncodingCache, Quirk
from runably_llm_http import safe_call_id, safe_tool_name
from runably_models import (
    FilePart,
    FinishReason,
    ImagePart,
    ModelSettings,
    Opaque,
    ReasoningPart,
    SystemPrompt,
    ToolFailure,
    ToolSpec,
    ToolSuccess,
)
from runably_provider_openai._chat_messages import MessageEncoder

READ = ToolSpec("read", "Read a file.", {"type": "object", "properties": {"p": {}}})
IMAGE = ImagePart("image/gif", b"GIF89a")
IMAGE_PART = {"type": "image_url", "image_url": {"url": "data:image/gif;base64,R0lGODlh"}}
PDF = FilePart("a.pdf", "application/pdf", b"%PDF-1")
PDF_PART = {
    "type": "file",
    "file": {"filename": "a.pdf", "file_data": "data:application/pdf;base64,JVBERi0x"},
}
OWN_REASONING = ReasoningPart("Hm", Opaque("acme", "small", {"field": "reasoning_content"}))


async def messages_of(*messages, **request):
    return (await body_of(*messages, **request))["messages"]


async def test_a_request_holds_no_more_than_it_needs():
    history = user("Read", "", "it"), assistant("OK", call(arguments={"p": "é"}))
    assert await body_of(*history, system=SystemPrompt(("A", "B")), tools=[READ]) == {
        "model": "small",
        "stream": True,
        "stream_options": {"include_usage": True},
        "tools": [
            {
                "type": "function",
                "function": {
                    "name": "read",
                    "description": "Read a file.",
                    "parameters": READ.parameters,
                },
            }
        ],
        "messages": [
            {"role": "system", "content": "A\n\nB"},
            {"role": "user", "content": "Read\n\nit"},
            {
                "role": "assistant",
                "content": "OK",
                "tool_calls": [
                    {
                        "id": "call_1",
                        "type": "function",
                        "function": {"name": "read", "arguments": '{"p":"é"}'},
                    }
                ],
            },
            {"role": "tool", "tool_call_id": "call_1", "content": "done"},
        ],
    }


@pytest.mark.parametrize(("key", "header"), [("sk-1\n", "Bearer sk-1"), (None, None)])
async def test_address_and_key(key, header):
    sent, _ = await exchange([], to=endpoint(key=key))
    assert sent.url == "http://127.0.0.1/v1/chat/completions"
    assert sent.headers.get("authorization") == header


@pytest.mark.parametrize(
    ("quirks", "settings", "fields"),
    [
        ([], {"max_output_tokens": 9, "temperature": 0}, {"max_tokens": 9, "temperature": 0}),
        ([Quirk.MAX_COMPLETION_TOKENS], {"max_output_tokens": 9}, {"max_completion_tokens": 9}),
        (
            [],
            {"reasoning_effort": "low", "tool_choice": "required"},
            {"reasoning_effort": "low", "tool_choice": "required"},
        ),
        (
            [Quirk.THINKING_SWITCH],
            {"reasoning_effort": "max"},
            {"thinking": {"type": "enabled"}, "reasoning_effort": "max"},
        ),
        ([Quirk.REASONING_SWITCH], {"reasoning_effort": "none"}, {"reasoning": {"enabled": False}}),
        (
            [Quirk.THINKING_SWITCH, Quirk.NO_FORCED_TOOL_WHILE_THINKING],
            {"tool_choice": "required"},
            {"thinking": {"type": "disabled"}, "tool_choice": "required"},
        ),
        ([Quirk.TOOL_STREAM], {}, {"tool_stream": True}),
        ([Quirk.PROMPT_CACHE_KEY], {}, {"prompt_cache_key": "msg_1"}),
        (
            [],
            {"temperature": 1, "extra": {"temperature": 2, "stream_options": None}},
            {"temperature": 2, "stream_options": None},
        ),
    ],
)
async def test_settings_in_each_providers_words(quirks, settings, fields):
    plain = await body_of(user("Hi"), tools=[READ])
    request = {"to": endpoint(*quirks), "settings": ModelSettings(**settings)}
    assert await body_of(user("Hi"), tools=[READ], **request) == plain | fields


@pytest.mark.parametrize(
    ("able", "fields"),
    [
        ([], {}),
        ([Ability.TEMPERATURE], {"temperature": 0}),
        ([Ability.REASONING], {"thinking": {"type": "enabled"}, "reasoning_effort": "low"}),
    ],
)
async def test_settings_that_the_model_lacks_are_left_out(able, fields):
    to = endpoint(Quirk.THINKING_SWITCH, able=able)
    settings = ModelSettings(temperature=0, reasoning_effort="low")
    assert await body_of(to=to, settings=settings) == await body_of() | fields


@pytest.mark.parametrize(
    ("to", "tools", "enforced"),
    [
        (endpoint(Quirk.JSON_SCHEMA_OUTPUT), [], True),
        (endpoint(Quirk.JSON_SCHEMA_OUTPUT, able=[Ability.STRUCTURED_OUTPUT]), [], True),
        (endpoint(Quirk.JSON_SCHEMA_OUTPUT, model="gpt-5.5"), [READ], True),
        (endpoint(Quirk.JSON_SCHEMA_OUTPUT, model="x-ai/grok-4.3"), [READ], True),
        (endpoint(Quirk.JSON_SCHEMA_OUTPUT, model="openai/gpt-oss-120b"), [READ], False),
        (endpoint(Quirk.JSON_SCHEMA_OUTPUT, able=[Ability.TOOLS]), [], False),
        (endpoint(), [], False),
    ],
)
async def test_an_output_schema_is_enforced_only_where_that_is_safe(to, tools, enforced):
    schema = {"type": "object", "properties": {}, "required": [], "additionalProperties": False}
    body = await body_of(to=to, tools=tools, output_schema=schema)
    shape = {"name": "answer", "schema": schema, "strict": True}
    native = {"type": "json_schema", "json_schema": shape}
    assert body.get("response_format") == (native if enforced else None)


async def test_mistral_gets_a_reply_between_a_result_and_a_user_message():
    lookalike = '"role":"tool"},{"role":"user"'
    history = assistant(call("a")), user(lookalike), assistant(call("b"))
    messages = await messages_of(*history, to=endpoint(Quirk.NINE_CHARACTER_IDS))
    assert " ".join(m["role"] for m in messages) == "assistant tool assistant user assistant tool"
    assert messages[3]["content"] == lookalike


async def test_there_is_no_tool_choice_without_tools():
    assert "tool_choice" not in await body_of(
        user("Hi"), settings=ModelSettings(tool_choice="none")
    )


async def test_a_tool_is_adapted_alike_where_it_is_offered_and_where_it_was_called():
    body = await body_of(assistant(call(name="a.b")), tools=[ToolSpec("a.b", "", {})])
    offered, called = body["tools"][0]["function"], body["messages"][0]["tool_calls"][0]["function"]
    assert offered["name"] == called["name"] == safe_tool_name("a.b")
    assert offered["parameters"] == {"type": "object", "properties": {}}


@pytest.mark.parametrize(
    ("to", "parts", "pattern"),
    [
        (endpoint(), [], safe_call_id("functions.read:0")),
        (endpoint(), [OWN_REASONING], "functions.read:0"),
        (endpoint(model="moonshotai/Kimi-K2"), [], "functions.read:0"),
        (endpoint(Quirk.NINE_CHARACTER_IDS), [OWN_REASONING], "[a-z0-9]{9}"),
    ],
)
async def test_an_id_is_adapted_alike_in_call_and_result(to, parts, pattern):
    reply, result = await messages_of(assistant(*parts, call("functions.read:0")), to=to)
    assert reply["tool_calls"][0]["id"] == result["tool_call_id"]
    assert re.fullmatch(pattern, result["tool_call_id"])


async def test_a_history_that_broke_off_is_sendable():
    history = [
        user(""),
        user("One\ud800"),
        assistant(OWN_REASONING, finish=FinishReason.BROKEN_OFF),
        user("Two"),
        assistant(ReasoningPart("Unclosed"), "Half", finish=FinishReason.BROKEN_OFF),
        user("Three"),
    ]
    assert await messages_of(*history) == [
        {"role": "user", "content": "One\ufffd"},
        {"role": "user", "content": "Two"},
        {"role": "assistant", "content": "Half"},
        {"role": "user", "content": "Three"},
    ]


async def test_a_provider_that_demands_reasoning_gets_an_empty_one_for_a_foreign_reply():
    history = assistant(call()), assistant(OWN_REASONING, call("call_2"))
    messages = await messages_of(*history, to=endpoint(Quirk.REASONING_CONTENT_REQUIRED))
    assert [message["reasoning_content"] for message in messages[::2]] == ["", "Hm"]


async def test_images_and_pdfs_in_a_user_message():
    [message] = await messages_of(user("See", IMAGE, PDF), to=endpoint(Quirk.PDFS))
    assert message["content"] == [{"type": "text", "text": "See"}, IMAGE_PART, PDF_PART]
    [message] = await messages_of(user("See", IMAGE, PDF), to=endpoint(Quirk.NO_IMAGES))
    assert re.fullmatch(r"See\n\n.*takes no images.*\n\n.*takes no PDFs.*", message["content"])


async def test_the_attachments_of_results_follow_all_the_results():
    notes = FilePart("a.txt", "text/plain", b"notes")
    reply = assistant(
        call("a", result=ToolSuccess("Seen", attachments=(IMAGE, PDF))),
        call("b", result=ToolSuccess("", attachments=(notes,))),
        call("c", result=ToolFailure("")),
    )
    _, *results, shown = await messages_of(reply, to=endpoint(Quirk.PDFS))
    assert [result["content"] for result in results] == [
        "Seen\n\n[The attachments are in the next user message.]",
        "[Contents of the file 'a.txt']\nnotes",
        "[No output.]",
    ]
    label = {"type": "text", "text": "[Attached to the result of call a]"}
    assert shown == {"role": "user", "content": [label, IMAGE_PART, PDF_PART]}


@pytest.mark.parametrize(
    ("history", "initiator", "vision"),
    [
        ([user('{"type":"image_url"')], "user", None),
        ([user(IMAGE), assistant(call())], "agent", "true"),
        ([user("Go on", synthetic=True)], "agent", None),
    ],
)
async def test_copilots_headers(history, initiator, vision):
    sent, _ = await exchange([], messages=history, to=endpoint(Quirk.COPILOT_HEADERS))
    assert sent.headers["x-initiator"] == initiator
    assert sent.headers.get("copilot-vision-request") == vision


async def test_each_message_is_encoded_once_and_the_prefix_is_stable():
    cache, history, bodies = EncodingCache(), [], []
    with patch.object(
        MessageEncoder, "encode", autospec=True, side_effect=MessageEncoder.encode
    ) as encode:
        for number in range(4):
            history.append(assistant(call(f"call.{number}")))
            bodies.append((await exchange([], messages=history, cache=cache))[0].content)
    assert encode.call_count == 4
    assert all(bodies[-1].startswith(body.removesuffix(b"]}")) for body in bodies)


async def test_what_was_encoded_for_one_model_is_not_reused_for_another():
    cache, reply = EncodingCache(), assistant(OWN_REASONING, "Hi")
    assert "reasoning_content" in (await messages_of(reply, cache=cache))[0]
    [message] = await messages_of(reply, cache=cache, to=endpoint(model="large"))
    assert "reasoning_content" not in message
