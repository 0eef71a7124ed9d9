"""What a client sends to the server's methods."""

from enum import StrEnum
from typing import Annotated, Any, Literal, TypeAlias

from msgspec import Meta, Struct

from runably_sdk import (
    AgentDefinition,
    Answer,
    Attachment,
    JsonObject,
    ModelSettings,
    PermissionMode,
    Resource,
    ToolData,
    WorkflowBudget,
)

RequestId: TypeAlias = int | str
OnAsk: TypeAlias = Literal["pause", "deny"]
OnWait: TypeAlias = Literal["decline", "queue", "refuse"]
ConversationOrder: TypeAlias = Literal["created", "recent"]

_Count: TypeAlias = Annotated[int, Meta(ge=1, le=2**31 - 1)]


class NoParams(Struct, frozen=True):
    """For a method that takes nothing."""


class Handler(StrEnum):
    """A method that the server calls only if the client says that it handles it."""

    ON_PROMPT = "on_prompt"
    ON_REPLY = "on_reply"
    PRE_TOOL = "pre_tool"
    POST_TOOL = "post_tool"
    ON_STOP = "on_stop"
    CHECK_PERMISSION = "check_permission"
    ASK_USER = "ask_user"


class ToolDefinition(Struct, frozen=True):
    """A tool that lives in the client. The server calls it with `call_tool`."""

    name: Annotated[str, Meta(pattern=r"\A[A-Za-z0-9_-]{1,64}\Z")]
    """1 to 64 ASCII letters, digits, '_' and '-'."""
    description: str
    parameters: JsonObject
    """A JSON Schema whose `type` is "object". Arguments are checked against it."""
    read_only: bool = False
    """It has no effect, so calls overlap, read-only mode allows them and a crash repeats them."""
    approval: bool = False
    """A person is asked before each call, in every mode."""
    expires: Annotated[float, Meta(gt=0)] | None = None
    """Seconds after which a call that waits for a person or a result is given up."""
    external: bool = False
    """It is never called. The run pauses until an answer has the verdict "returned" or "failed"."""
    returns: JsonObject | None = None
    """A JSON Schema for what an `external` tool returns."""
    final: bool = False
    """A call that succeeds ends the run. Its `text` is the answer, and `parsed` if it is JSON."""


class InitializeParams(Struct, frozen=True):
    """The handshake."""

    protocol_version: int
    handles: tuple[Handler, ...] = ()
    tools: tuple[ToolDefinition, ...] = ()
    """For every run of this server, those of workflows too."""
    scenario: JsonObject | None = None
    """A script for the `test` provider, which then takes the place of the default model."""


class RunConfig(Struct, frozen=True):
    """The limits of a run. Times are in seconds. What is left out stays as it was."""

    max_turns: int | None = None
    """Model requests for one `send`, counted across its pauses."""
    max_retries: int | None = None
    """Retries in a row of a model request that failed. 0 turns them all off."""
    fallback_models: tuple[str, ...] | None = None
    """Each takes over in turn when an outage outlasts the retries."""
    max_output_retries: int | None = None
    """How often an answer that does not fit `output_schema` is sent back to the model."""
    token_budget: int | None = None
    cost_budget: float | None = None
    """In US dollars."""
    subagent_concurrency: int | None = None
    max_subagents: int | None = None
    max_tools: int | None = None
    """With more tools than this, not counting built-in ones, the model finds them by a search."""
    total_deadline: float | None = None
    per_step_timeout: float | None = None
    """For silence on the model's stream."""
    per_tool_timeout: float | None = None
    stop_grace: float | None = None
    """How long a cancelled tool has to stop, before the run ends without it."""
    settings: ModelSettings | None = None


class ModelParams(Struct, frozen=True, kw_only=True):
    model: str | None = None
    """As "provider/model". By default, the conversation's, the agent's or the server's."""
    base_url: str | None = None
    """Where the provider of `model` is reached."""
    quiet: bool = False
    """Send no events for this request."""


class RunParams(ModelParams, frozen=True, kw_only=True):
    config: RunConfig | None = None


class TurnParams(RunParams, frozen=True, kw_only=True):
    mode: PermissionMode | None = None
    """The conversation's own from now on, in place of its session's."""
    tools: tuple[ToolDefinition, ...] = ()
    """For this run and its subagents. They are not stored, so `resume` takes them again."""
    output_schema: JsonObject | None = None
    """A JSON Schema for the answer, which comes as `parsed`. `resume` takes it again."""


class SendParams(TurnParams, frozen=True):
    """A prompt, and how to run it."""

    session: str
    prompt: str
    attachments: tuple[Attachment, ...] = ()
    conversation: str | None = None
    """An id that is not in use starts that conversation. By default, the server picks one."""
    agent: str | None = None
    """The id of an agent that the server knows."""
    agent_definition: AgentDefinition | None = None
    """In place of `agent`. Its `prompt` is the system prompt."""
    key: str | None = None
    """A repeat with the same key is the same message, so a send can be retried safely."""
    on_wait: OnWait = "decline"


class AppendParams(Struct, frozen=True):
    """Messages from elsewhere."""

    session: str
    messages: tuple[JsonObject, ...]
    """As OpenAI's Chat Completions or Responses have them."""
    conversation: str | None = None
    """An id that is not in use starts that conversation. By default, the server picks one."""
    key: str | None = None
    """A repeat with the same key adds nothing."""


class ResumeDueParams(Struct, frozen=True):
    """How to carry on what is due."""

    concurrency: Annotated[int, Meta(ge=1, le=1000)] = 50
    quiet: bool = False
    """Send no events for this request."""


class ResumeParams(TurnParams, frozen=True):
    """Answers to some or all of a conversation's waits or, to just carry on, none."""

    conversation: str
    answers: tuple[Answer, ...] = ()


class CompactParams(ModelParams, frozen=True):
    """A conversation to summarise."""

    conversation: str


class RunWorkflowParams(RunParams, frozen=True):
    """A workflow, by name, and its input."""

    session: str
    workflow: str
    input: Any
    run_id: str | None = None
    """That of an earlier run carries it on. `interrupt` takes it as a conversation's id."""
    budget: WorkflowBudget | None = None


class ConversationParams(Struct, frozen=True):
    """Names a conversation."""

    conversation: str


class StateParams(ConversationParams, frozen=True):
    """A conversation, and which of its messages to give. By default, all are."""

    last: _Count | None = None
    """Only so many, from the end."""
    before: str | None = None
    """The id of the first message of the page after."""


class SetMetadataParams(ConversationParams, frozen=True):
    """The client's own notes on a conversation, in place of those that it has."""

    metadata: dict[str, str]


class EnqueueParams(ConversationParams, frozen=True):
    """A message for the run in progress or, if there is none, for the next."""

    prompt: str
    attachments: tuple[Attachment, ...] = ()


class WithdrawParams(ConversationParams, frozen=True):
    """Names a queued message."""

    message: str


class CancelCallParams(ConversationParams, frozen=True):
    """Names a tool call."""

    part: str


class WatchParams(ConversationParams, frozen=True):
    """What to follow, and from where."""

    after: str | None = None
    """The `cursor` of an earlier snapshot, whose messages are then left out."""


class ForkParams(ConversationParams, frozen=True):
    """What to copy."""

    at: str | None = None
    """The last message to copy. By default, all are."""


class UndoParams(ConversationParams, frozen=True):
    """How far to go back."""

    to: str
    """The message after which changes are undone."""
    force: bool = False
    """Remove the files that the agent made, even though a command has run since."""


class RenameConversationParams(ConversationParams, frozen=True):
    """A conversation's new name."""

    name: str


class WaitsParams(Struct, frozen=True):
    """Whose waits to list."""

    conversation: str | None = None
    """Its subagents are included. By default, every conversation is."""
    session: str | None = None
    metadata: dict[str, str] | None = None
    """Only in sessions that have every entry."""


class UsageParams(Struct, frozen=True):
    """Whose usage to add up. Times are in seconds since the epoch."""

    session: str | None = None
    metadata: dict[str, str] | None = None
    """Only of sessions that have every entry."""
    since: float | None = None
    until: float | None = None


class PageParams(Struct, frozen=True, kw_only=True):
    """One page of a list."""

    after: str | None = None
    """The last id of the page before."""
    limit: _Count | None = None


class ListConversationsParams(PageParams, frozen=True):
    """Which conversations to list."""

    session: str | None = None
    order: ConversationOrder = "created"


class ListSessionsParams(PageParams, frozen=True):
    """Which sessions to list."""

    workspace: str | None = None
    """A workspace's id."""
    metadata: dict[str, str] | None = None
    """Every entry must match."""


class CreateSessionParams(Struct, frozen=True):
    """A new session."""

    folder: str | None = None
    """Its workspace's folder. With none, it has no file or shell tools."""
    name: str = ""
    mode: PermissionMode | None = None
    """Also the loosest that its conversations can have."""
    on_ask: OnAsk = "pause"
    metadata: dict[str, str] | None = None
    credential: str | None = None
    """The name of a stored credential for its runs."""
    agents: tuple[str, ...] | None = None
    """The only agents that it may use."""
    id: str | None = None
    """By default, the server picks one."""
    exist_ok: bool = False
    """A session that has this `id` already is given as it is, whoever made it."""


class SessionParams(Struct, frozen=True):
    """Names a session."""

    session: str


class UpdateSessionParams(SessionParams, frozen=True):
    """What is given is changed."""

    name: str | None = None
    mode: PermissionMode | None = None
    on_ask: OnAsk | None = None
    metadata: dict[str, str] | None = None


class FolderParams(Struct, frozen=True):
    """Names a workspace by its folder."""

    folder: str


class GrantsParams(Struct, frozen=True):
    """Whose remembered approvals."""

    owner: str
    """The id of a session or a workspace."""


class RevokeGrantParams(GrantsParams, frozen=True):
    """Names a remembered approval."""

    resource: Resource


class AgentParams(Struct, frozen=True):
    """Names an agent."""

    agent: str


class ListAgentsParams(Struct, frozen=True):
    """Which agents to list."""

    folder: str | None = None
    """A workspace whose own agents are included, if it is trusted."""


class SaveAgentParams(Struct, frozen=True):
    """An agent to store."""

    agent: AgentDefinition


class ListModelsParams(Struct, frozen=True):
    """Which models to list."""

    provider: str | None = None


class CancelParams(Struct, frozen=True):
    """Names a request of the sender's that has had no response yet."""

    request: RequestId


class ProgressParams(Struct, frozen=True):
    """How a call to a client's tool is going. It becomes a `tool_updated` event."""

    part: str
    """That of the call."""
    text: str
    data: ToolData | None = None
