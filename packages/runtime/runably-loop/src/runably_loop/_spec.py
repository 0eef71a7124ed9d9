"""What a run is given: its own settings, and the ports that runs share."""

from collections.abc import Awaitable, Callable, Sequence
from typing import Any, Protocol, TypeAlias

from msgspec import Struct, field

from runably_event import EventSink, NoEvents, SessionEvent
from runably_functions import ToolBox
from runably_hooks import LoopHooks, NoHooks
from runably_input import NoInput, UserInputPort
from runably_llm import EncodingCache, LlmClient, LlmRequest, ModelInfo
from runably_loop._config import LoopConfig
from runably_loop._control import RunControl
from runably_loop._history import History
from runably_loop._output import Check, OutputFormat
from runably_models import (
    Clock,
    Entry,
    Message,
    RunablyError,
    RunInfo,
    Spent,
    SystemClock,
    SystemPrompt,
    ToolSpec,
    Transcript,
    Usage,
)
from runably_tool import (
    AllowAll,
    AskAlways,
    NoSnapshots,
    PermissionPort,
    RecoveryPort,
    SnapshotPort,
    SubagentSpawner,
    Tool,
)

Aside: TypeAlias = Callable[[int, str], Awaitable[LlmRequest]]


class BoundModel(Struct, frozen=True):
    """A model's client, its "provider/model" if it was named, and what is known about it."""

    client: LlmClient
    name: str | None = None
    info: ModelInfo | None = None


class RunSpec(Struct, frozen=True, kw_only=True):
    """All that the loop needs to know for one run."""

    info: RunInfo
    model: BoundModel
    fallbacks: Sequence[BoundModel] = ()
    output: OutputFormat[Any] | None = None
    check: Check | None = None
    system: SystemPrompt = SystemPrompt()
    tools: ToolBox = field(default_factory=ToolBox)
    config: LoopConfig = LoopConfig()
    spawner: SubagentSpawner | None = None
    spent: Callable[[], Awaitable[Spent]]
    """By all that share the budget: a tree of subagents, or the steps of a workflow."""
    cache: EncodingCache = field(default_factory=EncodingCache)
    control: RunControl


class NextTurn(Struct, frozen=True, kw_only=True):
    """The request that is about to go out, as a `TurnPreparer` may shape it."""

    spec: RunSpec
    model: BoundModel
    tools: Sequence[ToolSpec]
    history: History
    recalls: bool
    """Whether the model will have `recall`, once the history has been replaced."""
    overflowed: bool
    """The last request did not fit, and nobody has replaced the history since."""
    ending: bool
    """The model has answered, and there will be no request unless a message is added."""
    add_message: Callable[[Message], None]
    """Store a user message, and put it at the end of the history."""
    aside: Aside
    """Record and give a request that asks a question after the first so many messages.

    All else in it is as in the conversation's own requests, so the provider has it cached."""
    add_usage: Callable[[Usage, float | None], None]
    """Count tokens, and their cost if it is known, that the preparer spent for the run."""
    over_budget: Callable[[], Awaitable[bool]]
    """Whether no more requests may go out."""
    flush: Callable[[], Awaitable[None]]
    """Return once all that was added is durable. Raises if it cannot be."""
    emit: Callable[[SessionEvent], None]


class ContextLimitError(RunablyError):
    """Raised by a turn preparer that cannot make the request fit. It ends the run."""


class TurnPreparer(Protocol):
    """Runs before each request to the model, and may change the history."""

    async def prepare(self, turn: NextTurn) -> None:
        """Runs before each request and before the run completes. Every call has its result."""
        ...


class LoopPorts(Struct, frozen=True, kw_only=True):
    permissions: PermissionPort = field(default_factory=AllowAll)
    recovery: RecoveryPort = field(default_factory=AskAlways)
    snapshots: SnapshotPort = field(default_factory=NoSnapshots)
    user_input: UserInputPort = field(default_factory=NoInput)
    hooks: LoopHooks = field(default_factory=NoHooks)
    hooks_calls: bool = True
    """False if no hook looks at calls, so that nothing need be copied for one."""
    guards_replies: bool = False
    """Whether each reply is held back for `hooks.on_reply`."""
    sink: EventSink = field(default_factory=NoEvents)
    preparers: Sequence[TurnPreparer] = ()
    recall: Tool | None = None
    """If it is `implicit`, it is offered only once the history has been replaced."""
    clock: Clock = field(default_factory=SystemClock)


class Journal(Protocol):
    """Where the loop's entries go."""

    transcript: Transcript

    def record(self, entry: Entry) -> None:
        """The one way in which a conversation changes: at once here, and soon in the store."""
        ...

    async def flush(self, *, inline: bool = False) -> None:
        """Return once all that was recorded is durable. Raise if it cannot be.

        With `inline` it writes in the caller's own task, which is cheaper. But a cancel then
        fails the journal, so it is only for a caller that nothing short of a shutdown cancels.
        """
        ...

    def abort(self, error: Exception) -> None:
        """The store has failed elsewhere. Keep nothing more, and cancel the run."""
        ...
