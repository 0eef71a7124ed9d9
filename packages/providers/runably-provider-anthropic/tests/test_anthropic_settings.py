"""The address, the key and the settings, for each kind of model."""

import pytest
from anthropic_support import BOUND, OLD, assistant, body_of, call, endpoint, exchange, user

from runably_llm import Ability, Quirk
from runably_models import InvalidInputError, ModelSettings, SystemPrompt, ToolSpec

READ = ToolSpec("read", "Read a file.", {"type": "object", "properties": {"p": {}}})
MARK = {"type": "ephemeral"}
ADAPTIVE = {"type": "adaptive", "display": "summarized"}
SEARCH = {"type": "web_search_20250305", "name": "web_search"}


async def sent_with(to, *history, **settings):
    setup = {"system": SystemPrompt(("A", "B")), "tools": [READ]}
    return await body_of(*history, to=to, settings=ModelSettings(**settings), **setup)


def budget(tokens):
    return {"type": "enabled", "budget_tokens": tokens}


def breakpoints(body):
    blocks = [block for message in body["messages"] for block in message["content"]]
    places = [*body["tools"], *body["system"], *blocks, body]
    return [place["cache_control"] for place in places if "cache_control" in place]


async def test_a_plain_request():
    assert await sent_with(OLD, user("Hi")) == {
        "model": OLD,
        "stream": True,
        "max_tokens": 64_000,
        "cache_control": MARK,
        "system": [{"type": "text", "text": "A\n\nB", "cache_control": MARK}],
        "tools": [
            {
                "name": "read",
                "description": "Read a file.",
                "input_schema": READ.parameters,
                "eager_input_streaming": True,
                "cache_control": MARK,
            }
        ],
        "messages": [{"role": "user", "content": [{"type": "text", "text": "Hi"}]}],
    }


async def test_nothing_empty_is_sent():
    body = await body_of(system=SystemPrompt((" ",)), settings=ModelSettings(tool_choice="none"))
    assert body.keys() == {"model", "stream", "max_tokens", "cache_control", "messages"}


async def test_an_unknown_model_gets_a_plain_tool():
    [tool] = (await sent_with("local"))["tools"]
    assert tool.keys() == {"name", "description", "input_schema", "cache_control"}


@pytest.mark.parametrize("base", ["", "/", "/v1", "/v1/", "/v1/messages"])
async def test_the_base_url_with_or_without_its_version(base):
    sent, _ = await exchange([], to=endpoint(url=f"http://127.0.0.1/gate{base}?beta=true"))
    assert sent.url == "http://127.0.0.1/gate/v1/messages?beta=true"
    assert sent.headers["anthropic-version"] == "2023-06-01"


@pytest.mark.parametrize(
    ("to", "keys"),
    [
        (endpoint(), ("sk-1", None)),
        (endpoint(OLD, Quirk.BEARER_KEY), (None, "Bearer sk-1")),
        (endpoint(key=None), (None, None)),
    ],
)
async def test_the_key(to, keys):
    sent, _ = await exchange([], to=to)
    assert (sent.headers.get("x-api-key"), sent.headers.get("authorization")) == keys


@pytest.mark.parametrize(
    ("to", "asked", "limit"),
    [
        ("claude-3-haiku-20240307", None, 4096),
        ("claude-3-5-haiku-latest", None, 8192),
        ("claude-opus-4-20250514", None, 32_000),
        ("claude-opus-4-1@20250805", None, 32_000),
        ("us.anthropic.claude-haiku-4-5-20251001-v1:0", None, 64_000),
        ("vendor/Claude-Sonnet-4.5", None, 64_000),
        ("claude-saga-12", None, 64_000),
        ("qwen3-4.5b", None, 8192),
        (OLD, 9, 9),
        (BOUND, 100_000, 100_000),
        (endpoint(BOUND, output_limit=128_000), None, 128_000),
        (endpoint(OLD, output_limit=64_000), 100_000, 64_000),
        (endpoint("local", context_limit=32_000), None, 8192),
    ],
)
async def test_max_tokens(to, asked, limit):
    assert (await sent_with(to, max_output_tokens=asked))["max_tokens"] == limit


async def test_the_default_leaves_room_for_the_prompt_where_both_must_fit():
    async def limit(model, tokens):
        to = endpoint(model, output_limit=64_000, context_limit=200_000)
        return (await sent_with(to, user("word" * tokens)))["max_tokens"]

    assert await limit("claude-sonnet-4-0", 10) == await limit(OLD, 190_000) == 64_000
    assert 4096 < await limit("claude-sonnet-4-0", 80_000) < 64_000
    assert await limit("claude-sonnet-4-0", 190_000) == await limit("local", 190_000) == 4096


@pytest.mark.parametrize(
    ("to", "asked", "thinking", "effort"),
    [
        ("claude-3-5-sonnet-latest", "high", None, None),
        (endpoint("local", abilities=frozenset()), "high", None, None),
        ("local", None, None, None),
        ("local", "high", budget(6144), None),
        ("claude-3-7-sonnet-latest", "minimal", budget(1024), None),
        ("claude-opus-4-1", "max", budget(24_000), None),
        (OLD, "medium", budget(8192), None),
        (OLD, "none", {"type": "disabled"}, None),
        ("claude-sonnet-4-6", "minimal", ADAPTIVE, "low"),
        ("claude-opus-4-8", None, None, None),
        ("claude-opus-4-8", "max", ADAPTIVE, "max"),
        ("claude-sonnet-5", None, ADAPTIVE, None),
        ("claude-sonnet-5", "none", {"type": "disabled"}, None),
        ("claude-haiku-5-5", "none", {"type": "disabled"}, None),
        ("claude-sonnet-5-5", "none", {"type": "between_tools"}, None),
        ("claude-opus-5-5", "none", ADAPTIVE, "low"),
        ("claude-fable-5", "none", ADAPTIVE, "low"),
        ("claude-mythos-preview", "high", ADAPTIVE, "high"),
    ],
)
async def test_reasoning_effort(to, asked, thinking, effort):
    body = await sent_with(to, reasoning_effort=asked)
    assert body.get("thinking") == thinking
    assert body.get("output_config") == (effort and {"effort": effort})


@pytest.mark.parametrize(("limit", "thinking"), [(1024, None), (1025, budget(1024))])
async def test_a_budget_stays_below_the_output_limit(limit, thinking):
    body = await sent_with(OLD, reasoning_effort="high", max_output_tokens=limit)
    assert body.get("thinking") == thinking


@pytest.mark.parametrize(
    ("to", "settings", "temperature"),
    [
        (OLD, {"temperature": 0}, 0),
        (OLD, {"temperature": 1.5}, 1),
        ("local", {"temperature": 1.5}, 1.5),
        (OLD, {"temperature": 0, "reasoning_effort": "none"}, 0),
        (OLD, {"temperature": 0, "reasoning_effort": "low"}, None),
        (OLD, {"temperature": 0, "extra": {"thinking": budget(2000)}}, None),
        ("claude-opus-4-6", {"temperature": 0, "reasoning_effort": "low"}, None),
        ("claude-opus-4-7", {"temperature": 0}, None),
        (endpoint("alias", abilities=frozenset({Ability.TOOLS})), {"temperature": 0}, None),
    ],
)
async def test_temperature(to, settings, temperature):
    assert (await sent_with(to, **settings)).get("temperature") == temperature


@pytest.mark.parametrize(
    ("to", "asked", "choice", "thinks"),
    [
        (OLD, "none", "none", True),
        (OLD, "required", "any", False),
        ("claude-sonnet-5", "required", "any", True),
        ("claude-fable-5", "required", "auto", True),
        ("claude-opus-5-5", "required", "auto", True),
    ],
)
async def test_tool_choice(to, asked, choice, thinks):
    body = await sent_with(to, tool_choice=asked, reasoning_effort="low")
    assert (body["tool_choice"], "thinking" in body) == ({"type": choice}, thinks)


async def test_extra_fields_replace_or_remove_ours():
    extra = {"top_k": 3, "max_tokens": 2000, "temperature": 1, "system": None}
    body = await sent_with(OLD, temperature=0, reasoning_effort="high", extra=extra)
    assert {name: body.get(name) for name in extra} == extra
    assert "system" not in body
    assert body["thinking"] == budget(1500)


async def test_extra_tools_and_output_config_join_ours():
    extra = {"tools": [SEARCH], "output_config": {"task_budget": 1}}
    body = await sent_with(BOUND, reasoning_effort="low", extra=extra)
    assert [tool["name"] for tool in body["tools"]] == ["web_search", "read"]
    assert body["output_config"] == {"effort": "low", "task_budget": 1}
    own = {"type": "text_editor_20250728", "name": "read"}
    assert (await sent_with(OLD, extra={"tools": [own]}))["tools"] == [own]


async def test_extra_tools_that_are_not_a_list_are_named():
    with pytest.raises(InvalidInputError, match=r"Expected `array.*\$\.tools"):
        await sent_with(OLD, extra={"tools": SEARCH})


WIDE_TURN = (user("Go", "on"), assistant(*(call(f"c{number}") for number in range(10))))


async def test_after_a_turn_of_many_blocks_the_last_request_is_marked_too():
    body = await sent_with(OLD, *WIDE_TURN)
    assert breakpoints(body) == [MARK] * 4
    assert body["messages"][0]["content"][1]["cache_control"] == MARK
    assert breakpoints(await sent_with(OLD, *WIDE_TURN, assistant(call()))) == [MARK] * 3


async def test_the_host_may_lengthen_caching_turn_it_off_or_place_its_own_breakpoints():
    async def marks(**extra):
        return breakpoints(await sent_with(OLD, *WIDE_TURN, extra=extra))

    hour = MARK | {"ttl": "1h"}
    assert await marks(cache_control=hour) == [hour] * 4
    assert await marks(cache_control=None) == []
    assert await marks(tools=[SEARCH | {"cache_control": hour}]) == [hour, MARK]
