"""`runably run`: send a prompt, in a new conversation or in one that exists."""

import asyncio
from argparse import Namespace
from typing import Any

from runably_cli._converse import converse
from runably_cli._driver import Invocation
from runably_cli._input import on_terminal, piped
from runably_cli._output_schema import read_schema
from runably_cli._sending import send
from runably_cli._status import Status
from runably_cli._streams import Streams
from runably_sdk import ConversationId, InvalidInputError, RunResult, new_conversation_id

_MAX_PIPED = 4 * 2**20
_QUIET_SECONDS = 3
_STILL_READING = "Waiting for standard input to end. If nothing is meant to come, add </dev/null."


async def main(arguments: Namespace, streams: Streams) -> Status:
    conversation = arguments.conversation or new_conversation_id()
    return await converse(conversation, arguments, streams, _send)


async def _send(this: Invocation, conversation: ConversationId) -> RunResult[Any]:
    given = this.arguments
    schema = await read_schema(given.output_schema) if given.output_schema else None
    pieces = [piece for piece in (given.prompt, await _piped_text(this)) if piece.strip()]
    if not pieces:
        raise InvalidInputError(
            "The prompt is empty. Give one as an argument or pipe one in. "
            "For a session, start runably on a terminal."
        )
    return await send(this, conversation, "\n\n".join(pieces), schema)


async def _piped_text(this: Invocation) -> str:
    """All of it, however slowly it comes, since a prompt without it would be another prompt."""
    if on_terminal():
        return ""
    notice = asyncio.get_running_loop().call_later(_QUIET_SECONDS, this.view.warn, _STILL_READING)
    try:
        return (await piped(_MAX_PIPED)).decode("utf-8-sig")
    except UnicodeDecodeError:
        raise InvalidInputError(
            "Standard input is not UTF-8 text. Convert it, or name its file in the prompt."
        ) from None
    finally:
        notice.cancel()
