"""`runably resume`: carry on after a crash or an interrupt."""

from argparse import Namespace

from runably_cli._converse import converse
from runably_cli._driver import Invocation
from runably_cli._status import Status
from runably_cli._streams import Streams
from runably_sdk import ConversationId, RunResult


async def main(arguments: Namespace, streams: Streams) -> Status:
    return await converse(arguments.conversation, arguments, streams, _resume)


async def _resume(this: Invocation, conversation: ConversationId) -> RunResult[str]:
    async with this.mcp.loaded_for(this.sdk, conversation):
        return await this.sdk.resume(conversation)
