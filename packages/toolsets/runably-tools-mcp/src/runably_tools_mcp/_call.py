"""One request in flight: its deadline, its progress, and the questions that it brings."""

import asyncio
import math
from collections.abc import Generator
from contextlib import contextmanager
from contextvars import ContextVar

import anyio
from mcp.types import ElicitRequestParams, ElicitRequestURLParams, ElicitResult

from runably_models import Question, clean_text
from runably_tools_mcp._caller import Caller
from runably_tools_mcp._forms import DeclinedError, confirm, fill_in
from runably_tools_mcp._variables import Variables

_MAX_TEXT = 4000

current_call = ContextVar["Call | None"]("runably_mcp_call", default=None)
"""The HTTP transport carries it to all that it does for a request."""


class Call:
    def __init__(self, server: str, caller: Caller, variables: Variables) -> None:
        self.caller = caller
        self.accepted = False
        """Whether an HTTP server has taken it on, so that it may have run whatever fails next."""
        self._server = server
        self._variables = variables
        self._deadline = anyio.CancelScope()
        self._dialogues: set[anyio.CancelScope] = set()
        self._floor = asyncio.Lock()

    @contextmanager
    def within(self, seconds: float) -> Generator[None]:
        try:
            with anyio.fail_after(seconds) as self._deadline:
                yield
        finally:
            for dialogue in self._dialogues:
                dialogue.cancel()

    async def progress(self, progress: float, total: float | None, message: str | None) -> None:
        count = f"{progress:g}/{total:g}" if total else f"{progress:g}"
        self.caller.progress(self._shown(f"{count} {message or ''}".rstrip()) + "\n")

    async def elicit(self, params: ElicitRequestParams) -> ElicitResult:
        with anyio.CancelScope() as dialogue:
            self._dialogues.add(dialogue)
            async with self._floor:
                left = self._deadline.deadline - anyio.current_time()
                self._deadline.deadline = math.inf  # A person's time is not the server's.
                try:
                    return await self._put(params)
                finally:
                    self._deadline.deadline = anyio.current_time() + left
        return ElicitResult(action="cancel")

    async def _put(self, params: ElicitRequestParams) -> ElicitResult:
        heading = f"The MCP server {self._server!r} asks: {params.message}"
        try:
            if isinstance(params, ElicitRequestURLParams):
                await confirm(f"{heading}\nIf you accept, open {params.url}", self._ask)
                return ElicitResult(action="accept")
            content = await fill_in(heading, params.requested_schema, self._ask)
            return ElicitResult(action="accept", content=content)
        except DeclinedError as reason:
            self.caller.notes.append(f"The server asked {params.message!r:.300}, but {reason}.")
            return ElicitResult(action="decline")

    async def _ask(self, question: Question) -> str | None:
        options = tuple(map(clean_text, question.options))
        return await self.caller.ask(Question(self._shown(question.text), options))

    def _shown(self, text: str) -> str:
        text = clean_text(self._variables.presentable(text))
        half = _MAX_TEXT // 2
        return text if len(text) <= _MAX_TEXT else f"{text[:half]} […] {text[-half:]}"
