"""What all the runs of one runtime share."""

from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager, AsyncExitStack
from typing import TypeAlias

from msgspec import Struct

from runably_engine import Engine, HookChain
from runably_loop import LoopPorts
from runably_models import AnsweredWait, Session, Transcript
from runably_runner._events import Broadcaster
from runably_runner._live import LiveRuns
from runably_runner._planner import Planner
from runably_runner._sessions import Sessions
from runably_runner._stop_requests import StopRequests
from runably_storage import Storage

OpenContext: TypeAlias = Callable[[Session], AbstractAsyncContextManager[object]]


class Services(Struct, frozen=True, kw_only=True):
    store: Storage
    shares_store: bool
    """False if no other runtime can reach the store, so that memory is enough to stop a run."""
    engine: Engine
    ports: LoopPorts
    planner: Planner
    sessions: Sessions
    broadcaster: Broadcaster
    live: LiveRuns
    stop_requests: StopRequests
    remember: Callable[[Session, AnsweredWait], Awaitable[None]]
    """Keeps an approval that is to cover later calls too."""
    open_context: OpenContext | None

    @property
    def guards_prompts(self) -> bool:
        return isinstance(hooks := self.ports.hooks, HookChain) and hooks.has("on_prompt")

    async def remember_approvals(self, session: Session, transcript: Transcript) -> None:
        """From the record, not from the caller's answers: a crash may have followed a claim."""
        for call in transcript.unsettled:
            for given in call.answered:
                await self.remember(session, given)

    async def enter_context(self, stack: AsyncExitStack, session: Session) -> object:
        """The host's object for a stretch of a run, if it has a way to open one."""
        return self.open_context and await stack.enter_async_context(self.open_context(session))
