from unittest.mock import patch

import pytest
from openai_support import assistant, body_of, call, exchange, responses, user
from responses_support import input_of

from runably_llm import Ability, EncodingCache, Quirk
from runably_llm_http import safe_call_id, safe_tool_name
from runably_models import (
    FilePart,
    ImagePart,
    ModelSettings,
    SystemPrompt,
    ToolFailure,
    ToolSpec,
    ToolSuccess,
)
from runably_provider_openai._responses_input import InputEncoder

SCHEMA = {"type": "object", "properties": {}, "required": [], "additionalProperties": False}
READ = ToolSpec("read", "Read a file.", SCHEMA)
TOOL = {
    "type": "function",
    "name": "read",
    "description": "Read a file.",
    "parameters": SCHEMA,
    "strict": False,
}
FORMAT = {"type": "json_schema", "name": "answer", "schema": SCHEMA, "strict": True}
GIF, PDF = ImagePart("image/gif", b"GIF89a"), FilePart("a.pdf", "application/pdf", b"%PDF-1")
MEDIA = [
    {"type": "input_text", "text": "See"},
    {"type": "input_image", "image_url": "data:image/gif;base64,R0lGODlh", "detail": "auto"},
    {
        "type": "input_file",
        "filename": "a.pdf",
        "file_data": "data:application/pdf;base64,JVBERi0x",
    },
]
SETTINGS = ModelSettings(max_output_tokens=99, temperature=0, reasoning_effort="low")


async def test_a_request_stores_nothing_and_holds_no_more_than_it_needs():
    history = user(""), user("Read"), assistant("OK", call(arguments={"p": "é"}))
    request = {"to": responses(), "system": SystemPrompt(("A", "B")), "tools": [READ]}
    assert await body_of(*history, **request) == {
        "model": "small",
        "stream": True,
        "store": False,
        "instructions": "A\n\nB",
        "include": ["reasoning.encrypted_content"],
        "tools": [TOOL],
        "input": [
            {
                "type": "message",
                "role": "user",
                "content": [{"type": "input_text", "text": "Read"}],
            },
            {"type": "message", "role": "assistant", "content": "OK"},
            {
                "type": "function_call",
                "call_id": "call_1",
                "name": "read",
                "arguments": '{"p":"é"}',
            },
            {"type": "function_call_output", "call_id": "call_1", "output": "done"},
        ],
    }


async def test_address_and_key():
    sent, _ = await exchange([], to=responses())
    assert sent.url == "http://127.0.0.1/v1/responses"
    assert sent.headers["authorization"] == "Bearer sk-0123456789"


@pytest.mark.parametrize(
    ("quirks", "settings", "fields"),
    [
        (
            [],
            {"max_output_tokens": 99, "temperature": 0},
            {"max_output_tokens": 99, "temperature": 0},
        ),
        ([], {"reasoning_effort": "max"}, {"reasoning": {"effort": "max", "summary": "auto"}}),
        ([], {"reasoning_effort": "none"}, {"reasoning": {"effort": "none"}}),
        ([], {"tool_choice": "required"}, {"tool_choice": "required"}),
        ([Quirk.PROMPT_CACHE_KEY], {}, {"prompt_cache_key": "msg_1"}),
        ([Quirk.JSON_SCHEMA_OUTPUT], {}, {"text": {"format": FORMAT}}),
        ([], {"temperature": 1, "extra": {"temperature": 2}}, {"temperature": 2}),
        (
            [Quirk.JSON_SCHEMA_OUTPUT],
            {"extra": {"text": {"verbosity": "low"}, "tools": [{"type": "web_search"}, TOOL]}},
            {
                "text": {"format": FORMAT, "verbosity": "low"},
                "tools": [TOOL, {"type": "web_search"}],
            },
        ),
        (
            [],
            {"reasoning_effort": "low", "extra": {"reasoning": {"summary": None}, "user": None}},
            {"reasoning": {"effort": "low"}},
        ),
    ],
)
async def test_settings_in_openais_words(quirks, settings, fields):
    plain = await body_of(user("Hi"), tools=[READ], to=responses())
    request = {"to": responses(*quirks), "settings": ModelSettings(**settings)}
    assert (
        await body_of(user("Hi"), tools=[READ], output_schema=SCHEMA, **request) == plain | fields
    )


@pytest.mark.parametrize(
    ("to", "left_out"),
    [
        (responses(able=[Ability.REASONING]), {"temperature"}),
        (responses(able=[Ability.TEMPERATURE]), {"include", "reasoning"}),
        (responses(model="gpt-4.1-mini"), {"include", "reasoning"}),
        (responses(Quirk.CHATGPT_PLAN), {"max_output_tokens", "temperature"}),
        (responses(Quirk.CODEX_BACKEND), {"max_output_tokens", "temperature"}),
    ],
)
async def test_what_the_model_or_the_route_would_refuse_is_left_out(to, left_out):
    everything = await body_of(to=responses(), settings=SETTINGS)
    assert everything.keys() - await body_of(to=to, settings=SETTINGS) == left_out


async def test_codex_always_gets_instructions():
    assert (await body_of(to=responses(Quirk.CODEX_BACKEND)))["instructions"]
    assert "instructions" not in await body_of(to=responses())


async def test_a_chatgpt_plan_has_its_tools_and_its_calls_in_one_namespace():
    body = await body_of(assistant(call()), to=responses(Quirk.CHATGPT_PLAN), tools=[READ])
    [group] = body["tools"]
    assert (group["type"], group["tools"]) == ("namespace", [TOOL])
    assert body["input"][0]["namespace"] == group["name"]


@pytest.mark.parametrize(
    ("history", "initiator", "vision"),
    [
        ([user('{"type":"input_image"')], "user", None),
        (
            [user("See"), assistant(call(result=ToolSuccess("", attachments=(GIF,))))],
            "agent",
            "true",
        ),
    ],
)
async def test_copilots_headers(history, initiator, vision):
    sent, _ = await exchange([], messages=history, to=responses(Quirk.COPILOT_HEADERS))
    assert sent.headers["x-initiator"] == initiator
    assert sent.headers.get("copilot-vision-request") == vision


@pytest.mark.parametrize(
    ("given", "sent"),
    [("x" * 64, "x" * 64), ("x" * 65, safe_call_id("x" * 65)), ("a.b:0", safe_call_id("a.b:0"))],
)
async def test_names_and_ids_are_adapted_alike_everywhere(given, sent):
    history, tools = assistant(call(given, "a.b")), [ToolSpec("a.b", "", {})]
    body = await body_of(history, tools=tools, to=responses())
    assert [item["call_id"] for item in body["input"]] == [sent, sent]
    assert body["input"][0]["name"] == body["tools"][0]["name"] == safe_tool_name("a.b")


async def test_images_and_pdfs_go_in_messages_and_in_results():
    reply = assistant(
        call("a", result=ToolSuccess("See", attachments=(GIF, PDF))),
        call("b", result=ToolSuccess("", attachments=(FilePart("a.txt", "", b"notes"),))),
        call("c", result=ToolFailure("")),
    )
    asked, *items = await input_of(user("See", GIF, PDF), reply, to=responses(Quirk.PDFS))
    assert asked["content"] == MEDIA
    outputs = [item["output"] for item in items[3:]]
    assert outputs == [MEDIA, "[Contents of the file 'a.txt']\nnotes", "[No output.]"]


async def test_each_message_is_encoded_once_and_the_prefix_is_stable():
    request, history, bodies = {"cache": EncodingCache(), "to": responses()}, [], []
    real = InputEncoder.encode
    with patch.object(InputEncoder, "encode", autospec=True, side_effect=real) as encode:
        for number in range(4):
            history.append(assistant(call(f"call.{number}")))
            bodies.append((await exchange([], messages=history, **request))[0].content)
    assert encode.call_count == 4
    assert all(bodies[-1].startswith(body.removesuffix(b"]}")) for body in bodies)
