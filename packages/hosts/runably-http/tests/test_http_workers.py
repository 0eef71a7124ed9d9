"""Deploys, crashes and fleets, with two apps on one store."""

import asyncio
import signal
from contextlib import aclosing, asynccontextmanager

import pytest
from http_world import client, events, rest_of, said, serving, text_of, world
from starlette.applications import Starlette
from starlette.routing import Mount

from runably_http import Visible, create_app
from runably_sdk import (
    ErrorKind,
    MemoryStorage,
    MockLlmClient,
    RemoteRuns,
    RunablySDK,
    RunEnded,
    StorageError,
    Turn,
)


@asynccontextmanager
async def two_workers(first, second, **options):
    store = MemoryStorage()
    async with (
        world(*first, build=lambda builder: builder.with_storage(store), **options) as one,
        world(*second, build=lambda builder: builder.with_storage(store)) as other,
    ):
        yield one, other


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    monkeypatch.setattr("runably_http._worker._DUE_EVERY", 0.02)
    monkeypatch.setattr("runably_http._worker._TO_FLUSH", 0.02)


async def test_sigterm_ends_the_streams_and_the_next_worker_finishes_the_reply():
    store, go_on = MemoryStorage(), asyncio.Event()
    options = {"build": lambda builder: builder.with_storage(store)}
    before = signal.signal(signal.SIGTERM, lambda *_: None)  # Uvicorn raises it again at its end.
    try:
        slow = Turn().text("It is in Par").hang()
        async with world(slow, **options) as old, old.streaming(said("Where?")) as lines:
            signal.raise_signal(signal.SIGTERM)
            assert "Reconnect" in await rest_of(lines)
    finally:
        signal.signal(signal.SIGTERM, before)

    async with world(Turn().text("It is ").wait(go_on).text("in Oslo."), **options) as new:
        async with new.http.stream("GET", "/api/chat/chat/stream") as response:
            go_on.set()
            await response.aread()
        assert events(response)[-1] == {"type": "finish", "finishReason": "stop"}
        parts = (await new.messages())[1]["parts"]
        assert [part["text"] for part in parts if "text" in part] == ["It is in Oslo."]


async def test_a_mounted_app_carries_on_what_is_due_and_refuses_requests_once_drained():
    async with world(Turn().text("Cut").hang(), "Whole.") as w:
        chat = create_app(w.sdk, authenticate=w.authenticate)
        async with serving(Starlette(routes=[Mount("/agent", chat)])) as url, client(url) as http:
            body = {"id": "chat", "messages": [said("Go.")]}
            async with w.streaming(said("Go.")):
                await w.sdk.drain()
            assert text_of(await http.post("/agent/api/chat", json=body)).endswith("Whole.")

            async with chat.router.lifespan_context(chat):
                pass
            assert (await http.post("/agent/api/chat", json=body)).status_code == 503


async def test_any_worker_follows_and_stops_a_reply():
    async with two_workers([Turn().text("Well").hang()], []) as (one, other):
        async with (
            one.streaming(said("Talk.")),
            other.http.stream("GET", "/api/chat/chat/stream") as r,
        ):
            assert (await other.http.post("/api/chat/chat/stop")).json() == {"stopped": True}
            await r.aread()

        assert (text_of(r), events(r)[-1]["finishReason"]) == ("Well", "interrupted")


async def test_runs_can_be_left_to_a_fleet():
    store, drives = MemoryStorage(), []
    model = MockLlmClient(default="From the fleet.")

    class Resolver:
        async def resolve(self, model_ref, credential=None):
            return model

    def builder():
        return RunablySDK.builder().with_storage(store).with_model("test/any")

    async with builder().build() as sdk, builder().with_resolver(Resolver()).build() as worker:

        async def wake(conversation, session):
            drives.append(asyncio.create_task(worker.relay.advance(conversation)))

        session = await sdk.create_session()
        app = create_app(sdk, authenticate=lambda request: session, fleet=RemoteRuns(sdk, wake))
        async with serving(app) as url, client(url) as http:
            response = await http.post("/api/chat", json={"id": "c", "messages": [said("Hi.")]})
        await asyncio.gather(*drives)

        assert text_of(response) == "From the fleet."
        assert events(response)[-1]["finishReason"] == "stop"


async def test_a_quiet_stream_is_kept_alive(monkeypatch):
    monkeypatch.setattr("runably_http._sse._KEEP_ALIVE", 0.01)
    async with world(Turn().text("Well").hang()) as w, w.streaming(said("Talk.")) as lines:
        assert await anext(line async for line in lines if line) == ":"


async def test_an_outage_of_the_store_ends_a_stream_with_an_error_and_the_clock_goes_on():
    class Failing(MemoryStorage):
        asked = asyncio.Semaphore(0)

        async def list_due(self, now):
            self.asked.release()
            raise StorageError("db-7.internal is down")

    async def watch(conversation, after):
        raise StorageError("db-7.internal is down")
        yield

    async with world("Hello.", build=lambda builder: builder.with_storage(Failing())) as w:
        w.sdk.watch = watch
        response = await w.post(said("Hi."))
        for _ in range(2):
            await Failing.asked.acquire()

        assert [event["type"] for event in events(response)] == ["start", "error", "finish"]
        assert "db-7" not in response.text


async def test_a_run_that_fails_before_its_stream_begins_still_gives_its_error():
    async with world(Turn().error(ErrorKind.AUTH, "No key."), visible=Visible(errors=True)) as w:
        watch = w.sdk.watch

        async def watch_late(conversation, after):
            await anext(event async for event in happenings if isinstance(event, RunEnded))
            async with aclosing(watch(conversation, after=after)) as late:
                yield await anext(late)

        w.sdk.watch = watch_late
        with w.sdk.events() as happenings:
            assert "No key." in events(await w.post(said("Hi.")))[-2]["errorText"]
