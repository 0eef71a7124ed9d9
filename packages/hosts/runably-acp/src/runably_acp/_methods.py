"""The protocol's methods. One id names the editor's session, Runably's, and its conversation."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

from acp import PROTOCOL_VERSION, Client, RequestError, schema

from runably_acp._auth import auth_methods
from runably_acp._content import Block, segment_of
from runably_acp._editor import Editor
from runably_acp._endings import AUTH_REQUIRED, as_request_errors
from runably_acp._mcp import EditorServers, ServerDescription
from runably_acp._options import AcpOptions
from runably_acp._session import OpenSession
from runably_sdk import (
    ConfigurationError,
    InvalidInputError,
    NotFoundError,
    PermissionMode,
    RunablySDK,
)

_MODES = [
    schema.SessionMode(id=mode.value, name=name, description=description)
    for mode, name, description in [
        (PermissionMode.DEFAULT, "Ask", "Reads in the folder run. The rest asks."),
        (PermissionMode.ACCEPT_EDITS, "Accept edits", "Changes to the folder's files run too."),
        (PermissionMode.READ_ONLY, "Read only", "Whatever would change something is denied."),
        (PermissionMode.BYPASS, "Bypass", "Everything runs, short of ask and deny rules."),
    ]
]
_CAPABILITIES = schema.AgentCapabilities(
    load_session=True,
    prompt_capabilities=schema.PromptCapabilities(image=True, embedded_context=True),
    mcp_capabilities=schema.McpCapabilities(http=True, sse=True),
    session_capabilities=schema.SessionCapabilities(close=schema.SessionCloseCapabilities()),
)


class Methods:
    def __init__(self, sdk: RunablySDK, client: Client, options: AcpOptions) -> None:
        self._sdk = sdk
        self._client = client
        self._options = options
        self._has_forms = False
        self._sessions: dict[str, OpenSession] = {}

    async def initialize(
        self, client_capabilities: schema.ClientCapabilities | None = None, **_: object
    ) -> schema.InitializeResponse:
        elicitation = client_capabilities and client_capabilities.elicitation
        self._has_forms = bool(elicitation and elicitation.form)
        return schema.InitializeResponse(
            protocol_version=PROTOCOL_VERSION,
            agent_capabilities=_CAPABILITIES,
            auth_methods=auth_methods(client_capabilities, self._options.login_arguments),
            agent_info=schema.Implementation(
                name="runably", title="Runably", version=version("runably-acp")
            ),
        )

    async def authenticate(self, **_: object) -> schema.AuthenticateResponse:
        """The user has signed in elsewhere, so there is only that to check."""
        with as_request_errors():
            await self._find_model()
        return schema.AuthenticateResponse()

    async def new_session(
        self, cwd: str, mcp_servers: Sequence[ServerDescription], **_: object
    ) -> schema.NewSessionResponse:
        with as_request_errors():
            servers = EditorServers(mcp_servers, cwd)
            warnings = await self._check(cwd)
            stored = await self._sdk.create_session(cwd, mode=self._options.mode)
            session = await self._open(stored.id, cwd, stored.mode, servers, warnings)
            return schema.NewSessionResponse(session_id=stored.id, modes=_modes(session.mode))

    async def load_session(
        self, cwd: str, session_id: str, mcp_servers: Sequence[ServerDescription], **_: object
    ) -> schema.LoadSessionResponse:
        with as_request_errors():
            servers = EditorServers(mcp_servers, cwd)
            warnings = await self._check(cwd)
            stored = await self._sdk.get_session(session_id)
            if stored.workspace != (await self._sdk.open_workspace(cwd)).id:
                raise InvalidInputError(
                    f"Session {session_id!r} was not started in {cwd}. Open it in its own folder."
                )
            session = await self._open(stored.id, cwd, stored.mode, servers, warnings)
            await session.replay()
            return schema.LoadSessionResponse(modes=_modes(session.mode))

    async def set_session_mode(self, session_id: str, mode_id: str, **_: object) -> None:
        with as_request_errors():
            if mode_id not in [mode.id for mode in _MODES]:
                known = ", ".join(PermissionMode)
                raise InvalidInputError(f"There is no mode {mode_id!r}. The modes are: {known}.")
            await self._session(session_id).set_mode(PermissionMode(mode_id))

    async def prompt(
        self, session_id: str, prompt: Sequence[Block], **_: object
    ) -> schema.PromptResponse:
        with as_request_errors():
            segments = [segment_of(block) for block in prompt]
            reason = await self._session(session_id).prompt(segments)
            return schema.PromptResponse(stop_reason=reason)

    async def cancel(self, session_id: str, **_: object) -> None:
        if session := self._sessions.get(session_id):
            session.cancel()

    async def close_session(self, session_id: str, **_: object) -> None:
        if session := self._sessions.pop(session_id, None):
            await session.close()

    async def close(self) -> None:
        await asyncio.gather(*(session.close() for session in self._sessions.values()))

    async def introduced(self, session_id: str) -> None:
        """The editor has been told a new session's id, so it can take updates for it."""
        await self._session(session_id).greet()

    async def _check(self, folder: str) -> Sequence[str]:
        if not Path(folder).is_absolute():
            raise InvalidInputError(f"`cwd` must be an absolute path, not {folder!r}.")
        await self._find_model()
        return await self._options.check_folder(folder) if self._options.check_folder else ()

    async def _find_model(self) -> None:
        if find := self._options.find_model:
            try:
                self._options = replace(self._options, model=await find())
            except ConfigurationError as error:
                raise RequestError(AUTH_REQUIRED, str(error)) from error

    async def _open(
        self,
        session_id: str,
        folder: str,
        mode: PermissionMode,
        servers: EditorServers,
        warnings: Sequence[str],
    ) -> OpenSession:
        commands = [
            _command(each.name, each.description, each.argument_hint)
            for each in await self._sdk.list_templates(folder)
        ]
        while session_id in self._sessions:
            await self.close_session(session_id)
        editor = Editor(self._client, session_id, self._has_forms)
        session = OpenSession(
            self._sdk, editor, self._options, folder, mode, servers, warnings, commands
        )
        self._sessions[session_id] = session
        return session

    def _session(self, session_id: str) -> OpenSession:
        if session_id not in self._sessions:
            raise NotFoundError("open session", session_id)
        return self._sessions[session_id]


def _modes(current: PermissionMode) -> schema.SessionModeState:
    return schema.SessionModeState(current_mode_id=current.value, available_modes=_MODES)


def _command(name: str, description: str, hint: str) -> schema.AvailableCommand:
    fields = {"name": name, "description": description, "input": {"hint": hint} if hint else None}
    return schema.AvailableCommand.model_validate(fields)
