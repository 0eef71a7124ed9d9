"""`runably delete`: removes a conversation and all that is kept for it, with no question."""

from argparse import Namespace

from runably_cli._lookup import whole_id
from runably_cli._runtime import with_store
from runably_cli._status import Status
from runably_cli._streams import Streams
from runably_cli._text import one_line
from runably_sdk import runably_home


async def main(arguments: Namespace, streams: Streams) -> Status:
    async with with_store(runably_home()).build() as sdk:
        stored = await sdk.get_conversation(await whole_id(sdk, arguments.conversation))
        await sdk.delete_conversation(stored.id)
    streams.out.write(f"Deleted {one_line(stored.id)}.\n")
    return Status.COMPLETED
