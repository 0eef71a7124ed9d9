"""Language servers as a toolset."""

import asyncio
import math
import threading
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from runably_models import ConfigurationError, InvalidInputError, Message, RunId, RunInfo
from runably_tool import Offer, ToolContext, Toolset, ToolsetStatus
from runably_tools_lsp._diagnostics import Diagnostics
from runably_tools_lsp._errors import NoServerError, ServerError
from runably_tools_lsp._files import read_source, survey
from runably_tools_lsp._inquiry import Inquiry
from runably_tools_lsp._launch import find
from runably_tools_lsp._pool import Pool
from runably_tools_lsp._recent import Recent
from runably_tools_lsp._table import LANGUAGE_SERVERS, LanguageServer
from runably_tools_lsp._tools import Question, lsp_tools, root_of
from runably_tools_lsp._wording import name_of

_UNTRUSTED = (
    "Language servers can run a project's code, so they are off until the workspace is trusted. "
    "Run `runably trust` in it, or call `await sdk.trust(folder)`."
)


class LspToolset(Toolset):
    """Diagnostics and navigation from language servers, in trusted workspaces.

    Args:
        servers: A file goes to the first of these that has its suffix and is installed.
        timeout: Seconds for a tool's call, with the server's start.
        write_timeout: Seconds that a write's result waits for the file's errors.
        idle_timeout: Seconds after which a server that nobody asks is stopped.
    """

    def __init__(
        self,
        servers: Iterable[LanguageServer] = LANGUAGE_SERVERS,
        *,
        timeout: float = 30,
        write_timeout: float = 3,
        idle_timeout: float = 600,
    ) -> None:
        self._servers = tuple(servers)
        if len({server.name for server in self._servers}) < len(self._servers):
            raise ConfigurationError("Two language servers have one name. Rename or drop one.")
        if not all(0 < each < math.inf for each in (timeout, write_timeout, idle_timeout)):
            raise ConfigurationError("A language server's timeouts must be finite and above 0.")
        self._timeout = timeout
        self._write_timeout = write_timeout
        self._idle_timeout = idle_timeout
        self._diagnostics = Diagnostics()
        self._offer = Offer(lsp_tools(self._call, self._diagnostics))
        self._lock = threading.Lock()
        self._trusted: Recent[RunId, bool] = Recent()
        self._pool: Pool | None = None

    async def offer(self, run: RunInfo, messages: Sequence[Message]) -> Offer:
        if run.root is None:
            return Offer()
        with self._lock:
            self._trusted.put(run.id, run.trusted)  # A write's context does not say.
            if self._pool and not run.trusted:
                self._pool.dismiss(run.root)
        return self._offer if run.trusted else Offer(problems=[_UNTRUSTED])

    async def after_write(self, path: Path, ctx: ToolContext[Any]) -> str | None:
        if not self._trusted.get(ctx.run):
            return None
        try:
            return await self._consult(
                path, ctx, self._diagnostics.list_new_errors, self._write_timeout
            )
        except (NoServerError, InvalidInputError):
            return None
        except TimeoutError:
            return "[The language server has not checked this yet. Ask lsp_diagnostics.]"
        except ServerError as error:
            return f"[This was not checked for errors. {error}]"

    async def status(
        self, root: Path | None, *, trusted_files: Mapping[str, bytes] | None
    ) -> Sequence[ToolsetStatus]:
        """What is installed for each language, or for each that a workspace has. Nothing starts."""
        statuses = await asyncio.to_thread(self._installed, root)
        if root and trusted_files is None:
            statuses.insert(0, ToolsetStatus("language servers", False, _UNTRUSTED))
        return statuses

    async def aclose(self) -> None:
        with self._lock:
            pool, self._pool = self._pool, None
        if pool:
            await pool.aclose()

    async def _call(self, path: Path, ctx: ToolContext[Any], question: Question) -> str:
        try:
            return await self._consult(path, ctx, question, self._timeout)
        except TimeoutError:
            raise ServerError(
                f"The language server is not ready: it had no answer in {self._timeout:g} seconds. "
                "That says nothing about the file. Ask again."
            ) from None

    async def _consult(
        self, path: Path, ctx: ToolContext[Any], question: Question, seconds: float
    ) -> str:
        root = root_of(ctx)
        name = name_of(path, root)
        if not path.is_relative_to(root):
            raise InvalidInputError(f"{name} is outside the workspace. Use read or search on it.")
        if not ctx.may_read(path):
            raise InvalidInputError(f"You may not read {name}.")
        if not (servers := [each for each in self._servers if each.language_of(path)]):
            raise NoServerError(f"No language server is set up for {name}. Use read or search.")

        async def inquire(pool: Pool) -> str:
            launch = await asyncio.to_thread(find, servers, root)
            await asyncio.to_thread(read_source, path, root)  # A bad path starts nothing.
            async with pool.session(launch, root) as session:
                text = await session.show(path, ctx.may_read)
                return await question(Inquiry(session, path, text, ctx, self._timeout / 3))

        with self._lock:
            self._pool = self._pool or Pool(
                max_silence=self._timeout / 2, idle_timeout=self._idle_timeout
            )
            answer = self._pool.submit(inquire(self._pool))
        async with asyncio.timeout(seconds):
            return await answer

    def _installed(self, root: Path | None) -> list[ToolsetStatus]:
        rivals: dict[frozenset[str], list[LanguageServer]] = {}
        for server in self._servers:
            rivals.setdefault(frozenset(server.languages), []).append(server)
        statuses: list[ToolsetStatus] = []
        for servers in rivals.values():
            if root is None or survey(root, servers[0]).sources:
                try:
                    launch = find(servers, root)
                    status = ToolsetStatus(launch.server.name, True, f"Found {launch.program}.")
                except NoServerError as error:
                    status = ToolsetStatus(servers[0].name, False, str(error))
                statuses.append(status)
        return statuses
