"""The application that the rig serves: a scripted model, and a refund that leaves a trace."""

import asyncio
import socket
from pathlib import Path

import uvicorn
from starlette.requests import Request

from runably_http import create_app
from runably_sdk import (
    LlmRequest,
    MockLlmClient,
    PostgresStorage,
    Role,
    RunablySDK,
    Session,
    Storage,
    Turn,
    tool,
)

CENTS = 500


def _slowly(turn: Turn, text: str, pause: float) -> Turn:
    for word in text.split():
        turn = turn.text(f"{word} ").wait(lambda: asyncio.sleep(pause))
    return turn


def _refund_and_report(request: LlmRequest) -> Turn:
    """Each prompt is an order's name. Its refund is asked for once, whatever came of that."""
    start = max(i for i, m in enumerate(request.messages) if m.role is Role.USER and m.key)
    order = request.messages[start].text
    called = [call.name for message in request.messages[start:] for call in message.calls]
    turn = Turn().reasoning(f"This is about {order}.")
    if "refund" not in called:
        turn = _slowly(turn, "I will ask for your refund now.", 0.03)
        return turn.tool_call("refund", {"order": order, "cents": CENTS})
    if "location" not in called:
        return turn.tool_call("location", {})
    return _slowly(turn, f"That is all that there is to say of {order} today.", 0.03)


async def serve(
    listener: socket.socket, model: MockLlmClient, storage: Storage | None, ledger: Path | None
) -> None:
    @tool(approval=True)
    async def refund(order: str, cents: int) -> str:
        """Refund an order."""
        assert ledger
        with ledger.open("a") as file:
            file.write(f"{order} {cents}\n")
        await asyncio.sleep(0.05)  # So that some kills fall between the effect and its record.
        return "Refunded."

    @tool(external=True)
    def location() -> str: ...

    async def authenticate(request: Request) -> Session:
        return await sdk.create_session(id=request.headers["authorization"], exist_ok=True)

    builder = RunablySDK.builder().with_model(model).with_toolsets([refund, location])
    async with (builder.with_storage(storage) if storage else builder).build() as sdk:
        app = create_app(sdk, authenticate=authenticate)
        await uvicorn.Server(uvicorn.Config(app, log_level="warning")).serve([listener])


def refunding_worker(listener: socket.socket, database: str, ledger: Path) -> None:
    model = MockLlmClient(default=_refund_and_report)
    asyncio.run(serve(listener, model, PostgresStorage(database), ledger))


def talking_worker(listener: socket.socket, pause: float) -> None:
    """Each reply gives a word every so many seconds, for longer than any measurement."""
    model = MockLlmClient(default=_slowly(Turn(), "word " * 1000, pause))
    asyncio.run(serve(listener, model, None, None))
