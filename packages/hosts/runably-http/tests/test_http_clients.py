"""Both protocols, driven by the official clients as they are published."""

import asyncio

import pytest
import pytest_asyncio
from http_world import world
from web_rig.browser import (
    VARIABLE,
    find_clients,
    lines_of_agent,
    lines_of_chat,
    lines_stored,
    open_browser,
)

from runably_sdk import (
    AgentDefinition,
    AgentTool,
    AskUserTool,
    ErrorKind,
    FakeClock,
    FinishReason,
    ImagePart,
    ProviderCall,
    ProviderResult,
    Source,
    ToolCallChunk,
    ToolCallDelta,
    ToolCallStart,
    Turn,
)

pytestmark = [pytest.mark.slow, pytest.mark.asyncio(loop_scope="module")]

PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="  # noqa: E501
DONE = Turn().text("Done.")
REFUND = Turn().text("One ", "moment.").tool_call("refund", {"cents": 500})
RICH = (
    Turn()
    .reasoning("Look first.")
    .event(ProviderCall("s1", "web_search", {"query": "parcel"}), ProviderResult("s1", "1 page"))
    .text("Let me ")
    .event(Source("https://post.example/7", "Parcels"))
    .text("check.")
    .tool_call("look_up", {"order": "A7"})
    .tool_call("look_up", {"order": "lost"})
)
HELPER = {
    "tools": [AgentTool()],
    "build": lambda builder: builder.with_agents(AgentDefinition("clerk", "Refund.", "Refunds.")),
}
DELEGATE = Turn().tool_call("agent", {"agent": "clerk", "prompt": "Refund it."})

USE_CHAT = """tab.asked = [];
tab.useChat({
  messages: await tab.stored(),
  sendAutomaticallyWhen: (now) =>
    ai.lastAssistantMessageIsCompleteWithApprovalResponses(now) ||
    ai.lastAssistantMessageIsCompleteWithToolCalls(now),
  onToolCall: ({ toolCall: { toolName: tool, toolCallId } }) => {
    tab.asked.push(tool);
    tab.chat.addToolOutput({ tool, toolCallId, output: value });
  },
});"""
SEND = "await chat.sendMessage({ text: value });"
UNTIL_SHOWN = "await tab.until(() => JSON.stringify((chat ?? agent).messages).includes(value));"
ANSWER = """const streams = tab.ends.length;
for (const part of chat.lastMessage.parts.filter((p) => p.state === "approval-requested"))
  await chat.addToolApprovalResponse({ id: part.approval.id, ...value });
await tab.until(() => chat.error || (tab.ends.length > streams && chat.status === "ready"));"""
RUN = """agent.addMessage({ id: crypto.randomUUID(), role: "user", content: value });
await agent.runAgent();"""
RESUME = """await agent.runAgent({
  resume: agent.pendingInterrupts.map(({ id }) => ({ interruptId: id, status: "resolved", payload: value })),
});"""  # noqa: E501


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def browser(require):
    require(clients := find_clients(), f"needs {VARIABLE}, from .ci/web-tools.sh")
    async with open_browser(clients) as browser:
        yield browser


async def use_chat(browser, w, output=None):
    tab = browser.tab([w.url])
    await tab(USE_CHAT, output)
    return tab


async def ag_ui(browser, w):
    tab = browser.tab([w.url])
    await tab("tab.agUi();")
    return tab


async def stored(w):
    return [*lines_stored((await w.sdk.state(await w.conversation())).messages)]


def own(lines):
    return [line for line in lines if line[0] != "web_search"]


async def check_chat(tab, w, *ends):
    """What its streams built is what a reload gives, is valid, and is what the store has."""
    assert await tab("return [chat.error?.message, tab.ends];") == [None, [*ends]]
    messages = await tab("return chat.messages;")
    assert messages == await w.messages()
    await tab("await ai.validateUIMessages({ messages: chat.messages });")
    assert own(lines_of_chat(messages)) == await stored(w)
    return messages


async def check_agent(tab, w, *ends):
    assert await tab("return [tab.warnings, tab.ends];") == [[], [*ends]]
    messages = await tab("return agent.messages;")
    assert own(lines_of_agent(messages)) == await stored(w)
    return messages


async def test_use_chat_gets_text_reasoning_calls_and_sources(browser):
    async with world(RICH, DONE, Turn().text("Bye.")) as w:
        tab = await use_chat(browser, w)
        await tab(SEND, "Where is it?")
        await tab(SEND, "Thanks.")

        _, reply, *_ = await check_chat(tab, w, "finish stop", "finish stop")
        assert [
            p.get("output") or p.get("errorText") or p.get("url") for p in reply["parts"][2:7]
        ] == [
            "1 page",
            None,
            "A7 has shipped",
            "The call failed.",
            "https://post.example/7",
        ]
        assert await tab("return tab.asked;") == []


@pytest.mark.parametrize("approved", [True, False])
async def test_use_chat_answers_a_pause_after_a_reload_with_a_call_in_line(browser, approved):
    async with world(REFUND.tool_call("look_up", {"order": "A7"}), DONE) as w:
        first = await use_chat(browser, w)
        await first(SEND, "Refund me.")
        assert await first("return [chat.messages, tab.ends];") == [
            await w.messages(),
            ["finish tool-calls"],
        ]

        tab = await use_chat(browser, w)
        await tab("await chat.resumeStream();")
        await tab(ANSWER, {"approved": approved, "reason": "I said so."})

        _, reply = await check_chat(tab, w, "finish stop")
        assert reply["parts"][2]["state"] == ("output-available" if approved else "output-denied")
        assert w.refunds == [500] * approved


async def test_use_chat_answers_a_pause_in_the_same_tab(browser):
    async with world(REFUND, REFUND, DONE) as w:
        tab = await use_chat(browser, w)
        await tab(SEND, "Refund me twice.")
        await tab(ANSWER, {"approved": True})
        await tab(ANSWER, {"approved": False})

        await check_chat(tab, w, "finish tool-calls", "finish tool-calls", "finish stop")
        assert w.refunds == [500]


@pytest.mark.parametrize(
    ("call", "output", "read"),
    [
        (("location", {}), {"city": "Oslo"}, "Oslo"),
        (("ask_user", {"question": "Which?"}), "The red one.", "The red one."),
    ],
)
async def test_use_chat_runs_its_own_tool_once(browser, call, output, read):
    async with world(Turn().tool_call(*call), DONE, tools=[AskUserTool()]) as w:
        tab = await use_chat(browser, w, output)
        await tab(SEND, "Help.")

        await check_chat(tab, w, "finish tool-calls", "finish stop")
        assert await tab("return tab.asked;") == [call[0]]
        assert read in w.model.received[1].messages[1].calls[0].result.text


async def test_use_chat_reloads_in_the_middle_of_a_reply(browser):
    go_on = asyncio.Event()
    slow = Turn().reasoning("Hm.").text("It has ").wait(go_on).text("shipped.")
    async with world(RICH, slow) as w:
        first = await use_chat(browser, w)
        shown = "await tab.until(() => chat.lastMessage?.parts.at(-1)?.text === 'It has ');"
        await first(f"chat.sendMessage({{ text: 'Where?' }}); {shown} await chat.stop();")

        tab = await use_chat(browser, w)
        await tab(f"tab.resumed = chat.resumeStream(); {shown}")
        go_on.set()
        await tab("await tab.resumed;")

        await check_chat(tab, w, "finish stop")
        assert w.model.call_count == 2


async def test_use_chat_stops_a_reply_and_goes_on(browser):
    async with world(Turn().text("Once upon").hang(), DONE) as w:
        tab = await use_chat(browser, w)
        await tab("""const sent = chat.sendMessage({ text: "A story." });
            await tab.until(() => chat.lastMessage?.parts.at(-1)?.text === "Once upon");
            await tab.fetch("/api/chat/chat/stop", { method: "POST" });
            await sent;""")
        _, reply = await check_chat(tab, w, "finish interrupted")
        assert reply["metadata"] == {"incomplete": True}

        await tab(SEND, "Never mind.")
        assert await tab("return tab.ends;") == ["finish interrupted", "finish stop"]


async def test_use_chat_regenerates_and_edits(browser):
    replies = [Turn().text(text) for text in ("Hi.", "One.", "Two.", "Three.", "Hello.")]
    async with world(*replies) as w:
        tab = await use_chat(browser, w)
        await tab(SEND, "Hello.")
        await tab(SEND, "A number?")
        await tab("await chat.regenerate();")
        await tab("await chat.sendMessage({ text: 'Another?', messageId: chat.messages[2].id });")
        await check_chat(tab, w, *["finish stop"] * 4)
        await tab("await chat.regenerate({ messageId: chat.messages[1].id });")
        await check_chat(tab, w, *["finish stop"] * 5)

        assert [[m.text for m in request.messages] for request in w.model.received[2:]] == [
            ["Hello.", "Hi.", "A number?"],
            ["Hello.", "Hi.", "Another?"],
            ["Hello."],
        ]


async def test_use_chat_need_post_only_its_last_message(browser):
    last_only = """new ai.DefaultChatTransport({
      fetch: tab.fetch,
      prepareSendMessagesRequest: ({ id, messages, trigger, messageId }) => ({
        body: { id, messages: messages.slice(-1), trigger, messageId },
      }),
    })"""
    async with world("Hi.", "No.", REFUND, DONE) as w:
        tab = browser.tab([w.url])
        await tab(USE_CHAT.replace("messages:", f"transport: {last_only}, messages:"))
        await tab(SEND, "Hello.")
        await tab(SEND, "Refund me.")
        await tab("await chat.regenerate();")
        await tab(ANSWER, {"approved": True})

        await check_chat(tab, w, "finish stop", "finish stop", "finish tool-calls", "finish stop")
        assert w.refunds == [500]


async def test_use_chat_sends_files(browser):
    files = [
        {"type": "file", "mediaType": "image/png", "url": f"data:image/png;base64,{PNG}"},
        {
            "type": "file",
            "mediaType": "text/plain",
            "filename": "a.txt",
            "url": "data:text/plain;base64,aGk=",
        },
    ]
    async with world(DONE) as w:
        tab = await use_chat(browser, w)
        await tab("await chat.sendMessage({ text: 'Look.', files: value });", files)

        await check_chat(tab, w, "finish stop")
        image, file, _ = w.model.received[0].messages[0].parts
        assert (type(image), file.name, file.data) == (ImagePart, "a.txt", b"hi")


async def test_use_chat_approves_a_subagents_call(browser):
    async with world(DELEGATE, REFUND, Turn().text("Refunded."), DONE, **HELPER) as w:
        tab = await use_chat(browser, w)
        await tab(SEND, "Refund me.")
        assert await tab("return chat.lastMessage.parts[1].approval.descriptor.agent;") == "clerk"
        await tab(ANSWER, {"approved": True})

        await check_chat(tab, w, "finish tool-calls", "finish stop")
        assert w.refunds == [500]


def broken(shown):
    turn = Turn().reasoning("Hm.").text("It is in Par").event(Source("https://wrong.example"))
    return turn.wait(shown).error(ErrorKind.NETWORK, "reset")


@pytest.mark.parametrize("protocol", ["useChat", "AG-UI"])
async def test_a_broken_replys_text_leaves_the_page(browser, protocol):
    shown = asyncio.Event()
    turns = broken(shown), Turn().text("It is in Oslo.")
    async with world(
        *turns, build=lambda builder: builder.with_clock(FakeClock(autojump=True))
    ) as w:
        chat = protocol == "useChat"
        tab = await (use_chat if chat else ag_ui)(browser, w)
        sending = asyncio.create_task(tab(SEND if chat else RUN, "Where?"))
        await tab(UNTIL_SHOWN, "Par")
        shown.set()
        await sending

        check, end = (check_chat, "finish stop") if chat else (check_agent, "RUN_FINISHED success")
        assert "Par" not in str(await check(tab, w, end))


@pytest.mark.parametrize("protocol", ["useChat", "AG-UI"])
async def test_a_follow_up_from_elsewhere_is_shown_in_its_place(browser, protocol):
    async def follow_up():
        await w.sdk.follow_up(await w.conversation(), "And then?")

    async with world(Turn().text("First.").wait(follow_up), "Second.") as w:
        chat = protocol == "useChat"
        tab = await (use_chat if chat else ag_ui)(browser, w)
        await tab(SEND if chat else RUN, "Go.")

        shown = str(await tab("return (chat ?? agent).messages;"))
        assert shown.index("First.") < shown.index("And then?") < shown.index("Second.")
        assert await tab("return tab.ends;") == ["finish stop" if chat else "RUN_FINISHED success"]


@pytest.mark.parametrize("protocol", ["useChat", "AG-UI"])
async def test_arguments_end_as_they_are_stored_whatever_was_streamed(browser, protocol):
    shown = asyncio.Event()
    turn = (
        Turn()
        .event(ToolCallStart(0, "c", "look_up"), ToolCallChunk(0, '{"order": "A'))
        .wait(shown)
        .event(ToolCallDelta(0, "c", "look_up", {"order": "B7"}))
        .completed(finish=FinishReason.TOOL_CALLS)
    )
    async with world(turn, DONE) as w:
        chat = protocol == "useChat"
        tab = await (use_chat if chat else ag_ui)(browser, w)
        sending = asyncio.create_task(tab(SEND if chat else RUN, "Where?"))
        await tab(UNTIL_SHOWN, "order")
        shown.set()
        await sending

        check, end = (check_chat, "finish stop") if chat else (check_agent, "RUN_FINISHED success")
        await check(tab, w, end)


async def test_a_failure_is_an_error_in_both_clients(browser):
    failure = Turn().error(ErrorKind.AUTH, "key sk-123 is revoked")
    async with world(failure, failure) as w:
        tab = await use_chat(browser, w)
        await tab(SEND, "Hi.")
        assert await tab("return [chat.status, chat.error.message];") == [
            "error",
            "The reply could not be finished (error).",
        ]

        tab = await ag_ui(browser, w)
        await tab(RUN, "Hi again.")
        await check_agent(tab, w, "RUN_ERROR")


async def test_ag_ui_gets_text_reasoning_calls_and_sources(browser):
    async with world(RICH, DONE, Turn().text("Bye.")) as w:
        tab = await ag_ui(browser, w)
        await tab(
            "agent.subscribe({ onCustomEvent: ({ event }) => { tab.cited = event.value.url; } });"
        )
        await tab(RUN, "Where is it?")
        streamed = await check_agent(tab, w, "RUN_FINISHED success")
        assert await tab("return tab.cited;") == "https://post.example/7"

        await tab(RUN, "Thanks.")
        later = await check_agent(tab, w, *["RUN_FINISHED success"] * 2)
        assert [m["id"] for m in later[: len(streamed)]] == [m["id"] for m in streamed]

        fresh = await ag_ui(browser, w)  # It posts a message with none of the history.
        await fresh("agent.addMessage(value); await agent.runAgent();", later[-2])
        await check_agent(fresh, w, "RUN_FINISHED success")


@pytest.mark.parametrize(
    ("turn", "payload", "reason", "refunds"),
    [
        (REFUND, {"approved": True, "editedArgs": {"cents": 9}}, "tool_call", [500]),
        (REFUND, {"approved": False, "reason": "No."}, "tool_call", []),
        (Turn().tool_call("ask_user", {"question": "Which?"}), "Red.", "input_required", []),
    ],
)
async def test_ag_ui_answers_a_pause_after_a_reload(browser, turn, payload, reason, refunds):
    async with world(turn, DONE, tools=[AskUserTool()]) as w:
        await (await ag_ui(browser, w))(RUN, "Help.")

        tab = await ag_ui(browser, w)
        await tab("await agent.runAgent();")
        assert await tab("return agent.pendingInterrupts.map((i) => i.reason);") == [reason]
        await tab(RESUME, payload)

        await check_agent(tab, w, "RUN_FINISHED interrupt", "RUN_FINISHED success")
        assert w.refunds == refunds


async def test_ag_ui_declares_and_runs_its_own_tool(browser):
    schema = {"type": "object", "properties": {"colour": {"type": "string"}}}
    tools = [{"name": "paint", "description": "Paint the page.", "parameters": schema}]
    async with world(Turn().tool_call("paint", {"colour": "red"}), DONE) as w:
        tab = await ag_ui(browser, w)
        await tab(
            """let pending;
            agent.addMessage({ id: "u", role: "user", content: "Red, please." });
            await agent.runAgent({ tools: value }, {
              onRunFinishedEvent: ({ event }) => { pending = event.outcome.pendingToolCallIds; },
            });
            agent.addMessage({ id: "t", role: "tool", toolCallId: pending[0], content: "Done" });
            await agent.runAgent();""",
            tools,
        )

        await check_agent(tab, w, *["RUN_FINISHED success"] * 2)
        first, second = w.model.received
        assert (first.tools[-1].name, first.tools[-1].parameters) == ("paint", schema)
        assert second.messages[1].calls[0].result.text == "Done"


@pytest.mark.parametrize("reloads", [True, False])
async def test_ag_ui_comes_back_in_the_middle_of_a_reply_and_stops_it(browser, reloads):
    async with world(RICH, Turn().reasoning("Hm.").text("It has ").hang()) as w:
        tab = await ag_ui(browser, w)
        shown = "await tab.until(() => tab.agent.messages.at(-1)?.content === 'It has ');"
        await tab(f"""agent.addMessage({{ id: "u", role: "user", content: "Where?" }});
            const running = agent.runAgent(); {shown} agent.abortRun(); await running;""")

        await tab(f"""tab.ends = [];
            const running = tab.agUi({"" if reloads else "agent.messages"}).runAgent();
            await tab.until(() => tab.ends[0] === "TEXT_MESSAGE_CONTENT");
            await tab.fetch("/api/chat/chat/stop", {{ method: "POST" }});
            await running;""")

        await check_agent(tab, w, "RUN_FINISHED cancelled")


async def test_ag_ui_shows_a_subagent_and_approves_its_call(browser):
    async with world(DELEGATE, REFUND, Turn().text("Refunded."), DONE, **HELPER) as w:
        tab = await ag_ui(browser, w)
        await tab("""tab.seen = [];
            agent.subscribe({ onEvent: ({ event: { type, name, outcome, result } }) => {
              if (type.startsWith("SUBAGENT")) tab.seen.push(name ?? outcome?.type ?? result);
            } });""")
        await tab(RUN, "Refund me.")
        await tab(RESUME, {"approved": True})

        await check_agent(tab, w, "RUN_FINISHED interrupt", "RUN_FINISHED success")
        *seen, result = await tab("return tab.seen;")
        assert seen == ["clerk", "suspended", "clerk"]
        assert "Refunded." in result
        assert w.refunds == [500]


async def test_ag_ui_sends_files_and_regenerates(browser):
    content = [
        {"type": "text", "text": "Look."},
        {"type": "image", "source": {"type": "data", "value": PNG, "mimeType": "image/png"}},
        {
            "type": "document",
            "source": {"type": "data", "value": "aGk=", "mimeType": "text/plain"},
            "metadata": {"filename": "a.txt"},
        },
    ]
    async with world(Turn().text("One."), Turn().text("Two.")) as w:
        tab = await ag_ui(browser, w)
        await tab(RUN, content)
        await tab("""agent.setMessages(agent.messages.slice(0, 1));
            await agent.runAgent({ forwardedProps: { regenerate: true } });""")

        assert await tab("return agent.messages.map((m) => m.content);") == [content, "Two."]
        assert await tab("return tab.ends;") == ["RUN_FINISHED success"] * 2
