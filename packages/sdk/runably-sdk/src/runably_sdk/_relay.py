"""Runs for a host that decides by itself which process drives what."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial
from typing import TYPE_CHECKING

from runably_models import ConversationId, Session
from runably_runner import Progress, RemoteScheduler, advance
from runably_sdk._runs import Runs
from runably_sdk._runtime import Runtime

if TYPE_CHECKING:
    from runably_sdk._sdk import RunablySDK


class RemoteRuns(Runs):
    """The SDK's calls, with the driving left to workers. This process needs no provider's key.

    Each request is stored first. `wake` is then given its conversation's id, and must see to it
    that a worker calls `sdk.relay.advance`. Cancelling a caller leaves its run alone.
    """

    def __init__(
        self, sdk: "RunablySDK", wake: Callable[[ConversationId], Awaitable[None]]
    ) -> None:
        runtime = sdk.relay.runtime
        super().__init__(runtime, RemoteScheduler(runtime.services, wake))

    async def interrupt(self, conversation: str, *, wait: bool = True) -> bool:
        """End the run, even if no worker has it yet, and wait for that."""
        return await super().interrupt(conversation, wait=wait)


class Relay:
    """A run in stages: one process stores a request, and others advance it."""

    def __init__(self, runtime: Runtime) -> None:
        self.runtime = runtime
        runs = Runs(runtime, RemoteScheduler(runtime.services, _leave_to_the_host))
        self.send = runs.start
        """Store a prompt. It refuses what `sdk.send` would, but calls no model and no tool."""
        self.resume = runs.start_resume
        """Claim answers or, with none, have the conversation carry on if it is not doing so."""
        self.interrupt = partial(runs.interrupt, wait=True)
        """End a run, driven or not, and wait until that is stored. False if there is none."""

    async def advance(
        self,
        conversation: str,
        *,
        root: str | None = None,
        hand_over: asyncio.Event | None = None,
        context: Callable[[Session], Awaitable[object]] | None = None,
    ) -> Progress:
        """Do the work that is due in one conversation. It is always safe to call again.

        If it raises, it should be, a little later. A fault of the host's own code is raised four
        times, and then stored as the run's end. Cancelling it drops the run as a crash would.

        Args:
            root: For a subagent, the conversation that the request was for.
            hand_over: Once it is set, the run stops before its next turn.
            context: Makes the object that tools are handed.
        """
        ids = ConversationId(conversation), ConversationId(root or conversation)
        leaving = (hand_over or asyncio.Event()).is_set
        return await advance(self.runtime.services, *ids, leaving, context)


async def _leave_to_the_host(conversation: ConversationId) -> None:
    pass
