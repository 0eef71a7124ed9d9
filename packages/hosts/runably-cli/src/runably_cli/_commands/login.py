"""`runably login`: store a provider's key, or sign in to a subscription."""

import asyncio
import os
import sys
from argparse import Namespace
from subprocess import DEVNULL

from runably_cli._input import attended, secret
from runably_cli._mcp_sign_in import PREFIX, sign_in_or_out
from runably_cli._providers import key_variable, provider_named
from runably_cli._runtime import credentials_path
from runably_cli._status import Status
from runably_cli._streams import Streams
from runably_cli._text import one_line
from runably_sdk import (
    ConfigurationError,
    CredentialStore,
    FileCredentialStore,
    KeyringCredentialStore,
    runably_home,
    save_api_key,
    sign_in,
)

WITH_SIGN_IN = ("anthropic", "github-copilot", "google", "openai")
# The browser may be started here, so it gets what it needs to find the desktop, and no key.
_DESKTOP_VARIABLES = (
    *("BROWSER", "DBUS_", "DESKTOP_", "DISPLAY", "HOME", "KDE_", "LANG", "LC_"),
    *("PATH", "USER", "WAYLAND_", "XAUTHORITY", "XDG_"),
)


async def main(arguments: Namespace, streams: Streams) -> Status:
    if arguments.provider.startswith(PREFIX):
        streams.out.write(
            await sign_in_or_out(
                arguments.provider, arguments.mcp_config, _TerminalLogin(streams).open_url
            )
        )
        return Status.COMPLETED
    provider, folder = provider_named(arguments.provider), credentials_path(runably_home())
    store = (KeyringCredentialStore if arguments.keyring else FileCredentialStore)(folder)
    if arguments.client_id or (provider.id in WITH_SIGN_IN and not arguments.api_key):
        await _sign_in(provider.id, store, arguments.client_id, streams)
        done = f"Signed in to {provider.id}. The sign-in is stored in {folder}."
    else:
        await save_api_key(provider.id, store, await secret(f"API key for {provider.id}", streams))
        done = f"The key for {provider.id} is stored in {folder}. It has not been tried."
    model = f"{provider.id}/{provider.default_model or 'MODEL'}"
    streams.out.write(f'{one_line(done)}\nTo use it:\n  runably run "PROMPT" -m {model}\n')
    if variable := key_variable(provider):
        streams.err.write(f"{variable} is set, and runs use that instead until you unset it.\n")
    return Status.COMPLETED


async def _sign_in(
    provider: str, store: CredentialStore, client_id: str | None, streams: Streams
) -> None:
    try:
        await sign_in(provider, store, _TerminalLogin(streams), client_id=client_id)
    except ConfigurationError as error:  # It names the function's arguments, and not our options.
        message = str(error).replace("`client_id`", "--client-id")
        raise ConfigurationError(message.replace("Pass `client_secret` or set", "Set")) from None


class _TerminalLogin:
    def __init__(self, streams: Streams) -> None:
        self._streams = streams

    async def open_url(self, url: str) -> None:
        self._streams.err.write(f"Sign in on this page:\n  {one_line(url)}\n")
        if attended(self._streams):
            await _open_in_browser(url)

    async def show_device_code(self, code: str, url: str) -> None:
        self._streams.err.write(f"Enter the code {one_line(code)} at {one_line(url)}\n")

    async def ask_for_code(self) -> str:
        return await secret("Paste the code from that page", self._streams)


async def _open_in_browser(url: str) -> None:
    """Detached, since an opener may last as long as the browser, or want the terminal."""
    opener = "open" if sys.platform == "darwin" else "xdg-open"
    desktop = {
        name: text for name, text in os.environ.items() if name.startswith(_DESKTOP_VARIABLES)
    }
    shell = await asyncio.create_subprocess_exec(
        *("/bin/sh", "-c", '"$@" &', "sh", opener, url),
        env=desktop,
        stdin=DEVNULL,
        stdout=DEVNULL,
        stderr=DEVNULL,
        start_new_session=True,
    )
    await shell.wait()
