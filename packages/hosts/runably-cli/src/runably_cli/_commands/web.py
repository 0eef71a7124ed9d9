"""`runably web`: a page on the user's own store."""

import asyncio
import secrets
import webbrowser
from argparse import Namespace
from collections.abc import Generator
from contextlib import contextmanager, nullcontext
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Thread

from runably_cli._commands.serve import new_builder
from runably_cli._http import listen, run_until_stopped, url_of, with_rpc
from runably_cli._settings import load_settings
from runably_cli._status import Status
from runably_cli._streams import Streams
from runably_cli._web._app import create_page
from runably_server import WebSocketServer

_TO_CLOSE = 1


async def main(arguments: Namespace, streams: Streams) -> Status:
    settings, token = load_settings(), secrets.token_urlsafe(32)
    with listen("127.0.0.1", arguments.port) as listener:
        async with (await new_builder(arguments)).build() as sdk:
            folder = (await sdk.open_workspace(arguments.folder or ".")).root
            setup = {"folder": folder, "mode": settings.mode, "agent": settings.agent}
            page = await asyncio.to_thread(create_page, sdk, token, setup)
            rpc = WebSocketServer(partial(new_builder, arguments), token=token)
            address = f"{url_of(listener)}/#token={token}"
            streams.err.write(f"Open {address}\nThat address is a password. Ctrl-C ends this.\n")
            with nullcontext() if arguments.no_browser else _in_a_browser(address):
                await run_until_stopped(with_rpc(page, rpc), listener, _TO_CLOSE)
    return Status.COMPLETED


@contextmanager
def _in_a_browser(address: str) -> Generator[None]:
    """By way of a private file, since other users can read a program's arguments."""
    with TemporaryDirectory(prefix="runably-") as folder:
        file = Path(folder, "open.html")
        file.write_text(f'<meta http-equiv="refresh" content="0;url={address}">', "utf-8")
        # Some browsers return only when they are closed.
        Thread(target=webbrowser.open, args=[file.as_uri()], daemon=True).start()
        yield
