"""Tools that the provider runs, and attachments that it fetches."""

import json

import httpx
import pytest
from scripted_provider import (
    chat,
    gemini,
    hello,
    in_turn,
    messages,
    refusal,
    responses,
    serving,
)

from runably_sdk import (
    AgentDefinition,
    CodeExecution,
    ErrorKind,
    FilePart,
    ImagePart,
    InvalidInputError,
    PermissionRules,
    ProviderCall,
    ProviderResult,
    ProviderToolCalled,
    ProviderToolReturned,
    Source,
    TextPart,
    ToolPolicy,
    ToolsMissing,
    WebFetch,
    WebSearch,
)

GPT, CLAUDE, GEMINI = "openai/gpt-5.5", "anthropic/claude-sonnet-4-6", "google/gemini-3.5-flash"
ROUTED = "router/m"
MODELS = {"anthropic-messages": CLAUDE, "gemini": GEMINI, "openai-responses": GPT}
PAGE = Source("https://example.org/a", "A page")
CITED = {"url": PAGE.url, "title": PAGE.title}
ONLY = {"allowed_domains": ["example.org"]}
SEARCH = {"type": "server_tool_use", "id": "s1", "name": "web_search", "input": {"query": "q"}}
FOUND = {"type": "web_search_tool_result", "tool_use_id": "s1", "content": [CITED]}
CITING = {"type": "text", "text": "So.", "citations": [CITED, {"document_title": "No URL"}]}


def save(note: str) -> str:
    return "Saved."


async def stored(served, *kinds):
    parts = (part for each in (await served.sdk.state("c")).messages for part in each.parts)
    return [part for part in parts if isinstance(part, kinds)]


@pytest.mark.parametrize(
    ("model", "tool", "offered"),
    [
        (CLAUDE, WebSearch(**ONLY), {"type": "web_search_20250305", "name": "web_search", **ONLY}),
        (CLAUDE, WebFetch(), {"type": "web_fetch_20250910", "name": "web_fetch"}),
        (CLAUDE, CodeExecution(), {"type": "code_execution_20250825", "name": "code_execution"}),
        (GPT, WebSearch(**ONLY), {"type": "web_search", "filters": ONLY}),
        (GPT, CodeExecution(), {"type": "code_interpreter", "container": {"type": "auto"}}),
        (GEMINI, WebSearch(), {"googleSearch": {}}),
        (GEMINI, WebFetch(), {"urlContext": {}}),
        (GEMINI, CodeExecution(), {"codeExecution": {}}),
        (ROUTED, WebSearch(**ONLY), {"type": "openrouter:web_search", "parameters": ONLY}),
    ],
)
async def test_each_is_offered_beside_the_agents_own(model, tool, offered):
    async with serving(model, lambda _: hello(model), tools=[save, tool, tool]) as served:
        await served.send()
    [body] = served.bodies
    assert (offered in body["tools"], len(body["tools"])) == (True, 2)
    assert ("includeServerSideToolInvocations" in str(body)) is (model == GEMINI)


@pytest.mark.parametrize(
    ("model", "tool"),
    [
        ("groq/m", WebSearch()),
        ("cohere/m", WebSearch()),
        (ROUTED, CodeExecution()),
        (GPT, WebFetch()),
        (GEMINI, WebSearch(**ONLY)),
        ("google/gemini-2.5-pro", WebSearch()),
    ],
)
async def test_elsewhere_it_is_refused_before_any_request(model, tool):
    async with serving(model, in_turn(), tools=[save, tool]) as served:
        error = (await served.send()).error
    assert (error.kind, served.bodies) == (ErrorKind.CONFIGURATION, [])
    assert f"{type(tool).__name__}()" in error.message


@pytest.mark.parametrize(
    ("rules", "left"),
    [
        ({}, ["web_search", "code_execution"]),
        ({"deny": ["custom(web_search)"]}, ["code_execution"]),
        ({"ask": ["custom(code_*)"]}, ["web_search"]),
        ({"deny": ["url(example.org)"]}, ["code_execution"]),
        ({"ask": ["url(*)"]}, ["code_execution"]),
    ],
)
async def test_a_rule_that_the_provider_could_not_keep_withholds_the_tool(rules, left):
    def build(builder):
        return builder.with_rules(PermissionRules(**rules))

    tools = [WebSearch(), CodeExecution()]
    async with serving(CLAUDE, lambda _: hello(CLAUDE), tools=tools, build=build) as served:
        await served.send()
    assert [tool["name"] for tool in served.bodies[0]["tools"]] == left
    assert len(served.only(ToolsMissing)) == 2 - len(left)


async def test_an_agents_policy_holds_for_them():
    def build(builder):
        return builder.with_agents(AgentDefinition("shy", tools=ToolPolicy(allow=())))

    async with serving(CLAUDE, lambda _: hello(CLAUDE), tools=[WebSearch()], build=build) as served:
        await served.send(agent="shy")
    assert "tools" not in served.bodies[0]


async def test_a_model_that_calls_one_as_a_function_is_told_so():
    call = {"type": "tool_use", "id": "t", "name": "web_search", "input": {}}
    answer = in_turn(messages(call, stop="tool_use"), hello(CLAUDE))
    async with serving(CLAUDE, answer, tools=[WebSearch()]) as served:
        assert (await served.send()).text == "Hello."
    assert "Only the model's provider" in str(served.bodies[1])


def test_equal_tools_are_one():
    assert len({WebSearch(), WebSearch(), WebFetch()}) == 2


@pytest.mark.parametrize("domains", ["example.org", ["https://example.org"], [""]])
def test_domains_are_checked(domains):
    with pytest.raises(InvalidInputError, match="must be a list such as"):
        WebSearch(allowed_domains=domains)


async def test_a_search_is_shown_stored_and_carried_over_a_pause():
    answer = in_turn(messages(SEARCH, stop="pause_turn"), messages(FOUND, CITING), hello(CLAUDE))
    async with serving(CLAUDE, answer, tools=[WebSearch()]) as served:
        assert (await served.send()).text == "So."
        await served.send()
        parts = await stored(served, ProviderCall, ProviderResult, Source)
    call, result = ProviderCall("s1", "web_search", {"query": "q"}), ProviderResult("s1", PAGE.url)
    assert parts == [call, result, PAGE]
    assert [event.call for event in served.only(ProviderToolCalled)] == [call]
    assert [event.result for event in served.only(ProviderToolReturned)] == [result]
    assert served.bodies[1]["messages"][-1] == {"role": "assistant", "content": [SEARCH]}
    assert FOUND in served.bodies[2]["messages"][2]["content"]


@pytest.mark.parametrize(("status", "said"), [(404, "Container not found"), (500, "Oops")])
async def test_a_container_is_kept_until_it_is_gone(status, said):
    def answer(body):
        if body.get("container") == "old":
            return refusal(said, status)
        return messages("Done.", container={"id": "new" if body["messages"][1:] else "old"})

    async with serving(
        CLAUDE, answer, tools=[CodeExecution()], config={"max_retries": 1}
    ) as served:
        assert [(await served.send()).text for _ in range(3)] == ["Done."] * 3
    asked = [body.get("container") for body in served.bodies]
    assert asked == [None, *["old"] * (1 + (status == 500)), None, "new"]


async def test_openais_calls_go_back_in_their_place_until_their_container_is_gone():
    items = [
        {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "x"},
        {"type": "code_interpreter_call", "id": "ci_1", "code": "1", "status": "failed"},
        {"type": "web_search_call", "id": "ws_1", "action": {"query": "q", "sources": [CITED]}},
        {"type": "function_call", "id": "fc", "call_id": "c", "name": "save", "arguments": "{}"},
    ]
    answer = in_turn(responses(*items), refusal("Container is expired."), hello(GPT))
    async with serving(GPT, answer, tools=[save, WebSearch(), CodeExecution()]) as served:
        assert (await served.send()).text == "Hello."
        results = await stored(served, ProviderResult)
    assert results == [ProviderResult("ci_1", "", True), ProviderResult("ws_1", PAGE.url)]
    assert served.bodies[1]["input"][1:5] == items
    assert "ci_1" not in json.dumps(served.bodies[2])


@pytest.mark.parametrize("told", [True, False])
async def test_geminis_search_is_shown_once_however_it_is_reported(told):
    call = {"toolCall": {"id": "t", "toolType": "GOOGLE_SEARCH_WEB", "args": {"queries": ["q"]}}}
    parts = [call, {"toolResponse": {"id": "t", "response": {}}}] if told else []
    chunks = [{"web": {"uri": PAGE.url, "title": PAGE.title}}] * 2
    fetched = {"urlMetadata": [{"retrievedUrl": PAGE.url, "urlRetrievalStatus": "ERROR"}]}
    grounding = {"webSearchQueries": ["q"], "groundingChunks": chunks}
    reply = gemini(*parts, "So.", groundingMetadata=grounding, urlContextMetadata=fetched)
    async with serving(GEMINI, in_turn(reply, hello(GEMINI)), tools=[WebSearch()]) as served:
        await served.send()
        await served.send()
        assert await stored(served, Source) == [PAGE]
    assert [(e.call.tool, e.call.arguments) for e in served.only(ProviderToolCalled)] == [
        ("web_search", {"queries": ["q"]}),
        ("web_fetch", {"url": PAGE.url}),
    ]
    assert [event.result.failed for event in served.only(ProviderToolReturned)] == [False, True]
    assert served.bodies[1]["contents"][1]["parts"] == [*parts, {"text": "So."}]


async def test_a_runs_sources_are_its_own_and_each_comes_once():
    call = {"type": "tool_use", "id": "t", "name": "save", "input": {"note": "x"}}
    answer = in_turn(messages(CITING, call, stop="tool_use"), messages(CITING), hello(CLAUDE))
    async with serving(CLAUDE, answer, tools=[save]) as served:
        assert [(await served.send()).sources for _ in range(2)] == [(PAGE,), ()]


async def test_citations_come_over_chat_completions_too():
    reply = chat("So.", {"annotations": [{"type": "url_citation", "url_citation": CITED}]})
    async with serving(ROUTED, in_turn(reply)) as served:
        await served.send()
        assert await stored(served, Source) == [PAGE]


async def test_another_provider_is_sent_only_the_words():
    def build(builder):
        return builder.with_provider("groq", api_key="sk-1", base_url="http://127.0.0.1/v1")

    answer = in_turn(messages(SEARCH, FOUND, CITING), chat("Hello."))
    async with serving(CLAUDE, answer, build=build) as served:
        await served.send(tools=[WebSearch()])
        await served.send(model="groq/m")
    assert served.bodies[1]["messages"][-2] == {"role": "assistant", "content": "So."}


@pytest.mark.parametrize(
    ("model", "pdf_too"),
    [(CLAUDE, True), (GPT, True), (GEMINI, True), (ROUTED, True), ("groq/m", False)],
)
async def test_an_attachment_goes_by_url(model, pdf_too):
    image, pdf = "https://example.org/a.PNG?size=2", "https://example.org/b.pdf"
    attachments = [ImagePart.from_url(image), FilePart.from_url(pdf)]
    assert (attachments[0].media_type, attachments[1].name) == ("image/png", "b.pdf")
    async with serving(model, lambda _: hello(model)) as served:
        await served.send([TextPart("See"), *attachments])
        await served.send()
    sent = json.dumps(served.bodies[-1])
    assert (f'"{image}"' in sent, f'"{pdf}"' in sent, "base64" in sent) == (True, pdf_too, False)


async def test_a_url_that_is_not_on_the_web_is_never_sent():
    with pytest.raises(InvalidInputError, match="must start with"):
        ImagePart.from_url("file:///srv/a.png")
    async with serving("groq/m", lambda _: chat("Hello.")) as served:
        await served.send([TextPart("See"), ImagePart("image/png", b"", url="file:///srv/a.png")])
    assert "file:" not in json.dumps(served.bodies)


def recordings(shared):
    paths = sorted(shared.glob("wire/cloud/provider-tools/*.json"))
    return {path.stem: json.loads(path.read_bytes()) for path in paths}


def played(recording, size):
    async def pieces():
        for at in range(0, len(body), size):
            yield body[at : at + size]

    body = recording["response"]["body"].encode()
    return httpx.Response(200, content=pieces())


def by_hand(recording):
    """How many calls the provider ran and which pages are cited, read off the raw events."""
    lines = recording["response"]["body"].splitlines()
    calls, urls = 0, []
    for event in (json.loads(line[5:]) for line in lines if line.startswith("data: {")):
        match event:
            case {"content_block": {"type": "server_tool_use" | "mcp_tool_use"}}:
                calls += 1
            case {"content_block": {"content": {"url": url}}} | {
                "delta": {"citation": {"url": url}}
            }:
                urls.append(url)
            case {"type": "response.output_item.done", "item": {"type": kind}}:
                calls += kind.endswith("_call")
            case {"annotation": {"url": url}}:
                urls.append(url)
            case {"candidates": [{"content": {"parts": parts}}]}:
                calls += sum("executableCode" in part for part in parts)
    return calls, [*dict.fromkeys(urls)]


@pytest.mark.slow
@pytest.mark.parametrize("size", [1_000_000, 1])
async def test_every_recording_is_read_right(shared, size):
    assert len(recordings(shared)) == 28
    for name, recording in recordings(shared).items():
        expect, model = recording["expect"], MODELS[recording["dialect"]]
        async with serving(model, in_turn(played(recording, size), hello(model))) as served:
            await served.send()
            reply = (await served.sdk.state("c")).messages[1]
        calls = [part for part in reply.parts if isinstance(part, ProviderCall)]
        assert (reply.text, reply.finish) == (expect["text"], expect["finish"]), name
        assert {key: getattr(reply.usage, key) for key in expect["usage"]} == expect["usage"], name
        own = [{"id": c.call_id, "name": c.name, "arguments": c.arguments} for c in reply.calls]
        assert own == expect["tool_calls"], name
        assert (len(calls), [source.url for source in reply.sources]) == by_hand(recording), name
        answered = {part.call_id for part in reply.parts if isinstance(part, ProviderResult)}
        assert answered <= {call.call_id for call in calls}, name


async def test_a_reply_goes_back_as_the_provider_accepted_it(shared):
    def get_exchange_rate(from_currency: str, to_currency: str) -> str:
        return "1 USD = 0.92 EUR"

    steps = [recordings(shared)[f"anthropic-native-tool-search-streaming-1.{n}"] for n in (1, 2)]
    answer = in_turn(*(played(step, 100) for step in steps))
    async with serving(CLAUDE, answer, tools=[get_exchange_rate]) as served:
        await served.send()
    assert served.bodies[1]["messages"][1] == steps[1]["request"]["body"]["messages"][1]


async def test_a_field_that_only_some_of_googles_services_take_gives_way():
    said = 'Unknown name "includeServerSideToolInvocations" at tool_config'
    answer = in_turn(refusal(said), hello(GEMINI))
    async with serving(GEMINI, answer, tools=[save, WebSearch()]) as served:
        assert (await served.send()).text == "Hello."
    assert "toolConfig" not in served.bodies[1]
