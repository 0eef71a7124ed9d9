"""The JSON Schema that an answer must fit. It is remembered, so that it holds after a pause."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import asynccontextmanager
from pathlib import Path

import msgspec

from runably_sdk import Conversation, InvalidInputError, JsonObject, RunablyError, RunablySDK

_MAX_BYTES = 2**20


async def read_schema(file: str) -> JsonObject:
    try:
        content = await asyncio.to_thread(_start_of, Path(file))
        if len(content) <= _MAX_BYTES:
            return msgspec.json.decode(content.decode("utf-8-sig"), type=JsonObject)
        problem = f"It has over {_MAX_BYTES:,} bytes"
    except OSError as error:
        problem = f"It cannot be read: {error.strerror}"
    except (ValueError, RecursionError) as error:
        problem = f"It is not a JSON object in UTF-8: {error}"
    raise InvalidInputError(f"--output-schema {file}: {problem}.")


def as_metadata(conversation: str, schema: JsonObject | None) -> dict[str, str]:
    return {} if schema is None else {_key(conversation): msgspec.json.encode(schema).decode()}


async def remembered_schema(sdk: RunablySDK, conversation: str) -> JsonObject | None:
    stored = await sdk.get_conversation(conversation)
    if stored.parent:  # An answer to a subagent carries its root on.
        return await remembered_schema(sdk, stored.parent.conversation)
    text = (await sdk.get_session(stored.session)).metadata.get(_key(stored.id))
    return msgspec.json.decode(text, type=JsonObject) if text else None


@asynccontextmanager
async def remembering(
    sdk: RunablySDK, stored: Conversation, schema: JsonObject | None
) -> AsyncGenerator[None]:
    """On record before the block, in case of a crash, and taken back if the block refuses it."""
    before = (await sdk.get_session(stored.session)).metadata
    others = {key: value for key, value in before.items() if key != _key(stored.id)}
    await sdk.update_session(stored.session, metadata=others | as_metadata(stored.id, schema))
    try:
        yield
    except RunablyError:
        await sdk.update_session(stored.session, metadata=before)
        raise


def _start_of(file: Path) -> bytes:
    with file.open("rb") as stream:
        return stream.read(_MAX_BYTES + 1)


def _key(conversation: str) -> str:
    return f"output_schema:{conversation}"
