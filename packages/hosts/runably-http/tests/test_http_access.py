"""Who may reach the app, how much they may ask of it, and what they see."""

import asyncio
import json

import pytest
from http_world import answered, events, said, text_of, world

from runably_http import Limits, Visible, create_app
from runably_sdk import (
    ErrorKind,
    InvalidInputError,
    ProviderCall,
    ProviderResult,
    RunablySDK,
    Tool,
    ToolFailure,
    ToolSpec,
    Turn,
)

ROUTES = [
    ("GET", "/api/chat/{}"),
    ("GET", "/api/chat/{}/stream"),
    ("GET", "/api/chat/{}/watch"),
    ("POST", "/api/chat/{}/stop"),
]
TALKS = Turn().text("Well").hang()


async def test_every_route_needs_a_session():
    async with world(authenticate=lambda request: None) as w:
        for method, path in (*ROUTES, ("POST", "/api/chat"), ("POST", "/ag-ui")):
            assert (await w.http.request(method, path.format("chat"))).status_code == 401


async def test_authenticate_may_be_a_plain_function_that_gives_an_id():
    async with world("Hello.", authenticate=lambda request: "kim") as w:
        assert (await w.post(said("Hi."))).status_code == 500
        await w.sdk.create_session(id="kim")
        assert text_of(await w.post(said("Hi."), chat="orders/7")) == "Hello."
        assert len(await w.messages("orders/7")) == 2


@pytest.mark.parametrize("options", [{"authenticate": None}, {"authenticate": id, "origins": "*"}])
async def test_an_app_that_is_open_to_all_is_refused(options):
    async with RunablySDK.builder().build() as sdk:
        with pytest.raises(InvalidInputError):
            create_app(sdk, **options)


async def test_two_users_may_choose_one_id_and_neither_reaches_the_others_chat():
    async with world("For Kim.", "For Lee.", "More.") as w:
        await w.post(said("I am Kim."))
        kims, lee = await w.conversation(), {"authorization": "lee"}
        for method, path in ROUTES:
            for name in "chat", kims, "unknown":
                response = await w.http.request(method, path.format(name), headers=lee)
                assert (response.status_code, response.text) == (404, "There is no such chat.")
        assert (await w.post(said("Hi."), chat=kims, user="lee")).status_code == 404
        thread = {"threadId": kims, "runId": "r"}
        assert (await w.http.post("/ag-ui", json=thread, headers=lee)).status_code == 404

        assert text_of(await w.post(said("I am Lee."), user="lee")) == "For Lee."
        assert text_of(await w.post(said("By its own id.", "u2"), chat=kims)) == "More."
        assert (len(await w.messages()), len(await w.messages(user="lee"))) == (4, 2)


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"host": "rebound.example"}, 400),
        ({"origin": "https://other.example"}, 403),
        ({"origin": "null"}, 403),
        ({"origin": "http://127.0.0.1:1"}, 403),
        ({"content-type": "text/plain"}, 415),
        ({"host": "Shop.example", "origin": "https://shop.example"}, 200),
        ({"origin": "https://app.example", "content-type": "Application/JSON; charset=utf-8"}, 200),
    ],
)
async def test_host_origin_and_content_type_are_checked(headers, status):
    sites = {"hosts": ["127.0.0.1", "shop.example:443"], "origins": ["https://App.example/"]}
    async with world("Hello.", **sites) as w:
        body = {"id": "chat", "messages": [said("Hi.")]}
        for path in "/api/chat", "/api/chat/chat/stop":
            assert (await w.http.post(path, json=body, headers=headers)).status_code == status
        assert w.model.call_count == (status == 200)


async def test_a_named_origin_passes_a_browsers_preflight():
    async with world(origins="https://app.example") as w:
        asking = {"origin": "https://app.example", "access-control-request-method": "POST"}
        response = await w.http.options("/api/chat", headers=asking)
        assert response.headers["access-control-allow-origin"] == "https://app.example"


async def test_a_body_past_the_limit_is_refused_with_or_without_a_length():
    async def pieces():
        yield json.dumps({"id": "chat", "messages": [said("x" * 200)]}).encode()

    async with world(limits=Limits(body_bytes=200)) as w:
        assert (await w.post(said("x" * 200))).status_code == 413
        headers = {"content-type": "application/json"}
        assert (
            await w.http.post("/api/chat", content=pieces(), headers=headers)
        ).status_code == 413


@pytest.mark.parametrize("limits", [Limits(runs=1), Limits(streams=1)])
async def test_a_session_at_its_limit_can_still_stop_and_holds_up_no_other(limits):
    async with world(TALKS, "For Lee.", "Now.", limits=limits) as w:
        async with w.streaming(said("Talk.")) as lines:
            refused = await w.post(said("And here."), chat="second")
            assert (refused.status_code, refused.headers["retry-after"]) == (429, "1")
            assert text_of(await w.post(said("Hi."), user="lee")) == "For Lee."
            assert (await w.http.post("/api/chat/chat/stop")).json() == {"stopped": True}
            assert '{"type":"abort"}' in "".join([line async for line in lines])

        assert text_of(await w.post(said("And here."), chat="second")) == "Now."


async def test_a_run_outlives_its_request():
    go_on = asyncio.Event()
    async with world(Turn().text("It has ").wait(go_on).text("shipped.")) as w:
        async with w.streaming(said("Where?")):
            pass
        with w.sdk.events() as happenings:
            go_on.set()
            run = await anext(e.result async for e in happenings if hasattr(e, "result"))
        assert run.text == "It has shipped."


class Flaky(Tool):
    name, spec = "flaky", ToolSpec("flaky", "", {"type": "object"})

    def is_read_only(self, arguments):
        return True

    async def invoke(self, arguments, ctx):
        return ToolFailure("db-7.internal is down", recoverable=True)


@pytest.mark.parametrize("errors", [False, True])
async def test_the_text_of_a_failure_is_sent_only_if_the_host_says_so(errors):
    fetch = ProviderCall("f", "web_fetch", {}), ProviderResult("f", "db-7.internal", failed=True)
    turns = [
        Turn().event(*fetch).tool_call("look_up", {"order": "lost"}).tool_call("flaky", {}),
        Turn().error(ErrorKind.AUTH, "db-7.internal refused the key"),
    ]
    async with world(*turns, tools=[Flaky()], visible=Visible(errors=errors)) as w:
        first = await w.post(said("Go."))
        second = await w.post(answered((await w.messages())[1], approved=False))

        assert first.text.count("db-7") == 3 * errors
        assert ("db-7" in events(second)[-2]["errorText"]) == errors
        assert ("db-7" in str(await w.messages())) == errors


@pytest.mark.parametrize("errors", [False, True])
async def test_a_fault_in_the_setup_is_logged_and_kept_from_the_browser(errors, caplog):
    async with world(agent="secret-agent", visible=Visible(errors=errors)) as w:
        response = await w.post(said("Hi."))
        assert (response.status_code, "secret-agent" in response.text) == (500, errors)
        assert "secret-agent" in caplog.text


async def test_hidden_reasoning_and_tools_reach_no_route_except_for_a_question():
    fetch = ProviderCall("f", "web_fetch", {"url": "secret"}), ProviderResult("f", "A secret.")
    turn = Turn().reasoning("A secret.").event(*fetch).tool_call("look_up", {"order": "secret"})
    hidden = Visible(reasoning=False, tools=lambda name: False)
    async with world(turn, Turn().tool_call("refund", {"cents": 500}), visible=hidden) as w:
        bodies = [(await w.post(said("Go."))).text, (await w.run()).text, str(await w.messages())]

        assert not any("secret" in body for body in bodies)
        assert all("look_up" in body and "cents" in body for body in bodies)
