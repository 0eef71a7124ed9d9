"""The client's first request, which decides how the runtime is built."""

from functools import partial
from importlib.metadata import version

import msgspec
from msgspec import Struct

import runably_sdk
from runably_sdk import SDKBuilder
from runably_server._callbacks import Method
from runably_server._client import Client
from runably_server._errors import ProtocolError, RpcErrorKind
from runably_server._guardrails import PromptGuard, ReplyGuard
from runably_server._messages import MAX_MESSAGE_BYTES, PROTOCOL_VERSION, convert
from runably_server._params import Handler, InitializeParams
from runably_server._remote import (
    ClientHooks,
    ClientInput,
    ClientPermissions,
    Questions,
    Reporters,
    client_tool,
)
from runably_server._results import InitializeResult

INITIALIZE = Method(
    "initialize", InitializeParams, InitializeResult, "The handshake. It comes first, and once."
)


class _AnyVersion(Struct):
    protocol_version: int


def accept(
    given: object, builder: SDKBuilder, client: Client, reporters: Reporters
) -> InitializeResult:
    """Give the builder what lives in the client. A handshake that is refused changes nothing."""
    # First, since another version may have other fields.
    if (theirs := msgspec.convert(given, _AnyVersion).protocol_version) != PROTOCOL_VERSION:
        raise ProtocolError(
            RpcErrorKind.UNSUPPORTED_VERSION,
            f"This server speaks version {PROTOCOL_VERSION} of the protocol, and the client "
            f"version {theirs}. Upgrade the older of the two.",
        )
    params = convert(given, InitializeParams)
    scripted = None
    if params.scenario is not None:
        script = msgspec.json.encode(params.scenario)
        scripted = runably_sdk.MockLlmClient.from_scenario_json(script)
    builder.with_toolsets([client_tool(each, client, reporters) for each in params.tools])
    if scripted:
        builder.with_model(scripted)
    if params.handles:
        builder.with_hooks(ClientHooks(client, params.handles))
    if Handler.ON_PROMPT in params.handles:
        builder.with_hooks(PromptGuard(client))
    if Handler.ON_REPLY in params.handles:
        builder.with_hooks(ReplyGuard(client))
    if Handler.CHECK_PERMISSION in params.handles:
        builder.wrap_permissions(partial(ClientPermissions, client))
    if Handler.ASK_USER in params.handles:
        builder.with_user_input(ClientInput(client))
        builder.with_toolsets(Questions())
    return InitializeResult(PROTOCOL_VERSION, version("runably-server"), MAX_MESSAGE_BYTES)
