"""Which conversation a person means."""

import os
import re
from argparse import Namespace

from runably_sdk import (
    Conversation,
    ConversationId,
    InvalidInputError,
    NotFoundError,
    RunablySDK,
)

_MOST_RECENT = 30
_MADE_ID = re.compile("[a-z]+_[0-9a-f]{24}")
_START_OF_ONE = re.compile("[a-z]+_[0-9a-f]{4,23}")


async def find(sdk: RunablySDK, conversation: ConversationId) -> Conversation | None:
    try:
        return await sdk.get_conversation(conversation)
    except NotFoundError:
        return None


async def conversation_meant(sdk: RunablySDK, given: Namespace, named: str) -> ConversationId:
    """The one that is named, unless `--continue` was given."""
    if not given.latest:
        return await whole_id(sdk, named)
    if found := await recent(sdk, given.folder or os.curdir):
        return next(iter(found))
    raise InvalidInputError("This workspace has no conversation yet. Leave --continue out.")


async def whole_id(sdk: RunablySDK, given: str) -> ConversationId:
    """Only an id that Runably made can be cut short: `job-1` must never mean `job-10`."""
    if not _START_OF_ONE.fullmatch(given) or await find(sdk, ConversationId(given)):
        return ConversationId(given)
    stored = (each.id for each in await sdk.list_conversations())
    found = [each for each in stored if each.startswith(given) and _MADE_ID.fullmatch(each)]
    if len(found) > 1:
        raise InvalidInputError(f"{given!r} could be any of {', '.join(found)}. Give more of it.")
    return found[0] if found else ConversationId(given)


async def recent(sdk: RunablySDK, folder: str) -> dict[ConversationId, str]:
    """The titles of the conversations that were used last in a workspace, the latest first."""
    workspace = await sdk.open_workspace(folder)
    found = [
        each
        for session in await sdk.list_sessions(workspace=workspace.id)
        for each in await sdk.list_conversations(session, order="recent", limit=_MOST_RECENT)
    ]
    found.sort(key=lambda each: each.updated_at, reverse=True)
    return {each.id: each.title for each in found[:_MOST_RECENT]}


async def newest_first(sdk: RunablySDK, folder: str | None) -> list[Conversation]:
    """Those of a workspace, or of all. Subagents are left out."""
    roots = [each for each in reversed(await sdk.list_conversations()) if not each.parent]
    if not folder:
        return roots
    workspace = await sdk.open_workspace(folder)
    sessions = {session.id for session in await sdk.list_sessions(workspace=workspace.id)}
    return [each for each in roots if each.session in sessions]
