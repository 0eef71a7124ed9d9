"""The connection to the editor that started this process."""

import asyncio
import os
import stat
from contextlib import AsyncExitStack
from typing import cast

from acp import Agent, Client, run_agent

from runably_acp._methods import Methods
from runably_acp._options import AcpOptions
from runably_acp._wire import standard_streams
from runably_sdk import InvalidInputError, RunablySDK

_STDIN, _STDOUT = 0, 1


async def serve(sdk: RunablySDK, options: AcpOptions | None = None) -> None:
    """Serve one editor on standard input and output, which this takes over for good.

    When the editor closes the input, or the task is cancelled, its runs are interrupted.
    """
    if not (_is_pipe(_STDIN) and _is_pipe(_STDOUT)):
        raise InvalidInputError(
            "This is for an editor to start, with pipes as standard input and output. "
            "Name the command in your editor's settings for agents."
        )
    async with standard_streams() as wire, AsyncExitStack() as cleanup:

        def connect(editor: Client) -> Methods:
            methods = Methods(sdk, editor, options or AcpOptions())
            cleanup.push_async_callback(methods.close)
            wire.after_new_session = methods.introduced
            return methods

        # It takes a factory too, and answers "method not found" for what `Methods` lacks.
        await run_agent(cast("Agent", connect), wire)
    if (task := asyncio.current_task()) and task.cancelling():
        raise asyncio.CancelledError  # `run_agent` swallows it.


def _is_pipe(descriptor: int) -> bool:
    mode = os.fstat(descriptor).st_mode
    return stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode)  # Node's pipes are sockets.
