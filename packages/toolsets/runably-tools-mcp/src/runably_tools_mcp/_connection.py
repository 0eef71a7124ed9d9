"""One connection to a server, from its handshake to its end. It is never opened twice."""

import asyncio
import logging
from collections.abc import Callable
from contextlib import suppress
from contextvars import Context
from typing import Any

import anyio
from mcp import Client, MCPError
from mcp.client.subscriptions import ListenNotSupportedError, SubscriptionLost
from mcp.types import ElicitRequestParams, ElicitResult, ToolListChangedNotification

from runably_models import JsonObject, clean_text
from runably_tools_mcp._call import Call, current_call
from runably_tools_mcp._caller import Caller
from runably_tools_mcp._config import McpStdioServer
from runably_tools_mcp._errors import McpError, TooSlowError, UnansweredError, UnsentError
from runably_tools_mcp._faults import was_answered, was_turned_away, wording
from runably_tools_mcp._http import HttpLink
from runably_tools_mcp._link import Link
from runably_tools_mcp._listing import Listing, RemoteTool
from runably_tools_mcp._repair import Repair
from runably_tools_mcp._requests import list_tools, send
from runably_tools_mcp._settings import Settings
from runably_tools_mcp._stdio import StdioLink
from runably_tools_mcp._variables import Variables
from runably_tools_mcp._worker import THREAD_NAME

_SHOWN_LENGTH = 2000
_SILENCE = logging.NullHandler()


class Connection:
    """One task enters and leaves the client, as the `mcp` package demands. Any task may use it."""

    def __init__(self, settings: Settings, on_change: Callable[[], None], *, probe: bool) -> None:
        logging.getLogger("mcp").addHandler(_SILENCE)
        logging.getLogger("httpx2").addFilter(_is_not_ours)
        self._settings = settings
        self._on_change = on_change
        self._variables = Variables(settings.root)
        self._repair = Repair()
        self._scope = anyio.CancelScope()
        self._calls: set[Call] = set()
        self._retired = False
        self._ready = asyncio.Event()
        self._failure: Exception | None = None
        self._link: Link = (
            StdioLink(settings.config, settings.root, self._variables, self.close)
            if isinstance(settings.config, McpStdioServer)
            else HttpLink(settings.config, settings.tokens, self._variables)
        )
        self._client = Client(
            self._link.open(),
            mode="auto" if probe and not getattr(settings.config, "sse", False) else "legacy",
            message_handler=self._hear,
            elicitation_callback=self._elicit,
            middleware=[self._repair],
            # A call that had its effect must not pass for a failure over the shape of its result.
            validate_tool_results=False,
        )
        self.owner = asyncio.create_task(self._own(), context=Context())

    @property
    def is_open(self) -> bool:
        return not (self._retired or self._scope.cancel_called)

    @property
    def is_busy(self) -> bool:
        return bool(self._calls)

    @property
    def quit_in_handshake(self) -> bool:
        return isinstance(self._link, StdioLink) and self._link.quit and not self._ready.is_set()

    def close(self) -> None:
        self._scope.cancel()

    def retire(self) -> None:
        """Close once the calls in flight are over."""
        self._retired = True
        if not self._calls:
            self.close()

    async def listing(self) -> Listing:
        seconds = self._settings.startup_timeout
        try:
            with anyio.fail_after(seconds):
                await self._handshake()
                self._repair.left_out.clear()
                return await list_tools(self._client, self._repair.left_out)
        except TimeoutError:
            said = f"It did not list its tools within {seconds:g} s (`startup_timeout`)."
            raise TooSlowError(self._with_output(said)) from None
        except Exception as error:
            raise McpError(await self._explained(error)) from None

    async def request(self, tool: RemoteTool, arguments: JsonObject, caller: Caller) -> JsonObject:
        call = Call(self._settings.name, caller, self._variables)
        self._calls.add(call)
        current_call.set(call)
        try:
            with call.within(self._settings.timeout):
                return await send(self._client, tool, arguments, call.progress)
        except TimeoutError:
            said = f"It did not answer within {self._settings.timeout:g} s, and was told to stop."
            raise UnansweredError(self._with_output(said)) from None
        except Exception as error:
            kind: type[McpError] = UnansweredError
            if was_turned_away(error) and not call.accepted:
                kind = UnsentError
            elif was_answered(error) and not self._link.cause():
                kind = McpError
            raise kind(await self._explained(error)) from None
        finally:
            self._calls.discard(call)
            if self._retired:
                self.retire()

    async def _own(self) -> None:
        try:
            with self._scope:
                async with self._client:
                    await self._follow_changes()
                    self._ready.set()
                    await anyio.sleep_forever()
        except Exception as error:
            self._failure = error
            self.close()

    async def _follow_changes(self) -> None:
        """Older servers tell of changes unasked, to `_hear`. Newer ones need a subscription."""
        tools = self._client.server_capabilities.tools
        if tools and tools.list_changed:
            with suppress(ListenNotSupportedError, MCPError, SubscriptionLost):
                async with self._client.listen(tools_list_changed=True) as changes:
                    self._ready.set()
                    async for _ in changes:
                        self._on_change()

    async def _handshake(self) -> None:
        ready = asyncio.create_task(self._ready.wait())
        try:
            await asyncio.wait([ready, self.owner], return_when=asyncio.FIRST_COMPLETED)
        finally:
            ready.cancel()
        if self.owner.done():
            raise self._failure or McpError("The connection was closed.")

    async def _hear(self, message: object) -> None:
        if isinstance(message, ToolListChangedNotification):
            self._on_change()

    async def _elicit(self, context: Any, params: ElicitRequestParams) -> ElicitResult:
        # An older server on stdio does not say which call it asks for, and a guess could put
        # one user's question to another.
        known = current_call.get()
        calls = self._calls & {known} if known else self._calls
        if len(calls) == 1:
            return await next(iter(calls)).elicit(params)
        for call in calls:
            call.caller.notes.append(
                "The server asked a question during several calls at once, so it was declined."
            )
        return ElicitResult(action="decline")

    async def _explained(self, error: Exception) -> str:
        if self._scope.cancel_called:
            await asyncio.wait([self.owner])  # Only then are the exit code and the output known.
        return self._with_output(wording(error, self._settings.name, self._link.cause()))

    def _with_output(self, said: str) -> str:
        said = self._variables.presentable(said)
        if len(said) > _SHOWN_LENGTH:
            said = f"{said[:_SHOWN_LENGTH]} […]"
        output = self._variables.presentable(self._link.last_output()).strip()[-_SHOWN_LENGTH:]
        return clean_text(f"{said}\nIts last output:\n{output}" if output else said)


def _is_not_ours(record: logging.LogRecord) -> bool:
    """httpx2 logs each request's address, and a server's may hold a key."""
    return record.threadName != THREAD_NAME
