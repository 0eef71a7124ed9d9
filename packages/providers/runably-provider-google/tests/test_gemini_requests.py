"""Synthetic: where a request goes, and its settings."""

import json

import pytest
from gemini_support import KEY, body_of, endpoint, exchange, user

from runably_llm import Ability, Quirk
from runably_models import ModelSettings, SystemPrompt, ToolSpec

ANSWER = {"type": "object", "properties": {"a": {"type": "string"}}, "required": ["a"]}
READ = ToolSpec("read", "Reads.", ANSWER)
DECLARED = {
    "functionDeclarations": [
        {"name": "read", "description": "Reads.", "parametersJsonSchema": ANSWER}
    ]
}
CONTENTS = [{"role": "user", "parts": [{"text": "Hi."}]}]
EFFORTS = ("none", "minimal", "low", "medium", "high", "max")


async def config_of(model, info=None, **settings):
    body = await body_of(to=endpoint(model, info=info), settings=ModelSettings(**settings))
    return body.get("generationConfig", {})


async def test_a_full_request():
    settings = ModelSettings(max_output_tokens=900, temperature=0, tool_choice="required")
    system = SystemPrompt(("Be brief.", "Be \ud83c."))
    assert await body_of(user("Hi."), system=system, tools=[READ], settings=settings) == {
        "systemInstruction": {"parts": [{"text": "Be brief.\n\nBe \ufffd."}]},
        "tools": [DECLARED],
        "toolConfig": {"functionCallingConfig": {"mode": "ANY"}},
        "generationConfig": {
            "maxOutputTokens": 900,
            "temperature": 0,
            "thinkingConfig": {"includeThoughts": True},
        },
        "contents": CONTENTS,
    }


async def test_an_unknown_model_gets_the_plainest_request():
    settings = ModelSettings(tool_choice="required")
    body = await body_of(user("Hi."), to=endpoint("tiny"), settings=settings, output_schema=ANSWER)
    assert body == {"contents": CONTENTS}


@pytest.mark.parametrize(
    ("base", "model", "path"),
    [
        ("", "gemini-2.5-pro", "/v1beta/models/gemini-2.5-pro"),
        ("/proxy/", "models/gemini-2.5-pro", "/proxy/v1beta/models/gemini-2.5-pro"),
        ("/v1beta/", "m", "/v1beta/models/m"),
        ("/v1/publishers/google", "m", "/v1/publishers/google/models/m"),
        ("", "../a?b#c", "/v1beta/models/..%2Fa%3Fb%23c"),
    ],
)
async def test_the_address(base, model, path):
    sent, _ = await exchange([], to=endpoint(model, base_url=f"http://127.0.0.1{base}"))
    assert sent.url.raw_path.decode() == f"{path}:streamGenerateContent?alt=sse"


@pytest.mark.parametrize(
    ("to", "credentials"),
    [
        (endpoint(), {"x-goog-api-key": KEY}),
        (endpoint("m", Quirk.BEARER_KEY), {"authorization": f"Bearer {KEY}"}),
        (endpoint("m", Quirk.CODE_ASSIST), {"authorization": f"Bearer {KEY}"}),
        (endpoint(api_key=None), {}),
    ],
)
async def test_the_key_goes_in_one_header(to, credentials):
    sent, _ = await exchange([], to=to)
    names = sent.headers.keys() & {"authorization", "x-goog-api-key"}
    assert {name: sent.headers[name] for name in names} == credentials


@pytest.mark.parametrize("project", [{"project": 'my "project"'}, {}])
async def test_code_assist_gets_the_same_request_in_its_envelope(project):
    to = endpoint("gemini-3-flash-preview", Quirk.CODE_ASSIST, **project)
    sent, _ = await exchange([], to=to, messages=[user("Hi.")], tools=[READ])
    assert sent.url.raw_path == b"/v1internal:streamGenerateContent?alt=sse"
    request = await body_of(user("Hi."), tools=[READ])
    assert json.loads(sent.content) == {"model": to.model, **project, "request": request}


@pytest.mark.parametrize(
    ("model", "values"),
    [
        ("gemini-2.5-pro", [128, 512, 2048, 8192, 16_384, 32_768]),
        ("Gemini-2.5-Flash-Lite", [0, 512, 2048, 8192, 16_384, 24_576]),
        ("gemini-3-flash-preview", ["MINIMAL", "MINIMAL", "LOW", "MEDIUM", "HIGH", "HIGH"]),
        ("gemini-3-pro-preview", ["LOW", "LOW", "LOW", "HIGH", "HIGH", "HIGH"]),
        ("gemini-3.1-pro-preview", ["LOW", "LOW", "LOW", "MEDIUM", "HIGH", "HIGH"]),
        ("gemini-3.8-flash", ["LOW", "LOW", "LOW", "MEDIUM", "HIGH", "HIGH"]),
        ("gemini-flash-latest", ["LOW", "LOW", "LOW", "MEDIUM", "HIGH", "HIGH"]),
        ("gemma-4-31b-it", ["MINIMAL", "MINIMAL", "MINIMAL", "HIGH", "HIGH", "HIGH"]),
    ],
)
async def test_effort_is_a_budget_or_a_level_that_the_model_takes(model, values):
    for effort, value in zip(EFFORTS, values, strict=True):
        thinking = (await config_of(model, reasoning_effort=effort))["thinkingConfig"]
        assert thinking.pop("includeThoughts", False) is (effort != "none")
        assert thinking == {"thinkingBudget" if "2.5" in model else "thinkingLevel": value}


@pytest.mark.parametrize("model", ["gemini-2.0-flash", "gemini-2.5-flash-image", "gemma-3-27b-it"])
async def test_a_model_that_cannot_think_is_not_asked_to(model):
    assert await config_of(model, reasoning_effort="high") == {}


@pytest.mark.parametrize("model", ["gemini-2.5-flash-lite", "gemma-4-31b-it"])
async def test_no_summary_is_asked_for_where_thinking_is_off(model):
    assert await config_of(model) == {}


@pytest.mark.parametrize(("limit", "budget"), [(4000, 3000), (100, 512)])
async def test_a_budget_leaves_room_for_the_answer(limit, budget):
    config = await config_of("gemini-2.5-pro", reasoning_effort="max", max_output_tokens=limit)
    assert config["thinkingConfig"]["thinkingBudget"] == budget


async def test_the_catalog_overrules_the_name():
    info = {"abilities": frozenset({Ability.TOOLS}), "output_limit": 8192}
    settings = ModelSettings(max_output_tokens=10**6, temperature=1, reasoning_effort="high")
    body = await body_of(to=endpoint(info=info), settings=settings, output_schema=ANSWER)
    assert body["generationConfig"] == {"maxOutputTokens": 8192}


@pytest.mark.parametrize(
    ("model", "tools", "settings", "enforced"),
    [
        ("gemini-3-flash-preview", [READ], {}, True),
        ("gemini-3-flash-preview", [READ], {"tool_choice": "required"}, False),
        ("gemini-2.5-pro", [], {}, True),
        ("gemini-2.5-pro", [READ], {}, False),
        ("gemini-2.5-pro", [], {"extra": {"tools": [{"googleSearch": {}}]}}, False),
        ("gemini-2.0-flash", [], {}, False),
    ],
)
async def test_an_answers_shape_is_enforced_where_it_can_be(model, tools, settings, enforced):
    settings = ModelSettings(**settings)
    body = await body_of(to=endpoint(model), tools=tools, settings=settings, output_schema=ANSWER)
    config = body.get("generationConfig", {})
    asked = config.get("responseMimeType"), config.get("responseJsonSchema")
    assert asked == (("application/json", ANSWER) if enforced else (None, None))


async def test_extra_fields_join_the_others_in_either_spelling():
    extra = {
        "tools": [{"googleSearch": {}}],
        "generation_config": {"top_p": 0.5, "thinking_config": {"thinkingBudget": -1}},
        "labels": {"my_team": "\ud83c"},
    }
    settings = ModelSettings(temperature=1, reasoning_effort="low", extra=extra)
    assert await body_of(user("Hi."), tools=[READ], settings=settings) == {
        "tools": [DECLARED, {"googleSearch": {}}],
        "toolConfig": {"includeServerSideToolInvocations": True},
        "generationConfig": {
            "temperature": 1,
            "topP": 0.5,
            "thinkingConfig": {"thinkingBudget": -1},
        },
        "labels": {"my_team": "\ufffd"},
        "contents": CONTENTS,
    }
