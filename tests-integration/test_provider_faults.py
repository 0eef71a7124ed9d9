"""Runs get past what providers refuse and garble. The errors' words here are approximate."""

import json
from itertools import pairwise

import httpx
import pytest
from scripted_provider import (
    chat,
    chat_call,
    gemini,
    hello,
    in_turn,
    messages,
    refusal,
    serving,
    stream,
)

from runably_sdk import (
    Ability,
    AgentDefinition,
    AgentTool,
    CompactionEnded,
    ErrorKind,
    ExitReason,
    FilePart,
    ImagePart,
    ModelInfo,
    ModelRef,
    RetryScheduled,
    TextPart,
)

LOCAL, GPT, CLAUDE = "openai-compatible/m", "openai/gpt-5.5", "anthropic/claude-sonnet-4-6"
GEMINI, MISTRAL = "google/gemini-3.5-flash", "bedrock/mistral.mistral-7b-instruct-v0:2"


def purge(days: int = 0) -> str:
    return f"Purged {days}."


def refusing(model, text, said, **fields):
    return lambda body: refusal(said, **fields) if text in json.dumps(body) else hello(model)


# fmt: off
REFUSALS = [
    # The model, its settings, what is refused, the refusal, and what goes in its place.
    (LOCAL, {}, "stream_options", "Unknown field 'stream_options'", ""),
    (LOCAL, {"temperature": 0}, "temperature", "'temperature' does not support 0", ""),
    (LOCAL, {"tool_choice": "auto"}, "tool_choice", "tool_choice is not supported", ""),
    (LOCAL, {"max_output_tokens": 900}, '"max_tokens', "Unsupported parameter: 'max_tokens'. "
     "Use 'max_completion_tokens' instead.", '"max_completion_tokens": 900'),
    (LOCAL, {"max_output_tokens": 900}, '_tokens"', "max_tokens: extra inputs not permitted", ""),
    (LOCAL, {"max_output_tokens": 9000}, "9000", "gpt-4-0613: max_tokens is too large: 9000. It "
     "supports at most 4,096 completion tokens.", '"max_tokens": 4096'),
    (LOCAL, {"max_output_tokens": 9000}, "9000", "`max_tokens` must be at most `8192`, which is "
     "less than the `context_window`", '"max_tokens": 8192'),
    (GPT, {"max_output_tokens": 5}, 'tokens": 5', "Invalid 'max_output_tokens': Expected a value "
     ">= 16, but got 5.", '"max_output_tokens": 16'),
    (GEMINI, {"max_output_tokens": 9000}, "9000", "maxOutputTokens is 9000 but the range is from 1 "
     "(inclusive) to 8193 (exclusive).", '"maxOutputTokens": 8192'),
    (CLAUDE, {}, "64000", "max_tokens: 64000 > 32000, the maximum allowed", '"max_tokens": 32000'),
    (GPT, {"reasoning_effort": "max"}, '"max"', "'reasoning.effort' does not support 'max'. "
     "Supported values are: 'none', 'low', 'high' and 'xhigh'.", '"xhigh"'),
    (LOCAL, {"reasoning_effort": "low"}, "effort", "No reasoning_effort, be it low or high.", ""),
    (LOCAL, {"reasoning_effort": "none"}, '"none"', "Reasoning is mandatory.", '"low"'),
    (LOCAL, {"reasoning_effort": "high"}, "effort", "reasoning_effort is `none` or `default`", ""),
    (GPT, {"reasoning_effort": "low"}, "summary", "Your organization must be verified to generate "
     "reasoning summaries.", '"effort": "low"'),
    (GPT, {}, "include", "Encrypted content is not supported with this model.", ""),
    (CLAUDE, {}, "cache_control", "cache_control: Extra inputs are not permitted", ""),
    (CLAUDE, {}, "eager_input", "tools.0.eager_input_streaming: Extra inputs", "purge"),
    (CLAUDE, {"reasoning_effort": "low"}, "display", "thinking.display: Extra inputs", "adaptive"),
    ("deepseek/d", {}, '"role": "system"', "System role not supported", "Noted."),
    ("google/gemma-3-27b-it", {}, "systemInstruction", "Developer instruction is not enabled for "
     "models/gemma-3-27b-it", "House rules."),
    (MISTRAL, {}, '"system"', "This model doesn't support system messages.", "House rules."),
    (GEMINI, {}, "thinkingConfig", "include_thoughts is only enabled when thinking is", ""),
    (GPT, {}, "store", "Unrecognized request argument supplied: store", ""),
    (LOCAL, {"reasoning_effort": "minimal"}, "minimal", 'invalid think value: "minimal" (must be '
     '"high", "medium", "low", true, or false)', '"low"'),
    (LOCAL, {"max_output_tokens": 9000}, "9000", "max_tokens exceeds the limit of 4096", "4096"),
    (LOCAL, {"max_output_tokens": 9000}, "9000", "max_tokens must be in 1-8192", "8192"),
    (LOCAL, {"max_output_tokens": 9000}, "9000", "max_tokens的范围是1到8192", "8192"),
    (LOCAL, {"max_output_tokens": 9000}, "9000", "max_tokens is too large", "4500"),
    (MISTRAL, {"max_output_tokens": 9000}, "9000", "The maximum tokens you requested exceeds the "
     "model limit of 8192. Try again with a lower value.", '"maxTokens": 8192'),
]
# fmt: on


@pytest.mark.parametrize(("model", "settings", "text", "said", "instead"), REFUSALS)
async def test_what_is_refused_gives_way_and_is_remembered(model, settings, text, said, instead):
    async with serving(model, refusing(model, text, said), tools=[purge], **settings) as served:
        assert (await served.send()).text == "Hello."
        refused = len(served.bodies) - 1
        assert len(served.only(RetryScheduled)) == refused > 0
        assert (await served.send(conversation="other")).text == "Hello."
    assert len(served.bodies) == refused + 2
    assert instead in json.dumps(served.bodies[-1])


@pytest.mark.parametrize(
    ("status", "said", "kept"),
    [
        (500, "Unsupported param: temperature", False),
        (404, "No endpoints found that support the provided 'temperature' value.", False),
        (500, "The worker died while it applied the temperature.", True),
    ],
)
async def test_a_field_may_be_refused_under_another_status(status, said, kept):
    answer = in_turn(refusal(said, status), chat("Hello."))
    async with serving(LOCAL, answer, temperature=1) as served:
        assert (await served.send()).text == "Hello."
    assert ("temperature" in served.bodies[1]) is kept


async def test_a_server_that_knows_store_is_always_told_not_to():
    said = "Items are not persisted when `store` is set to false. Try again with `store` as true."
    async with serving(GPT, lambda _: refusal(said)) as served:
        await served.send()
    assert [body["store"] for body in served.bodies] == [False]


@pytest.mark.parametrize(("model", "sent"), [(LOCAL, [8000, None]), (CLAUDE, [8000, 4000])])
async def test_a_limit_that_fills_the_window_is_no_reason_to_compact(model, sent):
    said = (
        "This model's maximum context length is 8000 tokens. However, you requested 8020 tokens "
        "(20 in the messages, 8000 in the completion). Please reduce the length of the messages."
    )
    async with serving(
        model, in_turn(refusal(said), hello(model)), max_output_tokens=8000
    ) as served:
        assert (await served.send()).text == "Hello."
    assert [body.get("max_tokens") for body in served.bodies] == sent


@pytest.mark.parametrize("model", [LOCAL, CLAUDE, GPT, GEMINI])
async def test_turns_alternate_in_any_dialect(model):
    def answer(body):
        history = body.get("messages") or body.get("input") or body["contents"]
        roles = [each["role"] for each in history if each["role"] != "system"]
        if len(served.bodies) == 1:
            return refusal("Wrong key.", 401)
        if any(first == second for first, second in pairwise(roles)):
            return refusal("User messages should alternate with assistant messages.")
        return hello(model)

    async with serving(model, answer) as served:
        await served.send()
        assert [(await served.send()).text for _ in range(2)] == ["Hello."] * 2
    assert len(served.bodies) == 4


@pytest.mark.parametrize(
    ("first", "field"),
    [
        (chat_call("purge"), "extra_content"),
        ({"reasoning": "Hm", **chat_call("purge")}, "reasoning"),
        ({"reasoning_details": [{"type": "x"}], **chat_call("purge")}, "reasoning_details"),
    ],
)
async def test_a_field_that_was_added_to_a_reply_gives_way(first, field):
    def answer(body):
        if f'"{field}"' in json.dumps(body):
            return refusal(f"'messages.2' : property '{field}' is unsupported")
        return chat("Hello." if body["messages"][2:] else first)

    async with serving("openai-compatible/gemini-3.5-flash", answer, tools=[purge]) as served:
        assert (await served.send()).text == "Hello."
    assert len(served.bodies) == 3


async def test_mistrals_signature_goes_back_on_its_thinking():
    thought = {"type": "thinking", "thinking": [{"type": "text", "text": "Hm"}]}
    signed = {"type": "thinking", "thinking": [], "signature": "c2ln"}
    answer = in_turn(chat({"content": [thought]}, {"content": [signed]}, "So."), chat("Hello."))
    async with serving("mistral/m", answer) as served:
        await served.send()
        await served.send()
    assert served.bodies[1]["messages"][2]["content"][0] == thought | {"signature": "c2ln"}


async def test_the_field_may_be_named_apart_from_the_message():
    answer = refusing(LOCAL, "temperature", "Not with this model.", param="temperature")
    async with serving(LOCAL, answer, temperature=1) as served:
        assert (await served.send()).text == "Hello."


@pytest.mark.parametrize(
    "settings",
    [{"extra": {"temperature": 9}}, {"tool_choice": "none"}, {"extra": {"max_tokens": 9000}}],
)
async def test_extra_and_an_order_never_give_way(settings):
    said = "temperature, tool_choice or max_tokens (at most 4096) is unsupported"
    async with serving(LOCAL, lambda _: refusal(said), tools=[purge], **settings) as served:
        assert (await served.send()).error.kind is ErrorKind.INVALID_REQUEST
    assert len(served.bodies) == 1


async def test_a_change_that_did_not_help_is_not_kept():
    def answer(body):
        said = "Your input {'temperature': 1, 'reasoning_effort': 'high'} is wrong."
        return refusal(said) if "reasoning_effort" in body else chat("Hello.")

    async with serving(LOCAL, answer, temperature=1, reasoning_effort="high") as served:
        assert (await served.send()).text == (await served.send()).text
    assert served.bodies[-1]["temperature"] == 1


async def test_an_effort_that_one_history_rules_out_is_kept_for_other_conversations():
    answer = in_turn(refusal("With thinking, a message must start so."), *map(chat, "abc"))
    async with serving(LOCAL, answer, reasoning_effort="high") as served:
        for conversation in ("c", "c", "other"):
            await served.send(conversation=conversation)
    assert [body.get("reasoning_effort") for body in served.bodies] == ["high", None, None, "high"]


async def test_a_provider_cannot_keep_the_search_going():
    def answer(body):
        return refusal(f"max_tokens must be at most {body['max_tokens'] - 1}")

    async with serving(LOCAL, answer, max_output_tokens=9000) as served:
        assert (await served.send()).exit is ExitReason.ERROR
    assert len(served.bodies) == 13


async def test_a_limit_that_the_prompt_leaves_no_room_for_is_dropped_for_that_run_alone():
    said = "'max_tokens' is too large: 8000. This model's maximum context length is 8192 tokens"
    answer = in_turn(refusal(said), chat("Hello."), chat("Hello."))
    async with serving(LOCAL, answer, max_output_tokens=8000) as served:
        assert (await served.send()).text == (await served.send()).text
    assert [body.get("max_tokens") for body in served.bodies] == [8000, None, 8000]


@pytest.mark.parametrize(
    ("asked", "toggle", "sent"),
    [
        ("max", None, "high"),
        ("medium", None, "high"),
        ("none", None, "low"),
        ("none", True, "none"),
    ],
)
async def test_the_catalog_comes_first(asked, toggle, sent):
    facts = {"output_limit": 500, "efforts": ("low", "high"), "reasoning_toggle": toggle}
    info, settings = ModelInfo(ModelRef("groq", "m"), **facts), {"max_output_tokens": 900}
    answer = in_turn(chat("Hello."))
    async with serving("groq/m", answer, info=info, reasoning_effort=asked, **settings) as served:
        await served.send()
    assert (served.bodies[0]["reasoning_effort"], served.bodies[0]["max_tokens"]) == (sent, 500)


async def test_turns_alternate_once_a_template_asks_and_each_request_extends_the_last():
    def answer(body):
        roles = [m["role"] for m in body["messages"] if m["role"] != "system"]
        if len(served.bodies) == 1:
            return refusal("Wrong key.", 401)
        wrong = roles != ["user", "assistant"] * (len(roles) // 2) + ["user"]
        return refusal("Conversation roles must alternate", 500) if wrong else chat("Hello.")

    async with serving(LOCAL, answer) as served:
        exits = [(await served.send()).exit for _ in range(3)]
    assert exits == [ExitReason.ERROR, ExitReason.COMPLETED, ExitReason.COMPLETED]
    *_, before, last = (body["messages"] for body in served.bodies)
    assert (len(served.bodies), last[: len(before)]) == (4, before)


async def test_reasoning_that_a_server_gives_but_does_not_take_stays_out():
    def answer(body):
        if "reasoning_content" in json.dumps(body):
            return refusal("property 'reasoning_content' is unsupported")
        return chat({"reasoning_content": "Hm"}, "Hello.")

    async with serving(LOCAL, answer) as served:
        assert [(await served.send()).text for _ in range(3)] == ["Hello."] * 3
    assert len(served.bodies) == 4


async def test_the_newest_image_is_shown_whatever_words_limit_their_number():
    def answer(body):
        many = json.dumps(body).count("data:image") > 1
        return refusal("At most 1 image(s) may be provided.") if many else chat("Seen.")

    async with serving(LOCAL, answer) as served:
        for mark in (b"abc", b"def", b"ghi"):
            await served.send([TextPart("See"), ImagePart("image/gif", b"GIF89a" + mark)])
            assert "data:image" in json.dumps(served.bodies[-1]["messages"][-1])
        asked = len(served.bodies)
        await served.send()
    assert len(served.bodies) == asked + 1


@pytest.mark.parametrize(("abilities", "sent"), [(None, False), ({Ability.IMAGES}, True)])
async def test_the_catalog_overrules_a_row_that_says_no_images(abilities, sent):
    info = ModelInfo(ModelRef("deepseek", "d"), abilities=abilities and frozenset(abilities))
    async with serving("deepseek/d", lambda _: chat("Seen."), info=info) as served:
        await served.send([TextPart("See"), ImagePart("image/gif", b"GIF89a")])
    assert ("data:image" in json.dumps(served.bodies)) is sent


async def test_extra_stays_with_its_provider():
    def answer(body):
        return refusal("Overloaded", 529) if body["model"].startswith("claude") else hello(GPT)

    config = {"fallback_models": ["anthropic/claude-haiku-4-5", GPT], "max_retries": 0}
    async with serving(CLAUDE, answer, config=config, extra={"top_k": 3}) as served:
        assert (await served.send()).text == "Hello."
    assert [body.get("top_k") for body in served.bodies] == [3, 3, None]


async def test_extra_does_not_follow_a_subagent_to_another_provider():
    def build(builder):
        builder.with_provider("openai", api_key="sk-1", base_url="http://127.0.0.1/v1")
        return builder.with_agents(AgentDefinition("helper", description="Helps.", model=GPT))

    call = chat_call("agent", '{"agent": "helper", "prompt": "Help."}')
    answer, extra = in_turn(chat(call), hello(GPT), chat("Hello.")), {"top_k": 3}
    async with serving(LOCAL, answer, tools=[AgentTool()], build=build, extra=extra) as served:
        assert (await served.send()).text == "Hello."
    assert [body.get("top_k") for body in served.bodies] == [3, None, 3]


async def test_extra_does_not_reach_a_fallback_that_summarises():
    def answer(body):
        if body["model"] == "m":
            return refusal("Overloaded", 529)
        return refusal("prompt is too long") if len(str(body)) > 20_000 else chat("Fine.")

    config = {"fallback_models": ["groq/other"], "max_retries": 0}
    async with serving(LOCAL, answer, config=config, extra={"top_k": 3}) as served:
        for _ in range(7):
            assert (await served.send("word " * 700)).text == "Fine."
    assert any("Write one summary" in str(body) for body in served.bodies)
    assert {body["model"] for body in served.bodies if "top_k" in body} == {"m"}


@pytest.mark.parametrize(
    ("model", "bad"),
    [
        (LOCAL, lambda: refusal("No such tool.", code="tool_use_failed")),
        (LOCAL, lambda: chat(finish="insufficient_system_resource")),
        (GEMINI, lambda: gemini("I will", finish="MALFORMED_FUNCTION_CALL")),
        (CLAUDE, lambda: messages('{"a":', stop="schema_enforcement_failed")),
    ],
)
async def test_a_garbled_reply_or_an_outage_is_asked_for_again_but_not_for_ever(model, bad):
    async with serving(model, in_turn(bad(), hello(model))) as served:
        assert (await served.send()).text == "Hello."
    assert served.bodies[0] == served.bodies[1]
    async with serving(model, lambda _: bad(), config={"max_retries": 2}) as served:
        assert (await served.send()).error.kind in (ErrorKind.BAD_GENERATION, ErrorKind.SERVER)
    assert len(served.bodies) == 3


@pytest.mark.parametrize("before", [[], [{"choices": [{"delta": {"reasoning": "Hm"}}]}]])
@pytest.mark.parametrize(
    ("said", "wait"),
    [
        ("Please try again in 1m2.5s.", 62.5),
        ("Please try again in 250ms.", 0.25),
        ("Retry after 40 seconds", 40),
        ("Please wait 1 minute before retrying.", 60),
    ],
)
async def test_a_wait_in_an_errors_text_is_obeyed(before, said, wait):
    limited = stream(*before, {"error": {"message": f"Rate limit reached. {said}"}})
    async with serving(LOCAL, in_turn(limited, chat("Hello."))) as served:
        assert (await served.send()).text == "Hello."
    assert [event.delay for event in served.only(RetryScheduled)] == [wait]


@pytest.mark.parametrize(
    ("delta", "done", "kind"),
    [
        ("Hello.", True, None),
        ("Hello.", False, ErrorKind.NETWORK),
        ({"reasoning": "Hm"}, True, ErrorKind.NETWORK),
        (chat_call("purge", '{"days": 1}'), True, None),
        (chat_call("purge", "{}"), True, None),
        (chat_call("purge", ""), True, ErrorKind.NETWORK),
        ({"content": "So", **chat_call("pur", "")}, True, ErrorKind.NETWORK),
        (chat_call("purge", '{"days": 1'), True, ErrorKind.NETWORK),
    ],
)
async def test_done_stands_for_a_finish_reason_only_after_a_whole_reply(delta, done, kind):
    answer = in_turn(chat(delta, finish=None, done=done), chat("Hello."))
    async with serving(LOCAL, answer, tools=[purge], config={"max_retries": 0}) as served:
        run = await served.send()
    assert (run.error and run.error.kind) is kind


async def test_done_at_the_output_limit_is_no_answer():
    answer = in_turn(chat("Hel", finish=None, read=9))
    async with serving(LOCAL, answer, max_output_tokens=5) as served:
        assert (await served.send()).error.kind is ErrorKind.OUTPUT_LIMIT


async def test_a_continuation_repeats_the_request_with_its_token():
    halves = [gemini(text, finish="CONTINUATION", continuationToken=text) for text in "ab"]
    async with serving(GEMINI, in_turn(*halves, gemini("c"), gemini("d"))) as served:
        assert [(await served.send()).text for _ in range(2)] == ["abc", "d"]
    assert [body.pop("continuationToken", None) for body in served.bodies] == [None, "a", "b", None]
    assert served.bodies[0] == served.bodies[1] == served.bodies[2]
    async with serving(GEMINI, in_turn(gemini("a", finish="CONTINUATION"))) as served:
        assert (await served.send()).error.kind is ErrorKind.OUTPUT_LIMIT


def _placeholders():
    def part(index, kind, **fields):
        return {"type": f"content_block_{kind}", "index": index, **fields}

    use = {"type": "tool_use", "id": "t", "name": "purge", "input": {}}
    pieces = [{"type": "input_json_delta", "partial_json": text} for text in ("{}", '{"days":9}')]
    end = {"type": "message_delta", "delta": {"stop_reason": "tool_use"}}
    start = part(0, "start", content_block=use)
    yield CLAUDE, stream(start, *(part(0, "delta", delta=each) for each in pieces), end)
    blank = {"id": "t", "name": "purge", "args": {}}
    for rest in (blank | {"args": {"days": 9}}, {"args": {"days": 9}}):
        yield GEMINI, gemini({"functionCall": blank}, {"functionCall": rest})
    yield LOCAL, chat(chat_call("purge", "{}"), chat_call(None, '{"days":9}'))


@pytest.mark.parametrize(("model", "reply"), [*_placeholders()])
async def test_a_placeholder_never_runs(model, reply):
    async with serving(model, in_turn(reply, hello(model)), tools=[purge]) as served:
        await served.send()
    sent = json.dumps(served.bodies[1])
    assert (sent.count("Purged 9."), sent.count("Purged")) == (1, 1)


@pytest.mark.parametrize("signed", [{"google": {"thought_signature": "c2ln"}}, None])
async def test_a_calls_signature_goes_back_over_chat_completions(signed):
    answer = in_turn(chat(chat_call("purge", extra_content=signed)), chat("Hello."))
    async with serving("openai-compatible/gemini-3.5-flash", answer, tools=[purge]) as served:
        await served.send()
    stand_in = {"google": {"thought_signature": "skip_thought_signature_validator"}}
    assert served.bodies[1]["messages"][-2]["tool_calls"][0]["extra_content"] == (
        signed or stand_in
    )


@pytest.mark.parametrize(
    ("name", "leads"), [("gpt-6.1", False), ("gpt-6.2", True), ("gpt-7", True)]
)
async def test_the_system_prompt_goes_where_it_is_cached(name, leads):
    async with serving(f"openai/{name}", lambda _: hello(GPT)) as served:
        await served.send()
    body = served.bodies[0]
    assert ("House" in str(body["input"][0]), "instructions" in body) == (leads, not leads)


@pytest.mark.parametrize(("known", "sent"), [(None, 32_768), (8000, 8000)])
async def test_a_limit_is_sent_where_the_default_is_small(known, sent):
    info = ModelInfo(ModelRef("together", "m"), output_limit=known)
    async with serving("together/m", lambda _: chat("Hello."), info=info) as served:
        await served.send()
    assert served.bodies[0]["max_tokens"] == sent


def ollama(window, reply=lambda: "Fine."):
    """As Ollama does, it drops the oldest messages, and then cuts what is left."""

    def answer(body):
        sizes = [len(json.dumps(message)) // 4 for message in body["messages"]]
        while sum(sizes) > window and len(sizes) > 1:
            del sizes[0]
        return chat(reply(), read=min(sum(sizes), window))

    return answer


def loaded(window):
    def answer(request):
        assert request.url.path == "/api/ps"
        models = [{"name": "other"}, {"name": "m:latest", "context_length": window}]
        return httpx.Response(200, json={"models": models})

    return answer


@pytest.mark.parametrize("on_get", [loaded(4096), None])
async def test_ollama_never_completes_on_a_prompt_that_it_cut_nor_runs_its_calls(on_get):
    ran = []

    def wipe() -> None:
        ran.append(1)

    answer = ollama(4096, lambda: chat_call("wipe"))
    async with serving(
        "ollama/m", answer, tools=[wipe], on_get=on_get, system="rule " * 9000
    ) as served:
        run = await served.send()
    assert (run.exit, ran) == (ExitReason.CONTEXT_LIMIT, [])
    assert "OLLAMA_CONTEXT_LENGTH" in run.error.message


@pytest.mark.parametrize("window", [512, 5000])
async def test_a_small_cut_is_seen_in_a_window_of_any_size(window):
    async with serving("ollama/m", ollama(window), on_get=loaded(window), system="") as served:
        assert (await served.send("longword" * (window // 2 + 9))).exit is ExitReason.CONTEXT_LIMIT


async def test_a_conversation_that_outgrows_ollamas_window_is_compacted_at_once():
    async with serving("ollama/m", ollama(8192), on_get=loaded(8192)) as served:
        for _ in range(12):
            assert (await served.send("word " * 700)).text == "Fine."
            assert len(json.dumps(served.bodies[-1]["messages"])) // 4 <= 8192
    assert [event.error for event in served.only(CompactionEnded)] == [None]


@pytest.mark.parametrize(("model", "window"), [("ollama/m", 131_072), (LOCAL, 4096)])
async def test_a_low_count_proves_nothing_in_a_large_window_or_elsewhere(model, window):
    async with serving(model, lambda _: chat("Fine.", read=4096), on_get=loaded(window)) as served:
        assert (await served.send("word " * 9000)).text == "Fine."


@pytest.mark.parametrize("in_a_result", [True, False])
async def test_files_and_results_count_towards_ollamas_window(in_a_result):
    def read() -> str:
        return "word " * 5000

    first = [chat(chat_call("read"), read=50)] if in_a_result else []
    file = [] if in_a_result else [FilePart("a.txt", "text/plain", read().encode())]
    answer, config = in_turn(*first, chat("What?", read=50)), {"max_turns": len(first) + 1}
    async with serving("ollama/m", answer, tools=[read], config=config) as served:
        run = await served.send([TextPart("Read."), *file])
    assert (run.exit, run.partial_text) == (ExitReason.CONTEXT_LIMIT, "")


async def test_a_call_from_ollama_does_not_run_if_the_reply_breaks_off_before_its_usage():
    broken = chat(chat_call("purge", '{"days": 1}'), finish=None, done=False)
    async with serving("ollama/m", in_turn(broken, chat("Hello.")), tools=[purge]) as served:
        assert (await served.send()).text == "Hello."
    assert "Purged" not in json.dumps(served.bodies)
