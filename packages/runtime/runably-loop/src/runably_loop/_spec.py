"""What a run is given: its own settings, and the ports that runs share."""

from collections.abc import Awaitable, Callable, Sequence
from typing import Any, Protocol

from msgspec import Struct, field

from runably_event import EventSink, NoEvents, SessionEvent
from runably_hooks import LoopHooks, NoHooks
from runably_input import NoInput, UserInputPort
from runably_llm import EncodingCache, LlmClient, ModelInfo
from runably_loop._config import LoopConfig
from runably_loop._control import RunControl
from runably_loop._history import History
from runably_loop._ledger import Ledger
from runably_loop._output import OutputFormat
from runably_models import (
    Clock,
    Entry,
    HookError,
    Message,
    RunablyError,
    RunInfo,
    SystemClock,
    SystemPrompt,
    ToolSpec,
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
    ToolBox,
)


class BoundModel(Struct, frozen=True):
    """A model's client, its "provider/model" if it was named, and what is known about it."""

    client: LlmClient
    name: str | None = None
    info: ModelInfo | None = None


class Continuity:
    """What a run keeps while it is parked on its subagents. To its host it is one run."""

    def __init__(self) -> None:
        self.announced = False
        """`RunStarted` has been emitted, and `RunEnded` has not."""
        self.hook_errors: list[HookError] = []
        self.cache = EncodingCache()


class RunSpec(Struct, frozen=True, kw_only=True):
    info: RunInfo
    model: BoundModel
    fallbacks: Sequence[BoundModel] = ()
    output: OutputFormat[Any] | None = None
    system: SystemPrompt = SystemPrompt()
    tools: ToolBox = field(default_factory=ToolBox)
    config: LoopConfig = LoopConfig()
    spawner: SubagentSpawner | None = None
    ledger: Ledger = field(default_factory=Ledger)
    continuity: Continuity = field(default_factory=Continuity)
    control: RunControl = field(default_factory=RunControl)


class NextTurn(Struct, frozen=True, kw_only=True):
    """The request that is about to go out, as a `TurnPreparer` may shape it."""

    spec: RunSpec
    model: BoundModel
    tools: Sequence[ToolSpec]
    history: History
    overflowed: bool
    """The last request did not fit, and nobody has replaced the history since."""
    ending: bool
    """The model has answered, and there will be no request unless a message is added."""
    add_message: Callable[[Message], None]
    """Store a user message, and put it at the end of the history."""
    add_usage: Callable[[Usage, float | None], None]
    """Count tokens, and their cost if it is known, that the preparer spent for the run."""
    flush: Callable[[], Awaitable[None]]
    """Return once all that was added is durable. Raises if it cannot be."""
    emit: Callable[[SessionEvent], None]


class ContextLimitError(RunablyError):
    """Raised by a turn preparer that cannot make the request fit. It ends the run."""


class TurnPreparer(Protocol):
    async def prepare(self, turn: NextTurn) -> None:
        """Runs before each request and before the run completes. Every call has its result."""
        ...


class LoopPorts(Struct, frozen=True, kw_only=True):
    permissions: PermissionPort = field(default_factory=AllowAll)
    recovery: RecoveryPort = field(default_factory=AskAlways)
    snapshots: SnapshotPort = field(default_factory=NoSnapshots)
    user_input: UserInputPort = field(default_factory=NoInput)
    hooks: LoopHooks = field(default_factory=NoHooks)
    sink: EventSink = field(default_factory=NoEvents)
    preparers: Sequence[TurnPreparer] = ()
    clock: Clock = field(default_factory=SystemClock)


class Journal(Protocol):
    """Where the loop's entries go, once they are in its transcript."""

    def record(self, entry: Entry) -> None:
        """Take an entry, to be stored soon."""
        ...

    async def flush(self) -> None:
        """Return once all that was recorded is durable. Raise if it cannot be."""
        ...

    def abort(self, error: Exception) -> None:
        """The store has failed elsewhere. Keep nothing more, and cancel the run."""
        ...

    async def close(self) -> None:
        """Flush, and leave the conversation free for the next run."""
        ...
