"""All that a tool is told about its call."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path
from typing import Any, Generic, Protocol, TypeVar

from msgspec import Struct, field

from runably_models import (
    AgentDefinition,
    Answer,
    ConfigurationError,
    ConversationId,
    Delegation,
    Message,
    PartId,
    Preview,
    Question,
    RunId,
    SessionId,
    ToolData,
)
from runably_tool._cancellation import Cancellation
from runably_tool._snapshots import FileChange

T = TypeVar("T")
Out = TypeVar("Out")


class ReportProgress(Protocol):
    def __call__(self, text: str, data: ToolData | None = None) -> None: ...


class AskUser(Protocol):
    async def __call__(self, question: Question) -> str | None: ...


def _read_anything(path: Path) -> bool:
    return True


def _drop_progress(text: str, data: ToolData | None = None) -> None:
    pass


async def _keep_nothing(change: FileChange) -> None:
    pass


async def _delegate_to_nobody(agent: str, prompt: str) -> Delegation:
    raise ConfigurationError("This runtime has no subagents. Do the work yourself.")


def _have_no_agents(prompt: str, agent: str | AgentDefinition | None, output: type[Any]) -> Any:
    raise ConfigurationError("Only a tool that a run has invoked can invoke an agent.")


async def _ask_nobody(question: Question) -> str | None:
    return None


class ToolContext(Struct, Generic[T], frozen=True, kw_only=True):
    """Only `context` is required, so a test can write `ToolContext(context=None, root=folder)`."""

    context: T
    """The host's own object, as passed to `send` or `resume`."""
    session: SessionId = SessionId("")
    conversation: ConversationId = ConversationId("")
    run: RunId = RunId("")
    part: PartId = PartId("")
    depth: int = 0
    in_script: bool = False
    """Whether a script made the call, and gets its result in place of the model."""
    root: Path | None = None
    """The workspace's folder, with every link resolved."""
    home: Path | None = None
    """The user's own Runably folder. It may not exist yet."""
    scratch: Path | None = None
    """A folder for output too long for a result, which `read` may open. It may not exist yet."""
    idempotency_key: str = ""
    """The same on every attempt at this call, and on the model's repeat of one cut short."""
    answers: tuple[Answer, ...] = ()
    """The replies to this call's questions so far, oldest first."""
    approved: Preview | None = None
    """What a person was shown, if one approved this very call."""
    messages: Callable[[], Sequence[Message]] = tuple
    """The conversation as the model sees it, up to this call's reply. Call it on the event loop."""
    retry_option: str | None = None
    """The option that recovery chose, if this attempt is a retry with one."""
    now: Callable[[], float] = time.time
    """The runtime's clock, in seconds since the epoch."""
    cancellation: Cancellation = field(default_factory=Cancellation)
    may_read: Callable[[Path], bool] = _read_anything
    """Whether this call may reveal a resolved path. Quick, and safe in any thread."""
    progress: ReportProgress = _drop_progress
    """Tell subscribers how the call is going. Safe in any thread."""
    record_change: Callable[[FileChange], Awaitable[None]] = _keep_nothing
    """Make a change to a file undoable. Await it before the change is made."""
    delegate: Callable[[str, str], Awaitable[Delegation]] = _delegate_to_nobody
    """Ready a subagent, given its id and its prompt. Return that in a `ToolWait` to run it."""
    ask: AskUser = _ask_nobody
    """Ask a person now. None means that nobody is there: return a `ToolWait` instead."""
    agent_answer: Callable[[str, str | AgentDefinition | None, type[Any]], Any] = _have_no_agents
    """What `invoke_agent` calls, so that a test can stand in for the agent."""

    async def invoke_agent(
        self, prompt: str, *, agent: str | AgentDefinition | None = None, output: type[Out] = str
    ) -> Out:
        """A subagent's answer. Raises `ToolError` if it has none. By default it has no tools.

        The tool is cancelled here, so that the subagent can pause or move to another process.
        Then it is invoked again from its start, and gets the answer. So it must ask the same
        each time, and be `read_only`, or else `restartable`, with its effects after the last agent.
        """
        try:
            return self.invoke_agent_sync(prompt, agent=agent, output=output)
        except asyncio.CancelledError:
            await asyncio.sleep(0)  # The tool's task is cancelled first, or `gather` could go on.
            raise

    def invoke_agent_sync(
        self, prompt: str, *, agent: str | AgentDefinition | None = None, output: type[Out] = str
    ) -> Out:
        """`invoke_agent`, for a sync tool."""
        return self.agent_answer(prompt, agent, output)
