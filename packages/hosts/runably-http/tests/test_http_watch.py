"""How a page learns of what happens while it has no reply to read."""

import asyncio
import json
from contextlib import aclosing, asynccontextmanager

import pytest
from http_world import said, world

from runably_http import Visible
from runably_sdk import Answer, SqliteStorage, Turn

REFUND = Turn().tool_call("refund", {"cents": 500})


def for_a_manager(session, wait):
    return False


@asynccontextmanager
async def watching(w):
    async with w.http.stream("GET", "/api/chat/chat/watch") as response:
        assert response.headers["content-type"].startswith("text/event-stream")
        sent = (
            json.loads(line.removeprefix("data: "))["messages"]
            async for line in response.aiter_lines()
            if line.startswith("data: ")
        )
        async with aclosing(sent):
            yield sent


def shown(messages):
    parts = (part for message in messages for part in message["parts"])
    return [p.get("text") or p["state"] for p in parts if p["type"] != "step-start"]


@pytest.mark.parametrize("elsewhere", [False, True])
async def test_a_page_is_told_of_each_answer_of_a_manager_on_any_worker(tmp_path, elsewhere):
    def stored(builder):
        return builder.with_storage(SqliteStorage(tmp_path / "chat.db"))

    later = REFUND, "Only one.", "You have it."
    async with (
        world(REFUND, *later, build=stored, may_answer=for_a_manager) as w,
        world(*later, build=stored) as other,
    ):
        desk = other.sdk if elsewhere else w.sdk
        await w.post(said("Refund both."))
        await w.post(said("Any news?", "u2"))
        async with watching(w) as sent:
            assert shown(await anext(sent)) == ["Refund both.", "input-available", "Any news?"]

            (wait,) = await desk.waits()
            (wait,) = (await desk.resume(wait.conversation, [Answer.allow(wait.id)])).waits
            assert shown(await anext(sent))[1:3] == ["output-available", "input-available"]

            await desk.resume(wait.conversation, [Answer.deny(wait.id)])
            assert (messages := await anext(sent)) == await w.messages()
            assert shown(messages)[2:] == [
                "output-denied",
                "Only one.",
                "Any news?",
                "You have it.",
            ]


async def test_a_page_that_comes_during_a_run_gets_the_whole_reply_and_only_what_it_may_see():
    go_on, visible = asyncio.Event(), Visible(tools=lambda name: False)
    turns = REFUND, Turn().text("It is ").wait(go_on).text("refunded.")
    async with world(*turns, may_answer=for_a_manager, visible=visible) as w:
        await w.post(said("Refund me."))
        (wait,) = await w.sdk.waits()
        await w.sdk.start_resume(wait.conversation, [Answer.allow(wait.id)])
        watch = w.sdk.watch

        async def go_on_after_the_snapshot(conversation):
            async with aclosing(watch(conversation)) as events:
                async for event in events:
                    yield event
                    go_on.set()

        w.sdk.watch = go_on_after_the_snapshot
        async with watching(w) as sent:
            messages = await anext(sent)

        assert shown(messages) == ["Refund me.", "output-available", "It is refunded."]
        assert (messages[1]["parts"][1]["input"], messages[1]["parts"][1]["output"]) == ({}, "")


async def test_a_worker_that_stops_just_ends_the_watch(monkeypatch):
    monkeypatch.setattr("runably_http._worker._TO_FLUSH", 0)
    async with world("Hello.") as w:
        await w.post(said("Hi."))
        async with watching(w) as sent:
            await anext(sent)
            async with w.app.router.lifespan_context(w.app):
                pass
            assert [messages async for messages in sent] == []
