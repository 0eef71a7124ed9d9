"""The protocol on a WebSocket, with a client that is not ours."""

import asyncio
import json
import socket
from contextlib import asynccontextmanager

import pytest
import uvicorn
from websockets.asyncio.client import connect
from websockets.exceptions import InvalidStatus

from runably_sdk import ConfigurationError, MemoryStorage, MockLlmClient, RunablySDK, Turn
from runably_server import WebSocketServer

TOKEN = "s3cret/å"
AS_A_BROWSER = {"subprotocols": ["runably", f"bearer.{TOKEN.encode().hex()}"]}


@asynccontextmanager
async def serving(*turns, token=TOKEN):
    """A way to connect, a runtime on the same store, and a queue of connections that ended."""
    storage, model, ended = MemoryStorage(), MockLlmClient.from_turns(*turns), asyncio.Queue()

    async def new_builder():
        return RunablySDK.builder().with_model(model).with_storage(storage)

    async def app(scope, receive, send):
        await WebSocketServer(new_builder, token=token)(scope, receive, send)
        ended.put_nowait(scope)

    config = uvicorn.Config(app, log_config=None, lifespan="off", ws="websockets-sansio")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        server, url = uvicorn.Server(config), f"ws://127.0.0.1:{listener.getsockname()[1]}/rpc"
        task = asyncio.create_task(server.serve([listener]))
        try:
            async with (await new_builder()).build() as sdk:
                await sdk.create_session(id="s")
                yield lambda query="", **how: connect(url + query, proxy=None, **how), sdk, ended
        finally:
            server.should_exit = True
            await task


async def send_until(client, sign, **params):
    start = {"session": "s", "conversation": "c", "prompt": "Go.", **params}
    for method, given in ("initialize", {"protocol_version": 1}), ("send", start):
        message = {"jsonrpc": "2.0", "id": method, "method": method, "params": given}
        await client.send(json.dumps(message, indent=1))
    while sign not in (frame := await client.recv()):
        pass
    return json.loads(frame)


async def test_only_the_holder_of_the_token_gets_in():
    async with serving("Hi.", token="s3cret") as (dial, _, _):
        wrong = [{"authorization": each} for each in ("Bearer s3cre", "s3cret", "Basic s3cret")]
        for how in {}, AS_A_BROWSER, *({"additional_headers": each} for each in wrong):
            with pytest.raises(InvalidStatus, match="403"):
                await dial(**how)
        async with dial(additional_headers={"authorization": "bearer s3cret"}) as client:
            await client.send(b"\xff")
            assert json.loads(await client.recv())["error"]["data"]["kind"] == "parse_error"
            assert (await send_until(client, '"id":"send"'))["result"]["partial_text"] == "Hi."


def test_an_empty_token_is_refused():
    with pytest.raises(ConfigurationError, match="empty"):
        WebSocketServer(None, token="")


async def test_a_closed_connection_interrupts_its_runs():
    async with serving(Turn().text("Once").hang()) as (dial, sdk, ended):
        async with dial(**AS_A_BROWSER) as client:
            assert client.subprotocol == "runably"
            await send_until(client, "Once")
        await ended.get()
        assert (await sdk.state("c")).status in ("stopped", "unfinished")


async def test_a_detached_run_goes_on_until_it_needs_its_client():
    gate, own = (
        asyncio.Event(),
        {"name": "own", "description": "", "parameters": {"type": "object"}},
    )
    first = Turn().text("Once").wait(gate).text(" upon.")
    later = Turn().text("Then").wait(gate).tool_call("own")
    async with serving(first, later) as (dial, sdk, ended):
        for sign, is_whole in ("Once", True), ("Then", False):
            gate.clear()
            async with dial("?detach=true", **AS_A_BROWSER) as client:
                await send_until(client, sign, tools=[own | {"read_only": True}])
            gate.set()
            await ended.get()
            assert ((await sdk.state("c")).status == "idle") == is_whole
        assert (await sdk.state("c")).messages[1].text == "Once upon."
