"""A run in stages, for a host that decides by itself which process drives what."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from typing import TypeVar

from runably_loop import LoopConfig
from runably_models import (
    AgentDefinition,
    Answer,
    ConversationId,
    ModelRef,
    NotFoundError,
    PermissionMode,
    Session,
    SessionId,
    derived_id,
    new_conversation_id,
)
from runably_runner import Leg, Progress, Prompt, RunOptions, SubmittedRun, Submitter, Terms
from runably_sdk._records import session_id
from runably_sdk._runtime import Runtime

T = TypeVar("T")


class Relay:
    """One process stores a request, any others advance it, and the first reads the result.

    `send` and `resume` refuse what the SDK's own would, but call no model and no tool.
    """

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._submitter = Submitter(
            runtime.services, runtime.sessions, runtime.journals, runtime.storage
        )

    async def send(
        self,
        session: Session | str,
        prompt: Prompt,
        *,
        conversation: str | None = None,
        agent: str | AgentDefinition | None = None,
        model: str | ModelRef | None = None,
        output: type[T] = str,
        config: LoopConfig | None = None,
        mode: PermissionMode | None = None,
        key: str | None = None,
    ) -> SubmittedRun[T]:
        """Store a prompt. The schema of `output` is added to it, and the result is parsed here."""
        owner = session_id(session)
        options = RunOptions(agent=agent, model=model, output=output, config=config, mode=mode)
        target = conversation_for(owner, conversation, key)
        return await self._submitter.send(owner, target, prompt, key, options)

    async def resume(
        self,
        conversation: str,
        answers: Iterable[Answer] = (),
        *,
        model: str | ModelRef | None = None,
        output: type[T] = str,
        config: LoopConfig | None = None,
        mode: PermissionMode | None = None,
    ) -> SubmittedRun[T]:
        """Claim answers or, with none, have the conversation carry on if it is not doing so."""
        options = RunOptions(model=model, output=output, config=config, mode=mode)
        return await self._submitter.resume(ConversationId(conversation), answers, options)

    async def interrupt(self, conversation: str) -> bool:
        """End a run, driven or not, and wait until that is stored. False if there is none."""
        return await self._submitter.interrupt(ConversationId(conversation))

    async def advance(
        self,
        conversation: str,
        *,
        root: str | None = None,
        hand_over: asyncio.Event | None = None,
        context: Callable[[Session], Awaitable[object]] | None = None,
    ) -> Progress:
        """Do the work that is due in one conversation. It is always safe to call again.

        A `ConflictError` or a `StorageError` means that it should be, a little later. Any other
        failure is stored as the run's end. Cancelling it drops the run as a crash would.

        Args:
            root: For a subagent, the conversation that the request was for.
            hand_over: Once it is set, the run stops before its next turn.
            context: Makes the object that tools are handed.
        """
        runtime = self._runtime
        terms = Terms(
            conversation=ConversationId(conversation),
            root=ConversationId(root or conversation),
            hand_over=hand_over or asyncio.Event(),
            context=context,
        )
        try:
            return await Leg(runtime.services, runtime.journals, terms).run()
        except NotFoundError:  # It was deleted, and its work with it.
            return Progress()


def conversation_for(session: SessionId, named: str | None, key: str | None) -> ConversationId:
    """A retry of a first send must find the conversation that it started."""
    if named is None and key is not None:
        named = derived_id("conv", session, key)
    return new_conversation_id() if named is None else ConversationId(named)
