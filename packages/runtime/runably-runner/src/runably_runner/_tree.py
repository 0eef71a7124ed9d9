"""One process's view of a request: its root, its options, and the subagents below."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager
from functools import cached_property
from typing import NamedTuple

from runably_engine import LeasedConversation
from runably_loop import LoopConfig, OutputFormat, RunControl, schema_type
from runably_models import (
    ChildCounted,
    Conversation,
    ConversationId,
    Session,
    Spent,
    Tally,
    Transcript,
)
from runably_runner._budget import WorkflowAccount
from runably_runner._options import RunOptions, config_from_store
from runably_runner._planner import Plan
from runably_runner._services import Services
from runably_runner._tree_state import TreeState


class Branch(NamedTuple):
    """A subagent that this process is advancing."""

    parent: ConversationId
    task: asyncio.Task[None]
    control: RunControl


class Tree(TreeState):
    """The caller's process is given the plan. Any other makes it from what is stored."""

    def __init__(
        self,
        services: Services,
        root: Conversation,
        make_context: Callable[[Session], Awaitable[object]] | None = None,
    ) -> None:
        super().__init__(services.engine, services.store)
        self.services = services
        self.root = root
        self.plan: Plan | None = None
        self.branches: dict[ConversationId, Branch] = {}
        self._make_context = make_context

    @property
    def transcript(self) -> Transcript:
        """The root's, as last read."""
        return self.replica(self.root.id).transcript

    @property
    def config(self) -> LoopConfig:
        return self.plan.config if self.plan else self.stored_config()

    @cached_property
    def slots(self) -> asyncio.Semaphore:
        """Held only for a child's step, not while it waits for its own, so none can deadlock."""
        return asyncio.Semaphore(self.config.subagent_concurrency)

    def lease(
        self, conversation: ConversationId
    ) -> AbstractAsyncContextManager[LeasedConversation]:
        return self.services.engine.lease(self.replica(conversation))

    def count_child(
        self, leased: LeasedConversation, child: ConversationId, *, ended: bool = False
    ) -> None:
        """Bring what a child had used, when it was last read, into its parent's journal."""
        theirs = self.replica(child).transcript
        new = theirs.total - leased.transcript.children[child] if theirs.messages else Tally()
        if ended or new != Tally():
            leased.record(ChildCounted(child, new, ended))

    def stored_config(self) -> LoopConfig:
        request = self.transcript.request
        stored = request.config if request else self.root.limits
        return config_from_store(stored, self.services.planner.default_config)

    def stored_output(self) -> OutputFormat[object] | None:
        request = self.transcript.request
        return OutputFormat(schema_type(request.output)) if request and request.output else None

    async def plan_for(self, conversation: Conversation) -> Plan:
        planner = self.services.planner
        if not self.plan:
            # Afresh, since a request may have changed its agent or model before the lease was ours.
            root = await self.services.store.get_conversation(self.root.id)
            session = await self.services.store.get_session(root.session)
            context = await self._make_context(session) if self._make_context else None
            options = RunOptions(config=self.stored_config(), context=context)
            self.plan = await planner.plan(session, root, options, self.stored_output())
        if conversation.id == self.root.id:
            return self.plan
        return await planner.plan_child(self.plan, conversation)

    async def spent(self) -> Spent:
        """All that counts against the budget."""
        if workflow := self.root.workflow:
            account = WorkflowAccount(self.services.store, self.root.session, workflow)
            return await account.spent(self)
        return self.transcript.spent.plus(await self.uncounted(self.transcript))

    async def is_driven(self, conversation: ConversationId) -> bool:
        """By this process. A lease that another holds is found when it is asked for."""
        return conversation in self.branches
