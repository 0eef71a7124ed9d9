"""`runably run`: send a prompt, in a new conversation or in one that exists."""

from argparse import Namespace
from typing import Any

from runably_cli._converse import converse
from runably_cli._driver import Invocation
from runably_cli._output_schema import read_schema
from runably_cli._prompt import whole_prompt
from runably_cli._sending import send
from runably_cli._status import Status
from runably_cli._streams import Streams
from runably_sdk import ConversationId, RunResult, new_conversation_id


async def main(arguments: Namespace, streams: Streams) -> Status:
    conversation = arguments.conversation or new_conversation_id()
    return await converse(conversation, arguments, streams, _send)


async def _send(this: Invocation, conversation: ConversationId) -> RunResult[Any]:
    given = this.arguments
    schema = await read_schema(given.output_schema) if given.output_schema else None
    prompt = await whole_prompt(given.prompt, this.view.warn)
    return await send(this, conversation, prompt, schema)
