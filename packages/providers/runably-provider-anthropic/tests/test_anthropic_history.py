"""What goes back to the model, and what must not. The replies are synthetic."""

import gc
import weakref
from unittest.mock import patch

import pytest
from anthropic_support import (
    BOUND,
    OLD,
    assistant,
    begin,
    body_of,
    call,
    delta,
    end,
    endpoint,
    exchange,
    outline,
    reply_from,
    reply_to,
    sse,
    start,
    stop,
    streamed,
    thinking,
    tool_use,
    user,
)
from msgspec.structs import replace

from runably_llm import EncodingCache
from runably_llm_http import safe_call_id, safe_tool_name
from runably_models import (
    AbortReason,
    FilePart,
    ImagePart,
    ModelSettings,
    Opaque,
    ReasoningPart,
    SystemPrompt,
    ToolAborted,
    ToolFailure,
    ToolSpec,
    ToolSuccess,
)
from runably_provider_anthropic import _history

HI = user("Hi")
REDACTED = {"type": "redacted_thinking", "data": "secret"}
SEARCH = {"type": "server_tool_use", "id": "srv_1", "name": "web_search", "input": {"query": "a"}}
FOUND = {"type": "web_search_tool_result", "tool_use_id": "srv_1", "content": [{"url": "b"}]}
PAUSE = end("pause_turn", container={"id": "box"})


def text(words):
    return {"type": "text", "text": words}


async def contents(*messages, **request):
    return [message["content"] for message in (await body_of(*messages, **request))["messages"]]


async def thoughts(*messages, **request):
    sent = await contents(*messages, **request)
    return [block["thinking"] for blocks in sent for block in blocks if "thinking" in block]


async def test_calls_and_results():
    reply = assistant(
        call("functions.a:0", "a.b", {"x": 1}),
        "Afterwards",
        call("b", result=ToolFailure(" ")),
        call("c", result=ToolAborted("No.", reason=AbortReason.DENIED)),
    )
    _, (said, first, *_), results = await contents(HI, reply)
    odd_id = safe_call_id("functions.a:0")
    assert (said, first) == (text("Afterwards"), tool_use(odd_id, safe_tool_name("a.b"), x=1))
    assert results == [
        {"type": "tool_result", "tool_use_id": odd_id, "content": "done"},
        {"type": "tool_result", "tool_use_id": "b", "content": "[No output.]", "is_error": True},
        {"type": "tool_result", "tool_use_id": "c", "content": "No.", "is_error": True},
    ]


async def test_attachments_in_a_message_and_in_a_result():
    attachments = (
        ImagePart("image/png", b"GIF89a"),
        FilePart("a.pdf", "application/pdf", b"%PDF-1"),
        FilePart("a.png", "image/png", b"notes"),
        ImagePart("image/gif", b"GIF89a".ljust(4_000_000)),
    )
    reply = assistant(call(result=ToolSuccess("", attachments=attachments)))
    shown, _, [result] = await contents(user(*attachments), reply)
    image, pdf, notes, too_large = shown
    assert result["content"] == shown
    assert image == {
        "type": "image",
        "source": {"type": "base64", "media_type": "image/gif", "data": "R0lGODlh"},
    }
    assert (pdf["type"], pdf["title"], pdf["source"]["data"]) == ("document", "a.pdf", "JVBERi0x")
    assert notes["text"].endswith("\nnotes")
    assert "larger than 3,932,160 bytes" in too_large["text"]


async def test_any_history_becomes_one_that_is_accepted():
    foreign = ReasoningPart("Theirs", Opaque("google", OLD, {"block": REDACTED}))
    history = (
        assistant("Summary"),
        assistant(ReasoningPart("Unsigned"), foreign, " ", "Half "),
        user(" "),
        user("One\ud800"),
        await reply_to([HI], thinking()),
        user("Two"),
        await reply_to([HI], "Three", thinking()),
    )
    sent = (await body_of(*history))["messages"]
    assert [(m["role"][0], *(block["text"] for block in m["content"])) for m in sent] == [
        ("u", "[Continue.]"),
        ("a", "Summary"),
        ("u", "[Continue.]"),
        ("a", "Half "),
        ("u", "One\ufffd"),
        ("u", "Two"),
        ("a", "Three"),
        ("u", "[Continue.]"),
    ]


@pytest.mark.parametrize("model", [OLD, BOUND])
async def test_a_reply_goes_back_verbatim_and_in_order_to_its_own_model_alone(model):
    blocks = [thinking(""), REDACTED, text("A"), SEARCH, FOUND, thinking(" B\n"), tool_use(b=1.5)]
    blocks += [thinking("C"), tool_use("toolu_2")]
    reply = await reply_to([HI], *blocks, to=model)
    assert (await contents(HI, reply, to=model))[1] == blocks
    for other in ("claude-opus-5-5", endpoint(model, provider="gateway")):
        assert (await outline(HI, reply, to=other))[1] == "a: text tool_use tool_use"


@pytest.mark.parametrize(("model", "kept"), [(OLD, []), ("local", ["Hm"])])
async def test_unsigned_reasoning_goes_back_only_to_a_model_that_signs_none(model, kept):
    reply = await reply_to([HI], thinking(signature=""), tool_use(), to=model)
    assert await thoughts(HI, reply, to=model) == kept


@pytest.mark.parametrize(
    ("model", "served_by", "bound"),
    [(OLD, OLD, False), ("claude-fable-5", None, False), (BOUND, None, True), ("a", BOUND, True)],
)
async def test_a_changed_prefix_voids_a_bound_signature(model, served_by, bound):
    setup = {"to": model, "system": SystemPrompt(("A",)), "cache": EncodingCache()}
    history = [HI]
    for word in ("one", "two"):
        blocks = thinking(word), tool_use(word)
        history.append(await reply_to(history, *blocks, served_by=served_by, **setup))
    _, first, second = history
    edited = replace(first, parts=(first.parts[0], call("one", result=ToolSuccess("Pruned"))))

    async def lost(*history, **changes):
        had = [message.parts[0].text for message in history[1:]]
        kept = await thoughts(*history, **setup | changes)
        assert kept == await thoughts(*history, **setup | changes | {"cache": EncodingCache()})
        return [word for word in had if word not in kept]

    harmless = ModelSettings(reasoning_effort="max", extra={"cache_control": None})
    assert await lost(*history) == await lost(*history, settings=harmless) == []
    both, last = (["one", "two"], ["two"]) if bound else ([], [])
    assert await lost(*history, system=SystemPrompt(("B",))) == both
    assert await lost(*history, settings=ModelSettings(extra={"system": "B"})) == both
    assert await lost(*history, tools=[ToolSpec("new", "", {})]) == both
    assert await lost(user("Summary"), first, second) == both
    assert await lost(HI, edited, second) == await lost(HI, second) == last
    assert await lost(*history) == []


async def test_reasoning_after_a_change_is_bound_to_what_was_sent_then():
    changed = {"to": BOUND, "system": SystemPrompt(("New",))}
    history = [HI, await reply_to([HI], thinking("old"), "A", to=BOUND)]
    history.append(await reply_to(history, thinking("new"), "B", **changed))
    assert await thoughts(*history, **changed) == ["new"]
    assert await thoughts(*history, to=BOUND) == ["old"]


@pytest.mark.parametrize(
    ("between", "kept"),
    [
        ([text("")], 2),
        ([text("A"), text("B")], 0),
        ([text("A") | {"citations": [{}]}], 0),
        ([text("\n")], 0),
        ([{"type": "hologram"}], 0),
    ],
)
async def test_bound_reasoning_needs_the_blocks_before_it_in_its_own_reply_too(between, kept):
    reply = await reply_to([HI], thinking(), *between, thinking(), "Done", to=BOUND)
    assert len(await thoughts(HI, reply, to=BOUND)) == kept


async def test_a_budget_waits_for_the_end_of_a_turn_that_began_without_thinking():
    async def thinks(*history, to=OLD):
        settings = ModelSettings(reasoning_effort="low")
        return "thinking" in await body_of(HI, *history, to=to, settings=settings)

    own, plain = await reply_to([HI], REDACTED, tool_use()), assistant(call())
    assert await thinks(own, plain)
    assert not await thinks(plain)
    assert not await thinks(plain, user("Steer"), own)
    assert not await thinks(own, user("Steer"), plain)
    assert await thinks(plain, assistant("Done"), user("Next"))
    assert await thinks(plain, to="claude-opus-4-6")


async def test_a_pause_is_resumed_as_it_is_and_in_its_container():
    setup = {"to": BOUND, "cache": EncodingCache()}
    paused = await reply_to([HI], thinking(), "A", SEARCH, ending=PAUSE, **setup)
    body = await body_of(HI, paused, **setup)
    assert body["messages"][-1]["content"] == [thinking(), text("A"), SEARCH]
    assert body["container"] == "box"

    rest = await reply_to([HI, paused], FOUND, thinking(), "B", **setup)
    assert await outline(HI, paused, rest, HI, **setup) == [
        "u: text",
        "a: thinking text server_tool_use",
        "a: web_search_tool_result thinking text",
        "u: text",
    ]
    assert (await body_of(HI, paused, rest, HI, **setup))["container"] == "box"


async def test_a_server_tool_beside_one_of_ours_runs_after_the_results():
    ending = end("tool_use", container={"id": "box"})
    mixed = await reply_to([HI], SEARCH, tool_use(), ending=ending)
    assert await outline(HI, mixed) == ["u: text", "a: server_tool_use tool_use", "u: tool_result"]
    assert (await body_of(HI, mixed))["container"] == "box"
    assert (await outline(HI, mixed, user("Stop")))[1] == "a: tool_use"


async def test_half_of_a_server_tools_exchange_is_never_sent():
    cache = EncodingCache()
    paused = await reply_to([HI], thinking(), "A", SEARCH, ending=PAUSE, cache=cache)
    rest = await reply_to([HI, paused], FOUND, "B", cache=cache)
    cut = start(1, **SEARCH), delta(1, "input_json_delta", partial_json='{"que'), stop(1)
    _, events = await exchange(sse(begin(), *streamed("A"), *cut, *end("max_tokens")))
    plain = ["u: text", "a: text", "u: text"]
    assert await outline(HI, paused, user("Stop"), cache=cache) == plain
    assert await outline(HI, rest, user("Compacted"), cache=cache) == plain
    assert await outline(HI, reply_from(events)) == plain
    assert await outline(HI, paused, to=BOUND) == plain
    assert await outline(HI, paused, assistant("Another model's")) == [*plain, *plain[1:]]


async def test_the_servers_own_compaction_goes_back():
    summary = {"content": "So far", "encrypted_content": "secret"}
    events = start(0, type="compaction"), delta(0, "compaction_delta", **summary), stop(0)
    _, events = await exchange(sse(begin(), *events, *end()))
    assert (await contents(HI, reply_from(events)))[1] == [{"type": "compaction", **summary}]


async def test_each_message_is_encoded_once_and_the_prefix_is_stable():
    setup, history, bodies = {"to": BOUND, "cache": EncodingCache()}, [HI], []
    with patch.object(_history, "Replay", wraps=_history.Replay) as replay:
        for number in range(4):
            history.append(await reply_to(history, thinking(), tool_use(f"t{number}"), **setup))
            bodies.append((await exchange([], messages=history, **setup))[0].content)
    assert replay.call_count == 4
    assert bodies[-1].count(b'"signature"') == 4
    assert all(bodies[-1].startswith(body.removesuffix(b"]}")) for body in bodies)


async def test_what_was_encoded_goes_with_its_run():
    cache, made = EncodingCache(), []

    class Watched(_history.Position):
        def __init__(self, head, **how):
            super().__init__(head, **how)
            made.append(weakref.ref(self))

    with patch.object(_history, "Position", Watched):
        await body_of(HI, cache=cache)
    assert made[0]()
    del cache
    gc.collect()
    gc.collect()
    assert not made[0]()
