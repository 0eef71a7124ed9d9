"""What the server's methods return, where the SDK's own value does not suit a wire."""

from typing import Any, Literal, Self, TypeAlias

from msgspec import Struct
from msgspec.structs import replace

from runably_sdk import (
    Ability,
    AgentDefinition,
    Conversation,
    ConversationStatus,
    ModelInfo,
    Origin,
    Parent,
    PermissionMode,
    Price,
    QueuedInput,
    RecentConversation,
    Resource,
    RunResult,
    Session,
    Usage,
    Wait,
    WorkflowCompleted,
    WorkflowFailed,
    WorkflowInterrupted,
    WorkflowOutcome,
    WorkflowSuspended,
    Workspace,
)

WorkflowStatus: TypeAlias = Literal["completed", "suspended", "failed", "interrupted"]


class InitializeResult(Struct, frozen=True):
    """The server's half of the handshake."""

    protocol_version: int
    server_version: str
    max_message_bytes: int
    """The longest line that the server reads."""


class Done(Struct, frozen=True):
    """For a method that returns nothing."""


class Applied(Struct, frozen=True):
    """Whether there was anything to act on."""

    applied: bool


class Enqueued(Struct, frozen=True):
    """A message that has been stored for delivery."""

    message: str
    """Its id, which it keeps in the conversation."""


class ConversationInfo(Struct, frozen=True):
    """A conversation, and what it last ran with."""

    id: str
    session: str
    name: str
    created_at: float
    agent: str | None
    model: str | None
    parent: Parent | None
    mode: PermissionMode | None
    """Its own, in place of its session's."""
    metadata: dict[str, str] = {}
    origin: Origin | None = None
    title: str | None = None
    """Its name, or the start of its first prompt. Only a list in the order "recent" has it."""
    status: ConversationStatus | None = None
    """Only a list in the order "recent" has it."""
    updated_at: float | None = None
    """Only a list in the order "recent" has it."""

    @classmethod
    def of(cls, stored: Conversation) -> Self:
        agent = stored.agent.id if isinstance(stored.agent, AgentDefinition) else stored.agent
        model = str(stored.model) if stored.model else None
        facts = stored.id, stored.session, stored.name, stored.created_at
        info = cls(*facts, agent, model, stored.parent, stored.mode, stored.metadata, stored.origin)
        if isinstance(stored, RecentConversation):
            return replace(
                info, title=stored.title, status=stored.status, updated_at=stored.updated_at
            )
        return info


class PriceTier(Struct, frozen=True):
    """US dollars for a million tokens. A rate that is null is that of plain input or output."""

    above: int
    """It applies to a prompt of more than so many tokens."""
    input: float
    output: float
    cache_read: float | None
    cache_write: float | None
    reasoning: float | None

    @classmethod
    def of(cls, above: int, price: Price) -> Self:
        rates = price.input, price.output, price.cache_read, price.cache_write, price.reasoning
        return cls(above, *rates)


class ModelSummary(Struct, frozen=True):
    """What the catalog knows of a model. Null means unknown."""

    model: str
    """As "provider/model"."""
    name: str
    context_limit: int | None
    output_limit: int | None
    abilities: list[Ability] | None
    prices: list[PriceTier]
    """In rising order, from 0 tokens. Empty if the price is not known."""

    @classmethod
    def of(cls, info: ModelInfo) -> Self:
        abilities = None if info.abilities is None else sorted(info.abilities)
        tiers = [(0, info.price), *info.price.tiers] if info.price else []
        prices = [PriceTier.of(*tier) for tier in tiers]
        limits = info.context_limit, info.output_limit
        return cls(str(info.model), info.name, *limits, abilities, prices)


class WorkflowSummary(Struct, frozen=True):
    """A workflow that the server can run."""

    name: str
    description: str


class WorkflowResult(Struct, frozen=True):
    """How a run of a workflow ended. Unless it completed, the same `run_id` carries it on."""

    status: WorkflowStatus
    run_id: str
    usage: Usage
    cost: float | None
    output: Any = None
    """If it completed."""
    waits: tuple[Wait, ...] = ()
    """If it is suspended. Answer them with `resume`."""
    error: str | None = None
    """If it failed."""

    @classmethod
    def of(cls, outcome: WorkflowOutcome[Any]) -> Self:
        facts = outcome.run_id, outcome.usage, outcome.cost
        match outcome:
            case WorkflowCompleted():
                return cls("completed", *facts, output=outcome.output)
            case WorkflowSuspended():
                return cls("suspended", *facts, waits=outcome.waits)
            case WorkflowFailed():
                return cls("failed", *facts, error=outcome.message)
            case WorkflowInterrupted():
                return cls("interrupted", *facts)


class SessionList(Struct, frozen=True):
    """Sessions, oldest first."""

    sessions: list[Session]


class ConversationList(Struct, frozen=True):
    """Conversations, oldest first unless another order was asked for."""

    conversations: list[ConversationInfo]


class RunList(Struct, frozen=True):
    """The runs that were carried on."""

    runs: list[RunResult[Any]]


class WorkspaceList(Struct, frozen=True):
    """Workspaces, oldest first."""

    workspaces: list[Workspace]


class WaitList(Struct, frozen=True):
    """What people must answer."""

    waits: list[Wait]


class QueuedList(Struct, frozen=True):
    """Messages that have not been delivered yet."""

    queued: list[QueuedInput]


class GrantList(Struct, frozen=True):
    """Approvals that are remembered."""

    grants: list[Resource]


class AgentList(Struct, frozen=True):
    """The agents that the server knows."""

    agents: list[AgentDefinition]


class ModelList(Struct, frozen=True):
    """The models that the catalog knows."""

    models: list[ModelSummary]


class WorkflowList(Struct, frozen=True):
    """The workflows that the server can run."""

    workflows: list[WorkflowSummary]
