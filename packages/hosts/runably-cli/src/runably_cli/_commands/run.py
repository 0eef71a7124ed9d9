"""`runably run`: send a prompt, in a new conversation or in one that exists."""

import os
from argparse import Namespace
from typing import Any

from runably_cli._converse import converse
from runably_cli._driver import Invocation
from runably_cli._lookup import find
from runably_cli._mentions import attachments_for
from runably_cli._output_schema import read_schema
from runably_cli._prompt import whole_prompt
from runably_cli._sending import send
from runably_cli._status import Status
from runably_cli._streams import Streams
from runably_cli._workspace import folder_of
from runably_sdk import ConversationId, RunResult, TextPart


async def main(arguments: Namespace, streams: Streams) -> Status:
    return await converse(arguments, streams, _send)


async def _send(this: Invocation, conversation: ConversationId) -> RunResult[Any]:
    given = this.arguments
    schema = await read_schema(given.output_schema) if given.output_schema else None
    prompt = await whole_prompt(given.prompt, this.view.warn)
    # Only the argument names files: what is piped in was written by others.
    stored = await find(this.sdk, conversation)
    own = stored and await folder_of(this.sdk, await this.sdk.get_session(stored.session))
    files = await attachments_for(given.prompt, this, own or given.folder or os.curdir)
    return await send(this, conversation, [TextPart(prompt), *files], schema)
