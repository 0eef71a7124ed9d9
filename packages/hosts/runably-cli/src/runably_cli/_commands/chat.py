"""`runably chat`, or just `runably`: an interactive session."""

import os
from argparse import Namespace

from runably_cli._commands import run
from runably_cli._input import on_terminal
from runably_cli._status import Status
from runably_cli._streams import Streams
from runably_sdk import InvalidInputError


async def main(arguments: Namespace, streams: Streams) -> Status:
    """Without a terminal that can be drawn on, it is `run`."""
    if not (on_terminal() and streams.out.isatty()) or os.environ.get("TERM") == "dumb":
        if arguments.pick:
            raise InvalidInputError("--resume needs a terminal. Use --continue, or -c and an id.")
        return await run.main(arguments, streams)

    from runably_cli._interactive._session import hold_session

    await hold_session(arguments, streams)
    return Status.COMPLETED
