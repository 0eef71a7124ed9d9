"""Traffic that was recorded from Bedrock, Azure and Vertex AI, and what replies cost."""

import base64
import json

import httpx
import msgspec
import pytest
from strict_converse import block, frame

from runably_sdk import (
    Error,
    ExitReason,
    FakeClock,
    ImagePart,
    LlmRequest,
    LoopConfig,
    Message,
    MockCatalog,
    ModelInfo,
    ModelRef,
    Price,
    ReasoningDelta,
    Role,
    RunablySDK,
    TextDelta,
    ToolCallDelta,
    tool,
)
from runably_sdk._providers import ProviderChoice, ProviderWiring

PROVIDERS = {
    "anthropic-messages": "vertex/claude-3-7-sonnet@20250219",
    "openai-chat": "azure-chat/m",
    "openai-responses": "azure/m",
}
NOVA = "bedrock/us.amazon.nova-2-lite-v1:0"
PROMPT = ("system", "developer")
REACH = {"api_key": "k", "base_url": "http://cloud.test/v1/projects/p/locations/l"}


@pytest.fixture(scope="module")
def recordings(shared):
    folders = ("azure", "bedrock", "vertex")
    paths = sorted(path for name in folders for path in shared.glob(f"wire/cloud/{name}/*.json"))
    return {path.stem: json.loads(path.read_bytes()) for path in paths}


def body_of(recording):
    response = recording["response"]
    return base64.b64decode(response.get("body_base64", "")) or response["body"].encode()


def answering(*bodies, status=200, size=None, sent=None):
    """An httpx client that gives these in turn, in pieces of that size."""
    waiting = list(bodies)

    async def pieces(body):
        for start in range(0, len(body), size or len(body)):
            yield body[start : start + (size or len(body))]

    def answer(request):
        if sent is not None:
            sent.append(json.loads(request.content))
        return httpx.Response(status, content=pieces(waiting.pop(0)))

    return httpx.AsyncClient(transport=httpx.MockTransport(answer))


async def events_from(model, body, request=None, **how):
    model = ModelRef.parse(model)
    async with answering(body, **how) as http:
        wiring = ProviderWiring(
            choices=(ProviderChoice(model.provider, **REACH),), http_client=http
        )
        client = await wiring.resolver(MockCatalog(), None, None).resolve(model)
        return [event async for event in client.stream(request or LlmRequest(messages=[]))]


def gist(events):
    def only(kind):
        return [event for event in events if isinstance(event, kind)]

    if isinstance(last := events[-1], Error):
        return {"error": last.error.kind}
    return {
        "text": "".join(event.text for event in only(TextDelta)),
        "reasoning": "".join(event.text for event in only(ReasoningDelta)),
        "tool_calls": [
            {"id": call.call_id, "name": call.name, "arguments": call.arguments}
            for call in only(ToolCallDelta)
        ],
        "finish": last.finish,
        "usage": msgspec.to_builtins(last.usage),
    }


@pytest.mark.slow
@pytest.mark.parametrize("size", [None, 1], ids=["whole", "byte-by-byte"])
async def test_every_recording_gives_what_it_should(recordings, size):
    assert len(recordings) >= 39
    for name, each in recordings.items():
        model, status = PROVIDERS.get(each["dialect"], NOVA), each["response"]["status"]
        events = await events_from(model, body_of(each), status=status, size=size)
        expect = {key: value for key, value in each["expect"].items() if key != "finish_raw"}
        kept = repr([event.opaque for event in events if isinstance(event, ReasoningDelta)])
        assert all(opaque in kept for opaque in expect.pop("opaque", ())), name
        assert gist(events) == expect, name


def calls_and_results(value):
    """The ids, names and arguments that tie a history together, in order, whatever its dialect."""
    if isinstance(value, list):
        return [found for each in value for found in calls_and_results(each)]
    if not isinstance(value, dict):
        return []
    ties = ("toolUseId", "call_id", "tool_call_id", "tool_use_id", "name", "input", "arguments")
    own = {key: value[key] for key in (*ties, "encrypted_content") if value.get(key) is not None}
    if isinstance(own.get("arguments"), str):
        own["arguments"] = json.loads(own["arguments"])
    if value.get("type") in ("tool_use", "function"):
        own["id"] = value["id"]
    inner = calls_and_results([value[key] for key in sorted(value) if key not in own])
    return [own, *inner] if own else inner


def replies(history):
    """Whole, but for an empty text and how a call's arguments are spaced."""
    own = [each for each in history if each.get("role") == "assistant"]
    return json.loads(
        json.dumps([{key: value for key, value in each.items() if value} for each in own]),
        object_hook=lambda each: each | {"arguments": json.loads(each.get("arguments", "0"))},
    )


async def test_each_second_request_carries_what_the_service_accepted(recordings):
    seconds = [name for name in recordings if name.endswith(".2")]
    assert len(seconds) >= 7
    for name in seconds:
        first, second, sent = recordings[f"{name[:-1]}1"], recordings[name], []
        model = PROVIDERS.get(first["dialect"], NOVA)
        [call] = first["expect"]["tool_calls"]

        def answer(
            location: str = "", latitude: str = "", longitude: str = "", x: int = 0, y: int = 0
        ):
            """Answer."""
            return "Fine."

        async with answering(body_of(first), body_of(second), sent=sent) as http:
            made = RunablySDK.builder().with_provider(model.partition("/")[0], **REACH)
            sdk = made.with_http(http).with_toolsets([tool(name=call["name"])(answer)]).build()
            run = await sdk.agent(model).prompt("Go.")
        assert run.text == second["expect"]["text"], name
        ours, theirs = (
            [
                each
                for each in body.get("messages") or body["input"]
                if each.get("role") not in PROMPT
            ]
            for body in (sent[1], second["request"]["body"])
        )
        # Some clients leave reasoning out, which is accepted too.
        if not any(each.get("type") == "reasoning" for each in theirs):
            ours = [each for each in ours if each.get("type") != "reasoning"]
        assert [each.get("role") for each in ours] == [each.get("role") for each in theirs], name
        assert calls_and_results(ours) == calls_and_results(theirs), name
        assert replies(ours) == replies(theirs), name


def frames(*events):
    return b"".join(frame(*event) for event in events)


def stop(reason, **usage):
    return ("messageStop", {"stopReason": reason}), ("metadata", usage)


HELLO = frames(*block(0, {"text": "Hello."}), *stop("end_turn"))


@pytest.mark.parametrize(
    ("body", "kind"),
    [
        (frame("throttlingException", {"message": "Too many tokens."}, "exception"), "rate_limit"),
        (frame("modelStreamErrorException", {"message": "Oops."}, "exception"), "server"),
        (
            frame("validationException", {"message": "Input is too long for it."}, "exception"),
            "context_overflow",
        ),
        (HELLO.replace(b"Hello", b"Jello"), "network"),
        (b"\0\0\0\1" + HELLO[4:], "network"),
        (HELLO[:150], "network"),
        (b"<html>Sign in first.</html>", "invalid_response"),
        (b"x" * 17_000_000, "network"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
async def test_a_converse_stream_that_fails(body, kind):
    assert gist(await events_from(NOVA, body)) == {"error": kind}


async def test_a_prompt_that_converse_cannot_carry_is_one_error_and_no_request():
    prompt = Message("m", Role.USER, (ImagePart.from_url("https://example.org/a.png"),), 0)
    request, sent = LlmRequest(messages=[prompt], prompts=frozenset({"m"})), []
    [only] = await events_from(NOVA, HELLO, request, sent=sent)
    assert (only.error.kind, sent) == ("invalid_request", [])


async def test_converse_blocks_that_are_cut_never_stopped_or_unknown():
    call = {"toolUseId": "1", "name": "look"}
    cut = frames(*block(0, {"toolUse": {"input": '{"a"'}}, call=call), *stop("max_tokens"))
    assert (gist(await events_from(NOVA, cut))["tool_calls"]) == []
    unstopped = block(0, None, {"reasoningContent": {"text": "Hm.", "signature": "s"}})[:-1]
    *_, mark, end = await events_from(
        NOVA, frames(("new", {}), *unstopped, stop("malformed_tool_use")[0])
    )
    assert (mark.opaque.data["signature"], end.fault) == ("s", "bad_generation")


def sse(*events):
    return "".join(f"data: {json.dumps(event)}\n\n" for event in events).encode()


def messages(ends=True, **usage):
    start = {
        "content": [{"type": "text", "text": "Hi."}],
        "usage": {"input_tokens": 10**6, **usage},
    }
    end = {"type": "message_delta", "delta": {"stop_reason": "end_turn"}}
    return "anthropic", sse({"type": "message_start", "message": start}, *[end] * ends)


def chat(tier=None, **usage):
    choice = {"delta": {"content": "Hi."}, "finish_reason": "stop"}
    usage = {"prompt_tokens": 10**6, **usage}
    return "openrouter", sse({"choices": [choice], "usage": usage, "service_tier": tier})


def responses(*kinds):
    said = {"type": "message", "content": [{"type": "output_text", "text": "Hi."}]}
    output = [*({"type": kind, "id": "1"} for kind in kinds), said]
    response = {"output": output, "usage": {"input_tokens": 10**6}}
    return "openai", sse({"type": "response.completed", "response": response})


def gemini(*parts, **more):
    candidate = {"content": {"parts": [*parts, {"text": "Hi."}]}, "finishReason": "STOP", **more}
    return "google", sse({"candidates": [candidate], "usageMetadata": {"promptTokenCount": 10**6}})


def converse(**more):
    writes = {"cacheWriteInputTokens": 10**6, "cacheDetails": [{"ttl": "1h", "inputTokens": 10**6}]}
    return "bedrock", frames(*block(0, {"text": "Hi."}), *stop("end_turn", usage=writes, **more))


AN_HOUR = {
    "cache_creation_input_tokens": 10**6,
    "cache_creation": {"ephemeral_1h_input_tokens": 10**6},
}


@pytest.mark.parametrize(
    ("reply", "cost"),
    [
        (messages(service_tier="standard", inference_geo="global"), 3),
        (messages(**AN_HOUR), 9),
        (messages(ends=False, **AN_HOUR), None),
        (messages(server_tool_use={"web_search_requests": 10}), 3.1),
        (messages(inference_geo="us"), None),
        (messages(iterations=[{"type": "message"}, {"type": "advisor_message"}]), None),
        (chat(cost=0.25), 0.25),
        (chat(cost=0.25, is_byok=True, cost_details={"upstream_inference_cost": 5}), 5.25),
        (chat(cost=0.25, is_byok=True), 3),
        (chat(cost={"total": 1}), 3),
        (chat("priority"), 7),
        (chat("scale"), None),
        (responses("web_search_call", "web_search_call"), 3.02),
        (responses("code_interpreter_call"), None),
        (gemini(groundingMetadata={"webSearchQueries": ["a", "b"]}), 3.02),
        (gemini({"toolCall": {"args": {"queries": ["a"]}}}), 3.01),
        (converse(), 6),
        (converse(serviceTier={"type": "priority"}), 14),
    ],
)
async def test_a_cost_is_whole_or_unknown(reply, cost):
    provider, body = reply
    price = Price(3, 15, cache_write=3.75, search=0.01, service_tiers=(("priority", Price(7, 30)),))
    async with answering(body) as http:
        made = RunablySDK.builder().with_provider(provider, **REACH).with_http(http)
        made.with_catalog(MockCatalog(ModelInfo(ModelRef(provider, "m"), price=price)))
        sdk = made.with_config(LoopConfig(max_retries=0)).build()
        run = await sdk.agent(f"{provider}/m").prompt("Go.")
    assert run.cost == (cost and pytest.approx(cost))


UNSPLIT = frames(
    *block(0, {"text": "Hi."}), *stop("end_turn", usage={"cacheWriteInputTokens": 10**6})
)


@pytest.mark.parametrize(
    ("reply", "cost"), [(messages(cache_creation_input_tokens=10**6), 9), (("bedrock", UNSPLIT), 6)]
)
async def test_writes_that_are_not_split_by_lifetime_last_as_long_as_was_asked(reply, cost):
    provider, body = reply
    an_hour = {"cache_control": {"type": "ephemeral", "ttl": "1h"}}
    own = {"prices": {"m": Price(3, 15, cache_write=3.75)}, "extra": an_hour}
    async with answering(body) as http:
        sdk = RunablySDK.builder().with_provider(provider, **REACH, **own).with_http(http).build()
        assert (await sdk.agent(f"{provider}/m").prompt("Go.")).cost == pytest.approx(cost)


@pytest.mark.parametrize(("budget", "text"), [(5, "Hi."), (2, "")])
async def test_a_reply_that_broke_off_has_no_cost_but_its_prompt_counts_in_a_budget(budget, text):
    async with answering(messages(ends=False)[1], messages()[1]) as http:
        made = RunablySDK.builder().with_provider("anthropic", **REACH, prices={"m": Price(3, 15)})
        made.with_http(http).with_clock(FakeClock(autojump=True))
        sdk = made.with_config(LoopConfig(cost_budget=budget)).build()
        run = await sdk.agent("anthropic/m").prompt("Go.")
    assert (run.cost, run.error, run.exit is ExitReason.COMPLETED) == (None, None, bool(text))


async def test_a_hosts_own_price_keeps_a_budget_until_a_reply_has_none():
    def turn(tier):
        call = {"id": tier, "function": {"name": "look", "arguments": "{}"}}
        choice = {"delta": {"tool_calls": [call]}, "finish_reason": "tool_calls"}
        return sse({"choices": [choice], "usage": {"prompt_tokens": 10**6}, "service_tier": tier})

    async with answering(turn("default"), turn("scale")) as http:
        own = {"deployments": {"prod": "m"}, "prices": {"m": Price(2, 2)}}
        made = RunablySDK.builder().with_provider("azure-chat", **REACH, **own).with_http(http)
        sdk = made.with_config(LoopConfig(cost_budget=5)).build()
        run = await sdk.agent("azure-chat/prod").prompt("Go.")
    assert (run.usage.input_tokens, run.cost) == (2 * 10**6, None)
    assert "the cost budget cannot be kept" in run.error.message
