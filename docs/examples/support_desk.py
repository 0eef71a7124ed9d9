"""A refund that waits for approval, and is granted by a runtime that never saw the request."""

import asyncio

from runably_sdk import Answer, MockLlmClient, RunablySDK, SqliteStorage, ToolContext, Turn, tool


@tool(approval=True)
async def refund(order: str, cents: int, ctx: ToolContext[None]) -> str:
    """Refund an order."""
    print(f"Paying back {cents} cents on {order}, with the key {ctx.idempotency_key}.")
    return "Refunded."


def runtime() -> RunablySDK:
    # For a real model: .with_provider("anthropic").with_model("anthropic/claude-sonnet-4-6")
    model = MockLlmClient.from_turns(
        Turn().tool_call("refund", {"order": "A-17", "cents": 900}),
        "Your refund is on its way.",
        by_history=True,
    )
    builder = RunablySDK.builder().with_model(model).with_toolsets([refund])
    return builder.with_storage(SqliteStorage("support.db")).build()


async def customer_writes() -> None:
    async with runtime() as sdk:
        session = await sdk.create_session(metadata={"queue": "billing"})
        run = await sdk.send(session, "Order A-17 came broken.", key="email-5521")
        print(run.exit)


async def supervisor_approves() -> None:
    async with runtime() as sdk:
        for wait in await sdk.waits():
            print("Approving", wait.tool, wait.arguments)
            run = await sdk.resume(wait.conversation, [Answer.allow(wait.id)])
            print(run.text)


asyncio.run(customer_writes())
asyncio.run(supervisor_approves())
