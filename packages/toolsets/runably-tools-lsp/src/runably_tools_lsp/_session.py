"""One server in one workspace, from its start to its end."""

import asyncio
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from runably_models import JsonObject
from runably_tools_lsp._connection import Connection
from runably_tools_lsp._documents import Documents
from runably_tools_lsp._errors import RefusedError, ServerError
from runably_tools_lsp._files import read_source
from runably_tools_lsp._launch import Launch, how_to_install
from runably_tools_lsp._news import News
from runably_tools_lsp._protocol import (
    ASK_AGAIN,
    CAPABILITIES,
    Diagnostic,
    Greeting,
    Published,
    Pulled,
    folders,
)

# In seconds.
_QUIET = 0.3
_RETRY = 0.1
_FAREWELL = 1.0


class Session:
    """Making one starts it, and it goes on starting if whoever needed it gives up.

    It takes one question at a time, since each first brings the server's files up to date.
    """

    def __init__(self, launch: Launch, root: Path) -> None:
        self.server = launch.server
        self.news = News(root, launch.server.settings)
        self.connection = Connection(launch, self.news)
        self.documents = Documents(root, launch.server, self.connection.notify)
        self.root = root
        self._greeted = False
        self._built_at: tuple[int, int] | None = None
        self.life = asyncio.create_task(self._live())

    async def show(self, path: Path, may_read: Callable[[Path], bool]) -> str:
        """Bring the server up to date with this file open, and give the text that it has."""
        try:
            await self.connection.until(lambda: self._greeted)
        except ServerError as error:
            raise ServerError(f"{error}{how_to_install(self.server)}") from error
        await self.documents.refresh(path, may_read)
        text = await asyncio.to_thread(read_source, path, self.root)
        if not self.documents.holds(path, text):
            await self._send(path, text)
        return text

    async def ask(self, method: str, params: JsonObject, shape: Any) -> Any:
        while True:
            try:
                return msgspec.convert(await self.connection.request(method, params), shape)
            except msgspec.ValidationError as error:
                name = self.server.name
                raise ServerError(f"{name} gave an answer that is not LSP: {error}.") from error
            except RefusedError as error:
                if error.code not in ASK_AGAIN:
                    raise
            await asyncio.sleep(_RETRY)

    async def idle(self) -> None:
        """A server that is loading a project answers at once, with too little."""
        await self.connection.until(lambda: not self.news.jobs)

    async def diagnostics(self, path: Path) -> list[Diagnostic]:
        """For the text last shown. It waits for as long as the server has none for that."""
        document = {"textDocument": {"uri": path.as_uri()}}
        # A build reads the disk, where a hidden file is not empty.
        builds = self.server.checks_on_save and not self.documents.hidden
        built = await self._build(path, document) if builds else []
        if not self.news.pulls and (published := await self._pushed(path)):
            return published.diagnostics
        await self.idle()
        pulled: Pulled = await self.ask("textDocument/diagnostic", document, Pulled)
        return pulled.items + built

    async def stop(self) -> None:
        if self._greeted:
            with suppress(TimeoutError, ServerError):
                async with asyncio.timeout(_FAREWELL):
                    await self.connection.request("shutdown")
                    self.connection.notify("exit")
                    await asyncio.wait([self.life])
        self.connection.end("was stopped.")
        await asyncio.wait([self.life])

    async def _live(self) -> None:
        await self.documents.take_stock()
        if not self.connection.failure:
            await asyncio.gather(self.connection.serve(self.root), self._greet())

    async def _greet(self) -> None:
        params = {
            "processId": os.getpid(),
            "clientInfo": {"name": "runably"},
            "rootUri": self.root.as_uri(),
            "workspaceFolders": folders(self.root),
            "capabilities": CAPABILITIES,
            "initializationOptions": self.server.initialization_options,
        }
        try:
            greeting: Greeting = await self.ask("initialize", params, Greeting)
            self.news.pulls |= greeting.capabilities.get("diagnosticProvider") is not None
            self.connection.notify("initialized", {})
            await self._catch_up()
            self._greeted = True
            self.connection.wake()
        except ServerError as error:
            self.connection.end(f"did not start. {error}")

    async def _catch_up(self) -> None:
        """Take in all that the server has said so far. It must answer a method that it lacks."""
        with suppress(RefusedError):
            await self.connection.request("runably/catchUp", {})

    async def _send(self, path: Path, text: str) -> None:
        if not (self.news.pulls or self.news.versioned):
            await self._catch_up()
            self.news.published.pop(path, None)
        self.documents.send(path, text)

    async def _pushed(self, path: Path) -> Published | None:
        """None if it turns out that the server would rather be asked."""
        news, documents = self.news, self.documents
        if (document := documents.open[path]).version < documents.changed_at:
            # Another file has changed. Only opening this one anew makes every server speak again.
            documents.close(path)
            await self._send(path, document.text)

        def current() -> Published | None:
            published = news.published.get(path)
            if news.versioned:
                matches = published and published.version == documents.open[path].version
                return published if matches else None
            return None if news.jobs else published

        # Some publish in stages, such as syntax and then types, and never say which is the last.
        while True:
            await self.connection.until(lambda: news.pulls or current())
            if not (published := current()):
                return None
            await asyncio.sleep(_QUIET)
            if current() is published:
                return published

    async def _build(self, path: Path, document: JsonObject) -> list[Diagnostic]:
        """What the build that a save starts has to say. It is one of the server's jobs."""
        news = self.news
        state = (self.documents.changed_at, self.documents.open[path].version)
        if self._built_at != state:
            await self.idle()
            begun = news.jobs_begun
            self.connection.notify("textDocument/didSave", document)
            while True:
                await self.connection.until(lambda: news.jobs_begun > begun and not news.jobs)
                await asyncio.sleep(_QUIET)
                if not news.jobs:
                    break
            self._built_at = state
        return news.published[path].diagnostics if path in news.published else []
