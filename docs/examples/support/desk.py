"""The agents, their tools and their guardrail."""

import os
import re
from contextlib import asynccontextmanager
from dataclasses import dataclass
from datetime import timedelta

import asyncpg
from script import scripted_model

from runably_sdk import (
    AgentDefinition,
    NoHooks,
    PostgresStorage,
    RunablySDK,
    Session,
    ToolContext,
    ToolPolicy,
    tool,
)

CARD = re.compile(r"\b\d(?:[ -]?\d){12,18}\b")
TABLES = """
    SELECT pg_advisory_xact_lock(1);  -- Processes start side by side.
    CREATE TABLE IF NOT EXISTS refunds (key text PRIMARY KEY, tenant text, item text, cents int);
"""


@dataclass
class Shop:
    tenant: str
    database: asyncpg.Pool


@dataclass
class Page:
    url: str
    selection: str = ""


async def find_refund(ctx: ToolContext[Shop]) -> str | None:
    query = "SELECT cents FROM refunds WHERE key = $1"
    cents = await ctx.context.database.fetchval(query, ctx.idempotency_key)
    return None if cents is None else f"Refunded {cents} cents."


@tool(approval=lambda cents: cents > 10_000, expires=timedelta(days=3), reconcile=find_refund)
async def refund(item: str, cents: int, ctx: ToolContext[Shop]) -> str:
    """Refund an item."""
    row = ctx.idempotency_key, ctx.context.tenant, item, cents
    await ctx.context.database.execute("INSERT INTO refunds VALUES ($1, $2, $3, $4)", *row)
    return f"Refunded {cents} cents."


@tool(external=True, expires=timedelta(minutes=5))
def current_page() -> Page:
    """What the customer has open in their browser."""
    raise NotImplementedError


def masked(value):
    """Any JSON, with no card number in its text."""
    match value:
        case str():
            return CARD.sub("[card]", value)
        case list():
            return [masked(item) for item in value]
        case dict():
            return {name: masked(item) for name, item in value.items()}
        case _:
            return value


class NoCards(NoHooks):
    async def on_prompt(self, state):
        state.text = masked(state.text)

    async def on_reply(self, state):
        state.mask(masked)


TRIAGE = AgentDefinition(
    "triage",
    "Find out what the customer needs. Money is for billing.",
    tools=ToolPolicy(allow=("current_page",)),
    handoffs=("billing",),
)
BILLING = AgentDefinition(
    "billing", "Settle refunds.", "Payments and refunds.", handoffs=("triage",)
)


@asynccontextmanager
async def open_desk():
    url, model = os.environ["RUNABLY_DATABASE_URL"], os.environ.get("SUPPORT_MODEL")
    async with asyncpg.create_pool(url, min_size=1) as database:
        await database.execute(TABLES)

        @asynccontextmanager
        async def open_shop(session: Session):
            yield Shop(session.metadata["tenant"], database)

        builder = (
            RunablySDK.builder()
            .with_storage(PostgresStorage(url))
            .with_agents(TRIAGE, BILLING)
            .with_toolsets([refund, current_page])
            .with_hooks(NoCards())
            .with_context(open_shop)
            .with_instructions("billing", lambda shop: f"You work for {shop.tenant}.")
        )
        if model:
            builder.with_provider(model.partition("/")[0])
        async with builder.with_model(model or scripted_model()).build() as sdk:
            yield sdk
