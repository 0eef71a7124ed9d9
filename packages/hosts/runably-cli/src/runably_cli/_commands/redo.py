"""`runably redo`: takes back a conversation's latest undo."""

from argparse import Namespace

from runably_cli._lookup import whole_id
from runably_cli._runtime import with_store
from runably_cli._status import Status
from runably_cli._streams import Streams
from runably_cli._undone import lines_of
from runably_sdk import runably_home


async def main(arguments: Namespace, streams: Streams) -> Status:
    async with with_store(runably_home()).build() as sdk:
        result = await sdk.redo(await whole_id(sdk, arguments.conversation))
    for line in lines_of(result) or ["There is nothing to redo."]:
        streams.out.write(f"{line}\n")
    return Status.COMPLETED
