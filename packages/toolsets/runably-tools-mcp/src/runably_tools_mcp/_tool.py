"""A server's tools, as the loop sees them."""

import asyncio
from functools import partial
from typing import Any

from msgspec.structs import replace

from runably_functions import as_given
from runably_models import (
    AbortReason,
    Approval,
    JsonObject,
    Mcp,
    Resource,
    ToolAborted,
    ToolFailure,
    ToolOutcome,
    ToolPart,
    ToolSpec,
    clean_text,
)
from runably_tool import CancelReason, Tool, ToolContext, run_in_thread
from runably_tools_mcp._caller import Caller
from runably_tools_mcp._errors import McpError, UnansweredError, UnavailableError, UnsentError
from runably_tools_mcp._listing import RemoteTool
from runably_tools_mcp._names import tool_name
from runably_tools_mcp._results import outcome_of
from runably_tools_mcp._server import Server
from runably_tools_mcp._worker import Worker, on_this_loop


class McpTool(Tool):
    """Never read-only, or a server's word would let it run in read-only mode and after a crash."""

    def __init__(self, worker: Worker, server: Server, remote: RemoteTool) -> None:
        self.name = tool_name(server.name, remote.name)
        description = remote.description.strip() or f"{remote.name}, of the server {server.name}."
        self.spec = ToolSpec(self.name, clean_text(description), remote.schema)
        self.resource = Mcp(server.name, remote.name)
        self._worker = worker
        self._request = partial(server.request, remote)

    async def permission_resource(self, arguments: JsonObject, ctx: ToolContext[Any]) -> Mcp:
        return self.resource

    async def invoke(self, arguments: JsonObject, ctx: ToolContext[Any]) -> ToolOutcome:
        caller = Caller(on_this_loop(ctx.ask), ctx.progress)
        outcome: ToolOutcome
        try:
            result = await self._worker.run(partial(self._request, as_given(arguments), caller))
        except asyncio.CancelledError:
            if ctx.cancellation.reason is not CancelReason.TIMEOUT:
                raise
            outcome = _unknown(self.resource.server, "It timed out, and was told to stop.")
        except UnansweredError as error:
            outcome = _unknown(self.resource.server, str(error))
        except (UnavailableError, UnsentError) as error:
            outcome = _did_not_run(self.resource.server, str(error))
        except McpError as error:
            outcome = ToolFailure(
                f"The call to the MCP server {self.resource.server!r} failed. It may have had "
                f"effects: check before repeating it. {error}"
            )
        else:
            outcome = await run_in_thread(partial(outcome_of, result, ctx.scratch))
        notes = [f"[{clean_text(note)}]" for note in list(dict.fromkeys(caller.notes))[:3]]
        return replace(outcome, text="\n".join([outcome.text, *notes]))


class MissingTool(Tool):
    """Stands in for a tool that was called before a pause, and is no longer there."""

    def __init__(self, call: ToolPart, server: Server) -> None:
        self.name = call.name
        self.spec = ToolSpec(call.name, "Not available.", {"type": "object"})
        self._failure = _did_not_run(server.name, str(server.failure or "It has no such tool."))
        waits = [*(given.wait for given in call.answered), *filter(None, [call.wait])]
        self._asked = [wait.request for wait in waits if isinstance(wait.request, Approval)]

    async def permission_resource(
        self, arguments: JsonObject, ctx: ToolContext[Any]
    ) -> Resource | None:
        """It has no effect, but an approval holds only for the resource that it was given for."""
        return self._asked[-1].resource if self._asked else None

    async def invoke(self, arguments: JsonObject, ctx: ToolContext[Any]) -> ToolOutcome:
        return self._failure


def _unknown(server: str, reason: str) -> ToolAborted:
    return ToolAborted(
        f"Outcome unknown: the MCP server {server!r} did not answer this call. It may have had "
        f"effects: check before repeating it. {reason}",
        reason=AbortReason.OUTCOME_UNKNOWN,
    )


def _did_not_run(server: str, reason: str) -> ToolFailure:
    return ToolFailure(
        f"The MCP server {server!r} cannot take this call, so it did not run. {reason}"
    )
