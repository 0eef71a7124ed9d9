"""`runably resume`: carry on after a crash or an interrupt."""

from argparse import Namespace

from runably_cli._converse import Invocation, converse
from runably_cli._status import Status
from runably_cli._streams import Streams
from runably_sdk import RunResult


async def main(arguments: Namespace, streams: Streams) -> Status:
    return await converse(arguments.conversation, arguments, streams, _resume)


async def _resume(this: Invocation) -> RunResult[str]:
    return await this.sdk.resume(this.conversation)
