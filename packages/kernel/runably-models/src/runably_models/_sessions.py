"""Where conversations live: a workspace has sessions, and a session has conversations."""

from enum import StrEnum
from typing import Literal

from msgspec import Struct

from runably_models._agents import AgentDefinition, ModelRef
from runably_models._ids import AgentId, ConversationId, PartId, SessionId, WorkspaceId
from runably_models._tools import ToolSpec


class PermissionMode(StrEnum):
    """Which calls run without asking."""

    DEFAULT = "default"
    """Reads in the workspace run; the rest asks."""
    ACCEPT_EDITS = "accept-edits"
    """Writes in the workspace run too."""
    READ_ONLY = "read-only"
    """Whatever is not read-only is denied."""
    BYPASS = "bypass"
    """Everything runs. Deny and ask rules, `approval=True` and Runably's own folder still hold."""


_STRICTEST_FIRST = (
    PermissionMode.READ_ONLY,
    PermissionMode.DEFAULT,
    PermissionMode.ACCEPT_EDITS,
    PermissionMode.BYPASS,
)


class Workspace(Struct, frozen=True, omit_defaults=True):
    """A folder that agents work in."""

    id: WorkspaceId
    root: str
    """An absolute path with every link resolved."""
    name: str = ""
    created_at: float = 0.0


class Session(Struct, frozen=True, omit_defaults=True):
    """A group of conversations that share a workspace, a mode and remembered approvals."""

    id: SessionId
    workspace: WorkspaceId | None = None
    name: str = ""
    mode: PermissionMode = PermissionMode.DEFAULT
    on_ask: Literal["pause", "deny"] = "pause"
    metadata: dict[str, str] = {}
    created_at: float = 0.0
    credential: str | None = None
    """The name of the stored credential that its runs use, in place of the process's own."""
    agents: tuple[AgentId, ...] | None = None
    """The agents that it may run or hand work to. None means all."""
    mode_is_set: bool = False
    """Whether the host gave it its mode, which none of its conversations may then loosen."""

    def mode_of(self, own: PermissionMode | None) -> PermissionMode:
        """The mode that counts for a conversation which has this one of its own."""
        if own and (self.mode_is_set or self.mode is PermissionMode.READ_ONLY):
            return min(own, self.mode, key=_STRICTEST_FIRST.index)
        return own or self.mode


class Parent(Struct, frozen=True):
    """The call that started a subagent, and the depth of the agent that made it."""

    conversation: ConversationId
    part: PartId
    depth: int = 0
    tool: str = ""


class Origin(Struct, frozen=True):
    """Where a conversation came from, if not from a prompt."""

    kind: Literal["fork", "workflow", "import"]
    source: str | None = None
    """The conversation that was forked, the workflow's run, or the import's key."""


class Conversation(Struct, frozen=True, omit_defaults=True):
    """A conversation, and what it last ran with."""

    id: ConversationId
    session: SessionId
    agent: AgentId | AgentDefinition | None = None
    model: ModelRef | None = None
    name: str = ""
    created_at: float = 0.0
    parent: Parent | None = None
    mode: PermissionMode | None = None
    """Its own. If its session was given one too, the stricter wins."""
    limits: dict[str, int | float | None] = {}
    """Its last prompt's limits, in a store of format 1. Later ones have them in the `Request`."""
    workflow: str | None = None
    """The id of the workflow run that it is a step of."""
    metadata: dict[str, str] = {}
    origin: Origin | None = None
    excerpt: str = ""
    """The start of its first prompt."""
    client_tools: tuple[ToolSpec, ...] = ()
    """The external tools that its client last declared."""


class ConversationStatus(StrEnum):
    """Where a conversation stands, as a list shows it."""

    IDLE = "idle"
    RUNNING = "running"
    WAITING = "waiting"
    UNFINISHED = "unfinished"
    """A crash, a shutdown, a limit or an error came before the answer. `resume` carries on."""
    STOPPED = "stopped"
    """A person interrupted it. It goes on only if someone asks for that."""
