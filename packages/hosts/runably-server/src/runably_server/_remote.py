"""The runtime's ports, filled by calls to the client."""

from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from runably_sdk import (
    AbortReason,
    Allow,
    Ask,
    AskUserTool,
    CallInfo,
    Custom,
    Deny,
    ExternalTool,
    ForceReject,
    InvalidInputError,
    JsonObject,
    Message,
    NoHooks,
    Offer,
    OnStop,
    PermissionDecision,
    PermissionPort,
    PermissionRequest,
    PostTool,
    PreTool,
    Question,
    Resource,
    RunInfo,
    Tool,
    ToolAborted,
    ToolContext,
    ToolData,
    ToolFailure,
    ToolOutcome,
    Toolset,
    ToolSpec,
    ToolSuccess,
    ToolWait,
    schema_type,
)
from runably_server import _callbacks as callbacks
from runably_server._callbacks import CallRef
from runably_server._client import Client, ClientError, ClientGoneError
from runably_server._events import current_request
from runably_server._params import Handler, ToolDefinition

_OUTCOME_UNKNOWN = ToolAborted(
    "Outcome unknown: this call started, but the application stopped before it gave a result. "
    "It may or may not have had its effect: check before repeating it.",
    reason=AbortReason.OUTCOME_UNKNOWN,
)

Reporters = dict[str, Callable[[str, ToolData | None], None]]
"""How each call to a client's tool that is in progress reports that, by its part's id."""


def client_tool(definition: ToolDefinition, client: Client, reporters: Reporters) -> Tool:
    if definition.external:
        external = ExternalTool(
            definition.name,
            definition.description,
            _checked_schema(definition),
            returns=definition.returns,
            read_only=definition.read_only,
            approval=definition.approval,
            expires=definition.expires,
        )
        external.final = definition.final
        return external
    if definition.returns is not None:
        raise InvalidInputError(f"{definition.name!r} is not `external`, so leave `returns` out.")
    return _ClientTool(definition, client, reporters)


class _ClientTool(Tool):
    """It has the rights of a function that a Python host passes in."""

    def __init__(self, definition: ToolDefinition, client: Client, reporters: Reporters) -> None:
        self.name = definition.name
        self.spec = ToolSpec(self.name, definition.description, _checked_schema(definition))
        self.expires = definition.expires
        self.final = definition.final
        self._definition = definition
        self._client = client
        self._reporters = reporters

    async def invoke(self, arguments: JsonObject, ctx: ToolContext[Any]) -> ToolOutcome:
        ids = ctx.session, ctx.conversation, ctx.run, ctx.part
        ref = CallRef(current_request.get(), *ids, self.name)
        params = callbacks.CallToolParams(ref, arguments, ctx.idempotency_key)
        call = self._client.call if self._definition.read_only else self._client.call_to_end
        self._reporters[ctx.part] = ctx.progress
        try:
            result = await call(callbacks.CALL_TOOL, params)
        except ClientError as error:
            return ToolFailure(str(error))
        except ClientGoneError:
            return _OUTCOME_UNKNOWN
        finally:
            del self._reporters[ctx.part]
        return ToolSuccess(result.text, result.data, result.attachments)

    def is_read_only(self, arguments: JsonObject) -> bool:
        return self._definition.read_only

    async def permission_resource(
        self, arguments: JsonObject, ctx: ToolContext[Any]
    ) -> Resource | None:
        return Custom(self.name, always_ask=True) if self._definition.approval else None


class ClientHooks(NoHooks):
    """An error from the client is raised, which ends the run as any hook's exception does."""

    def __init__(self, client: Client, handled: Collection[Handler]) -> None:
        self._client = client
        self._handled = handled

    async def pre_tool(self, state: PreTool) -> None:
        if Handler.PRE_TOOL in self._handled and state.denial is None:
            params = callbacks.PreToolParams(_ref(state.call), state.arguments)
            change = await self._client.call(callbacks.PRE_TOOL, params)
            state.denial = change.denial
            if change.arguments is not None:
                state.arguments = change.arguments

    async def post_tool(self, state: PostTool) -> None:
        outcome = state.outcome
        if isinstance(outcome, ToolWait) or outcome == _OUTCOME_UNKNOWN:
            return
        if Handler.POST_TOOL in self._handled:
            params = callbacks.PostToolParams(_ref(state.call), state.arguments, outcome)
            change = await self._client.call_to_end(callbacks.POST_TOOL, params)
            state.outcome = change.result or outcome

    async def on_stop(self, state: OnStop) -> None:
        if Handler.ON_STOP in self._handled:
            ids = state.run.session.id, state.run.conversation, state.run.id
            params = callbacks.OnStopParams(current_request.get(), *ids, state.text)
            if feedback := (await self._client.call(callbacks.ON_STOP, params)).feedback:
                state.feedback.append(feedback)


class ClientPermissions:
    """The client has the last word on whatever the server's own port does not deny."""

    def __init__(self, client: Client, own: PermissionPort) -> None:
        self._client = client
        self._own = own

    async def check(self, request: PermissionRequest) -> PermissionDecision:
        proposed = await self._own.check(request)
        if isinstance(proposed, Deny | ForceReject):
            return proposed
        params = callbacks.CheckPermissionParams(
            _ref(request.call),
            request.arguments,
            request.resource,
            request.read_only,
            proposed="ask" if isinstance(proposed, Ask) else "allow",
            reason=proposed.reason if isinstance(proposed, Ask) else "",
        )
        try:
            given = await self._client.call(callbacks.CHECK_PERMISSION, params)
        except ClientError as error:
            return ForceReject(f"The client's permission check failed: {error}")
        match given.decision:
            case "allow":
                return proposed if isinstance(proposed, Allow) else Allow()
            case "ask":
                return Ask(given.reason or params.reason)
            case "deny":
                return Deny(given.reason)
            case "reject":
                return ForceReject(given.reason)

    def may_read(self, request: PermissionRequest, path: Path) -> bool:
        return self._own.may_read(request, path)


class Questions(Toolset):
    """To handle the tool's questions is to ask for the tool. A toolset yields to any namesake."""

    def __init__(self) -> None:
        self._offer = Offer([AskUserTool()])

    async def offer(self, run: RunInfo, messages: Sequence[Message]) -> Offer:
        return self._offer

    async def aclose(self) -> None:
        """It starts nothing."""


class ClientInput:
    def __init__(self, client: Client) -> None:
        self._client = client

    async def ask(self, call: CallInfo, question: Question) -> str | None:
        with suppress(ClientError):  # The question then waits, so nothing is lost.
            params = callbacks.AskUserParams(_ref(call), question)
            return (await self._client.call(callbacks.ASK_USER, params)).answer
        return None


def _ref(call: CallInfo) -> CallRef:
    ids = call.run.session.id, call.run.conversation, call.run.id, call.part
    return CallRef(current_request.get(), *ids, call.tool)


def _checked_schema(definition: ToolDefinition) -> JsonObject:
    try:
        if definition.parameters.get("type") != "object":
            raise InvalidInputError('Its parameters must be a schema with "type": "object".')
        schema_type(definition.parameters)
    except InvalidInputError as error:
        raise InvalidInputError(f"{definition.name!r} cannot be a tool. {error}") from error
    return definition.parameters
