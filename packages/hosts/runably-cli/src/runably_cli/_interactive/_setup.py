"""Which conversation the session is in, and what its next run will use."""

import os

from runably_cli._arguments import EFFORTS
from runably_cli._driver import Invocation
from runably_cli._lookup import find
from runably_cli._models import chosen_model
from runably_cli._sending import remembered_effort
from runably_cli._settings import model_named
from runably_cli._speakers import agent_name
from runably_cli._workspace import folder_of
from runably_sdk import (
    PROVIDERS,
    AgentDefinition,
    Conversation,
    ConversationId,
    InvalidInputError,
    Message,
    ModelInfo,
    ModelRef,
    PermissionMode,
)

_USUAL_AGENT = "code"
_NEXT_MODES = {
    PermissionMode.DEFAULT: PermissionMode.ACCEPT_EDITS,
    PermissionMode.ACCEPT_EDITS: PermissionMode.READ_ONLY,
}


class Setup:
    """A choice is kept in the command's options, as if it had been given there."""

    root: str | None
    """None for a conversation that an application began without a workspace."""
    agents: dict[str, AgentDefinition]

    def __init__(self, this: Invocation, conversation: ConversationId) -> None:
        self.conversation = conversation
        self.stored: Conversation | None = None
        self.this = this
        self.models: dict[str, ModelInfo] = {}
        """What the catalog knows, by PROVIDER/MODEL."""
        self.context_tokens = 0
        """The size of the conversation at its latest reply, or 0 if that is not known."""
        self._given = this.arguments
        self._remembered_mode = this.settings.mode
        self._remembered_effort: str | None = None

    async def open(self) -> None:
        """Refuse the options that no message could work with."""
        sdk, given = self.this.sdk, self._given
        await self.refresh()
        if stored := self.stored:
            self.root = await folder_of(sdk, await sdk.get_session(stored.session))
            if given.folder and (await sdk.open_workspace(given.folder)).root != self.root:
                raise InvalidInputError(
                    f"Conversation {stored.id!r} was not started in that workspace. "
                    "Leave -C out, or start a new conversation."
                )
        else:
            self.root = (await sdk.open_workspace(given.folder or os.curdir)).root
        given.folder = self.root
        await self.find_agents()
        if given.agent:
            self.choose_agent(given.agent)
        if given.model:
            model_named(given.model)

    async def refresh(self) -> None:
        sdk, self._remembered_mode = self.this.sdk, self.this.settings.mode
        self.stored = stored = await find(sdk, self.conversation)
        self._remembered_effort = None
        if stored:
            session = await sdk.get_session(stored.session)
            self._remembered_mode = session.mode_of(stored.mode)
            self._remembered_effort = remembered_effort(session)

    async def find_agents(self) -> None:
        self.agents = {each.id: each for each in await self.this.sdk.list_agents(self.root)}

    async def learn_models(self) -> None:
        known = await self.this.sdk.list_models()
        self.models = {str(info.model): info for info in known if info.model.provider in PROVIDERS}

    def note(self, message: Message) -> None:
        """One of this conversation's own."""
        if usage := message.usage:
            self.context_tokens = usage.input_tokens + usage.output_tokens

    @property
    def folder(self) -> str:
        """The workspace or, for the user's own commands where there is none, the current folder."""
        return self.root or os.curdir

    @property
    def window(self) -> int | None:
        info = self.models.get(str(self.model))
        return (info and info.context_limit) or self.this.settings.context_limit

    @property
    def effort(self) -> str | None:
        own = agent.reasoning_effort if (agent := self.agents.get(self.agent)) else None
        return self._given.effort or self._remembered_effort or own or self.this.settings.effort

    @property
    def mode(self) -> PermissionMode:
        return PermissionMode(self._given.mode or self._remembered_mode)

    @property
    def agent(self) -> str:
        before = agent_name(self.stored) if self.stored else self.this.settings.agent
        return self._given.agent or before or _USUAL_AGENT

    @property
    def model(self) -> ModelRef | None:
        given, stored, usual = self._given, self.stored, self.this.usual_model
        remembered = stored.model if stored else None
        if not (given.model or remembered or usual):
            return None
        if chosen := chosen_model(given, remembered, usual):
            return chosen
        own = agent.model if (agent := self.agents.get(self.agent)) else None
        if own and not (stored and agent_name(stored) == self.agent):
            return model_named(own)
        return remembered or usual

    def choose_model(self, name: str, base_url: str | None) -> None:
        """A base URL stays with its provider, whose key goes there."""
        model, before = model_named(name), self.model
        kept = before.base_url if before and before.provider == model.provider else None
        self._given.model, self._given.base_url = name, base_url or kept

    def choose_agent(self, name: str) -> None:
        if name not in self.agents:
            known = ", ".join(self.agents)
            raise InvalidInputError(f"There is no agent {name!r}. The agents are: {known}.")
        self._given.agent = name

    def choose_mode(self, name: str) -> None:
        if name not in list(PermissionMode):
            known = ", ".join(PermissionMode)
            raise InvalidInputError(f"There is no mode {name!r}. The modes are: {known}.")
        self._given.mode = name

    def choose_next_mode(self) -> None:
        """Never `bypass`, which one key too many must not reach."""
        self.choose_mode(_NEXT_MODES.get(self.mode, PermissionMode.DEFAULT))

    def choose_effort(self, name: str) -> None:
        if name not in EFFORTS:
            known = ", ".join(EFFORTS)
            raise InvalidInputError(f"There is no effort {name!r}. The efforts are: {known}.")
        self._given.effort = name
