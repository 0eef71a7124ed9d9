"""`runably run`: send a prompt, in a new conversation or in one that exists."""

import os
from argparse import Namespace

from runably_cli._converse import converse
from runably_cli._driver import Invocation
from runably_cli._models import chosen_model
from runably_cli._status import Status
from runably_cli._streams import Streams
from runably_cli._workspace import folder_of, warn_of_what_is_ignored
from runably_sdk import (
    Conversation,
    ConversationId,
    NotFoundError,
    PermissionMode,
    RunablyError,
    RunResult,
    new_conversation_id,
)


async def main(arguments: Namespace, streams: Streams) -> Status:
    conversation = arguments.conversation or new_conversation_id()
    return await converse(conversation, arguments, streams, _send)


async def _send(this: Invocation, conversation: ConversationId) -> RunResult[str]:
    if stored := await _find(this, conversation):
        return await _go_on(this, stored)
    return await _start(this, conversation)


async def _start(this: Invocation, conversation: ConversationId) -> RunResult[str]:
    """Defaults are for a new conversation alone. One that exists keeps what it has."""
    given, settings, sdk = this.arguments, this.settings, this.sdk
    folder, agent = given.folder or os.curdir, given.agent or settings.agent
    mode = PermissionMode(given.mode or settings.mode)
    model = chosen_model(given, None, this.usual_model)
    await warn_of_what_is_ignored(this, folder)
    session = await sdk.create_session(folder, mode=mode, metadata=await this.mcp.load(None))
    try:
        return await sdk.send(
            session, given.prompt, conversation=conversation, agent=agent, model=model
        )
    except RunablyError:
        if not await sdk.list_conversations(session, limit=1):
            await sdk.delete_session(session)
        raise


async def _go_on(this: Invocation, stored: Conversation) -> RunResult[str]:
    given, sdk = this.arguments, this.sdk
    mode = given.mode and PermissionMode(given.mode)
    model = chosen_model(given, stored.model, this.usual_model)
    if folder := given.folder or await folder_of(this, await sdk.get_session(stored.session)):
        await warn_of_what_is_ignored(this, folder)
    agent = sdk.agent(model, workspace=folder, agent=given.agent, mode=mode, conversation=stored.id)
    async with this.mcp.loaded_for(sdk, stored.id):
        return await agent.prompt(given.prompt)


async def _find(this: Invocation, conversation: ConversationId) -> Conversation | None:
    try:
        return await this.sdk.get_conversation(conversation)
    except NotFoundError:
        return None
