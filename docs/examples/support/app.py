"""A support backend for many shops. It keeps nothing in memory, so run as many as you like."""

import asyncio
import json
import logging
from contextlib import asynccontextmanager
from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Any

from desk import masked, open_desk
from fastapi import Body, Depends, FastAPI, HTTPException, Request
from fastapi.responses import JSONResponse, StreamingResponse
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from runably_sdk import (
    Answer,
    ConflictError,
    InvalidInputError,
    MessageUpdated,
    NotFoundError,
    Run,
    RunablyError,
    RunablySDK,
    TextDelta,
    Wait,
    from_openai,
    to_json_value,
)


@dataclass
class User:
    tenant: str
    name: str
    is_manager: bool = False

    @property
    def session(self) -> str:
        return f"{self.tenant}/{self.name}"

    def chat(self, name: str) -> str:
        """No name that a customer picks is another's conversation."""
        return f"{self.session}/{name}"


# Your own sign-in goes here.
USERS = {
    "acme-customer": User("acme", "customer"),
    "acme-manager": User("acme", "manager", is_manager=True),
    "globex-customer": User("globex", "customer"),
    "globex-manager": User("globex", "manager", is_manager=True),
}


async def keep_time(sdk: RunablySDK) -> None:
    """Denies what has expired, and carries on what a dead process left."""
    while True:
        try:
            await sdk.resume_due()
        except RunablyError:
            logging.getLogger(__name__).exception("The store cannot be reached")
        await asyncio.sleep(5)


@asynccontextmanager
async def lifespan(app: FastAPI):
    async with open_desk() as sdk, asyncio.TaskGroup() as tasks:
        timer = tasks.create_task(keep_time(sdk))
        yield {"sdk": sdk}
        timer.cancel()


app = FastAPI(lifespan=lifespan)


@app.exception_handler(InvalidInputError)
@app.exception_handler(NotFoundError)
@app.exception_handler(ConflictError)
async def refuse(request: Request, error: RunablyError):
    status = (
        404
        if isinstance(error, NotFoundError)
        else 409
        if isinstance(error, ConflictError)
        else 400
    )
    return JSONResponse({"detail": str(error)}, status)


async def runtime(request: Request) -> RunablySDK:
    return request.state.sdk


Sdk = Annotated[RunablySDK, Depends(runtime)]
Token = Annotated[HTTPAuthorizationCredentials, Depends(HTTPBearer())]


async def signed_in(token: Token, sdk: Sdk) -> User:
    if not (user := USERS.get(token.credentials)):
        raise HTTPException(401)
    await sdk.create_session(
        id=user.session,
        exist_ok=True,
        metadata={"tenant": user.tenant},
        agents=["triage", "billing"],  # A chat begins with the first.
    )
    return user


Customer = Annotated[User, Depends(signed_in)]


async def manager(user: Customer) -> User:
    if not user.is_manager:
        raise HTTPException(403)
    return user


Manager = Annotated[User, Depends(manager)]
Text = Annotated[str, Body(embed=True)]


def brief(wait: Wait) -> dict[str, Any]:
    return {"id": wait.id, "kind": wait.kind, "tool": wait.tool, "arguments": wait.arguments}


def streamed(run: Run[str]) -> StreamingResponse:
    """A line of JSON for each piece of text, and one for the end. The run outlives the request."""

    async def lines():
        async for event in run.events():
            if isinstance(event, MessageUpdated) and isinstance(event.delta, TextDelta):
                yield json.dumps({"text": event.delta.text}) + "\n"
        end = await run.result()
        waits = [brief(wait) for wait in end.waits]
        yield json.dumps({"exit": end.exit, "agent": end.agent, "waits": waits}) + "\n"

    return StreamingResponse(lines(), media_type="application/x-ndjson")


@app.get("/chats")
async def sidebar(user: Customer, sdk: Sdk, after: str | None = None):
    page = await sdk.list_conversations(
        user.session, order="recent", limit=20, after=after and user.chat(after)
    )
    return [
        {"chat": line.id.removeprefix(user.chat("")), "title": line.title, "status": line.status}
        for line in page
    ]


@app.get("/chats/{chat}")
async def history(chat: str, user: Customer, sdk: Sdk, before: str | None = None):
    state = await sdk.state(user.chat(chat), last=50, before=before)
    said = [message for message in state.messages if message.text and not message.synthetic]
    return {
        "messages": [{"id": m.id, "role": m.role, "agent": m.agent, "text": m.text} for m in said],
        "waits": [brief(wait) for wait in state.waits],
    }


@app.put("/chats/{chat}", status_code=204)
async def bring_history(chat: str, rows: list[dict[str, Any]], user: Customer, sdk: Sdk):
    messages = from_openai(masked(rows))
    await sdk.append(user.session, messages, conversation=user.chat(chat), key="import")


@app.post("/chats/{chat}/messages")
async def say(chat: str, text: Text, key: Text, user: Customer, sdk: Sdk):
    """The page makes up a `key` for each message, so it can safely send one again."""
    run = await sdk.start(
        user.session, text, conversation=user.chat(chat), key=key, on_wait="queue"
    )
    return streamed(run)


@app.post("/chats/{chat}/results")
async def give_result(
    chat: str, wait: Text, value: Annotated[Any, Body()], user: Customer, sdk: Sdk
):
    """The browser has run a tool. No approval can be given this way."""
    answer = Answer.returned(wait, masked(value), by=user.name)
    return streamed(await sdk.start_resume(user.chat(chat), [answer]))


async def approvals(user: Manager, sdk: Sdk) -> dict[str, Wait]:
    waits = await sdk.waits(metadata={"tenant": user.tenant})
    return {wait.id: wait for wait in waits if wait.kind == "permission"}


Approvals = Annotated[dict[str, Wait], Depends(approvals)]


@app.get("/approvals")
async def inbox(waiting: Approvals):
    return [brief(wait) for wait in waiting.values()]


@app.post("/approvals")
async def decide(
    wait: Text, allow: Annotated[bool, Body()], waiting: Approvals, user: Manager, sdk: Sdk
):
    if wait not in waiting:
        raise HTTPException(404)
    answer = Answer.allow(wait, by=user.name) if allow else Answer.deny(wait, by=user.name)
    return streamed(await sdk.start_resume(waiting[wait].conversation, [answer]))


@app.get("/bill")
async def bill(since: datetime, user: Manager, sdk: Sdk):
    return to_json_value(await sdk.usage(metadata={"tenant": user.tenant}, since=since))
