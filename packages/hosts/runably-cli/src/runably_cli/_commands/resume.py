"""`runably resume`: carry on after a crash or an interrupt."""

from argparse import Namespace

from runably_cli._converse import converse
from runably_cli._sending import resume
from runably_cli._status import Status
from runably_cli._streams import Streams


async def main(arguments: Namespace, streams: Streams) -> Status:
    return await converse(arguments, streams, resume)
