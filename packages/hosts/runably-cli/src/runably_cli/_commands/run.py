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
    ConversationId,
    NotFoundError,
    PermissionMode,
    RunResult,
    new_conversation_id,
)


async def main(arguments: Namespace, streams: Streams) -> Status:
    conversation = arguments.conversation or new_conversation_id()
    return await converse(conversation, arguments, streams, _send)


async def _send(this: Invocation, conversation: ConversationId) -> RunResult[str]:
    given, settings = this.arguments, this.settings
    folder, agent, mode = given.folder, given.agent, given.mode and PermissionMode(given.mode)
    try:
        stored = await this.sdk.get_conversation(conversation)
    except NotFoundError:
        # Defaults are for a new conversation alone. One that exists keeps what it has.
        remembered = None
        folder, agent, mode = folder or os.curdir, agent or settings.agent, mode or settings.mode
    else:
        remembered = stored.model
        folder = folder or await folder_of(this, await this.sdk.get_session(stored.session))
    model = chosen_model(given, remembered, this.usual_model)
    if folder:
        await warn_of_what_is_ignored(this, folder)
    return await this.sdk.agent(
        model, workspace=folder, agent=agent, mode=mode, conversation=conversation
    ).prompt(given.prompt)
