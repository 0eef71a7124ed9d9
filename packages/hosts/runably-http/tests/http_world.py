"""An app on a real server, with a shop's tools and a scripted model."""

import asyncio
import json
import socket
from contextlib import asynccontextmanager

import httpx
import uvicorn

from runably_http import create_app
from runably_sdk import MockLlmClient, RunablySDK, ToolError, tool


class World:
    def __init__(self):
        self.refunds = []

        @tool(approval=True)
        async def refund(cents: int) -> dict[str, int]:
            """Refund an order."""
            self.refunds.append(cents)
            return {"refunded": cents}

        @tool(read_only=True)
        async def look_up(order: str) -> str:
            """Find an order."""
            if order == "lost":
                raise ToolError("db-7.internal has no such row")
            return f"{order} has shipped"

        @tool(external=True)
        def location() -> dict[str, str]:
            """Where the user is."""

        self.tools = [refund, look_up, location]

    async def authenticate(self, request):
        user = request.headers.get("authorization")
        return user and await self.sdk.create_session(id=user, exist_ok=True)

    async def post(self, *messages, chat="chat", user="kim", **fields):
        body = {"id": chat, "messages": messages, **fields}
        return await self.http.post("/api/chat", json=body, headers={"authorization": user})

    @asynccontextmanager
    async def streaming(self, *messages, chat="chat", **fields):
        """The rest of a reply, once its first text has come."""
        body = {"id": chat, "messages": messages, **fields}
        async with self.http.stream("POST", "/api/chat", json=body) as response:
            assert response.status_code == 200
            lines = response.aiter_lines()
            while "text-delta" not in await anext(lines):
                pass
            yield lines
            await lines.aclose()

    async def run(self, *messages, **fields):
        body = {"threadId": "chat", "runId": "run", "messages": messages, **fields}
        return await self.http.post("/ag-ui", json=body)

    async def messages(self, chat="chat", user="kim"):
        return (await self.http.get(f"/api/chat/{chat}", headers={"authorization": user})).json()

    async def conversation(self):
        return (await self.sdk.list_conversations("kim", order="recent"))[0].id


@asynccontextmanager
async def serving(app):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        server = uvicorn.Server(uvicorn.Config(app, log_config=None))
        task = asyncio.create_task(server.serve([listener]))
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            server.should_exit = True
            await task


@asynccontextmanager
async def world(*turns, tools=(), build=lambda builder: builder, **options):
    w = World()
    w.model = MockLlmClient.from_turns(*turns)
    builder = RunablySDK.builder().with_model(w.model).with_toolsets([*w.tools, *tools])
    async with build(builder).build() as w.sdk:
        w.app = create_app(w.sdk, **{"authenticate": w.authenticate, "grace": 0} | options)
        async with serving(w.app) as w.url, client(w.url) as w.http:
            yield w


def client(url):
    headers = {"authorization": "kim"}
    return httpx.AsyncClient(
        base_url=url, headers=headers, timeout=60, trust_env=False, verify=False
    )


def said(text, name="u1"):
    return {"id": name, "role": "user", "parts": [{"type": "text", "text": text}]}


def events(response):
    assert response.status_code == 200, response.text
    lines = [line[6:] for line in response.text.split("\n\n") if line.startswith("data: ")]
    return [json.loads(line) for line in lines if line != "[DONE]"]


async def rest_of(lines):
    return "\n".join([line async for line in lines])


def text_of(response):
    kinds = ("text-delta", "TEXT_MESSAGE_CONTENT")
    return "".join(event["delta"] for event in events(response) if event["type"] in kinds)


def answered(message, approved=True, **changes):
    """An assistant's message as the client posts it once each approval has been answered."""
    parts = [
        part
        | {"state": "approval-responded", "approval": approval | {"approved": approved}}
        | changes
        if (approval := part.get("approval"))
        else part
        for part in message["parts"]
    ]
    return message | {"parts": parts}
