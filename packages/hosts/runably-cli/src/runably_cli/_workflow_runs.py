"""A run of a workflow has a session of its own, which remembers how to carry the run on."""

import os
from collections.abc import AsyncGenerator
from contextlib import asynccontextmanager
from typing import NamedTuple

import msgspec
from msgspec import Struct

from runably_cli._driver import Invocation
from runably_cli._failures import StartedTwiceError
from runably_cli._input import piped
from runably_cli._models import chosen_model
from runably_cli._workflow_files import from_anywhere
from runably_sdk import (
    ConfigurationError,
    InvalidInputError,
    ModelRef,
    NotFoundError,
    PermissionMode,
    Session,
)

_ID, _ORDER = "workflow_run", "workflow_order"
_MAX_INPUT = 16 * 2**20


class Order(Struct, frozen=True):
    """What was asked for. This is a storage format: a field that is added needs a default."""

    workflow: str
    input: object = None
    model: ModelRef | None = None


class Booking(NamedTuple):
    session: Session | None
    order: Order


async def find_run(this: Invocation, run_id: str) -> Booking:
    """The run as it is remembered, with what the options replace. Nothing is stored yet."""
    given, session = this.arguments, await _session_of(this, run_id)
    if not (session or given.workflow):
        raise NotFoundError("workflow run", run_id)
    if session and given.folder:
        workspace = await this.sdk.open_workspace(given.folder)
        if workspace.id != session.workspace:
            raise InvalidInputError(
                f"Run {run_id!r} was not started in that workspace. Leave -C out, or use a new id."
            )
    before = msgspec.json.decode(session.metadata[_ORDER], type=Order) if session else Order("")
    order = Order(
        from_anywhere(given.workflow) if given.workflow else before.workflow,
        await _input(given.input) if given.input else before.input,
        chosen_model(given, before.model, this.usual_model) or before.model,
    )
    return Booking(session, order)


@asynccontextmanager
async def recorded(this: Invocation, run_id: str, booking: Booking) -> AsyncGenerator[Session]:
    """On record before the block, in case of a crash, and taken back if the block refuses it."""
    sdk, given, (before, order) = this.sdk, this.arguments, booking
    metadata = {_ID: run_id, _ORDER: msgspec.json.encode(order).decode()}
    metadata |= await this.mcp.load(before)
    mode = given.mode and PermissionMode(given.mode)
    if before:
        session = await sdk.update_session(before, mode=mode, metadata=metadata)
    else:
        folder, mode = given.folder or os.curdir, mode or this.settings.mode
        session = await sdk.create_session(folder, name=run_id, mode=mode, metadata=metadata)
    try:
        # Of two processes that start one id at once, the second must not pay for it again.
        if (first := await _session_of(this, run_id)) and first.id != session.id:
            raise StartedTwiceError(run_id)
        yield session
    except (ConfigurationError, InvalidInputError, StartedTwiceError):
        if before:
            await sdk.update_session(before, mode=before.mode, metadata=before.metadata)
        else:
            await sdk.delete_session(session)
        raise


async def _session_of(this: Invocation, run_id: str) -> Session | None:
    return next(iter(await this.sdk.list_sessions(metadata={_ID: run_id}, limit=1)), None)


async def _input(given: str) -> object:
    try:
        text = (await piped(_MAX_INPUT)).decode("utf-8-sig") if given == "-" else given
        return msgspec.json.decode(text)
    except (ValueError, RecursionError) as error:
        raise InvalidInputError(
            f"--input is not JSON in UTF-8: {error}. Plain text needs quotes, as in '\"text\"'."
        ) from None
