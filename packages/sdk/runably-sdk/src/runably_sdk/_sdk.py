"""The runtime as a host uses it. Ids are enough for every call."""

from collections.abc import AsyncGenerator, Callable, Iterable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self, TypeVar

from runably_event import SessionEvent
from runably_loop import LoopConfig
from runably_models import (
    AgentDefinition,
    Answer,
    ConversationId,
    MessageId,
    PartId,
    PermissionMode,
    RunResult,
    Session,
)
from runably_runner import (
    DEFAULT_BUFFER,
    EventStream,
    Listener,
    Model,
    OwnSession,
    Prompt,
    RunOptions,
    Snapshot,
    StartedRun,
    Stop,
    watch,
)
from runably_sdk._agent import Agent
from runably_sdk._records import Records, optional, session_id
from runably_sdk._relay import Relay, conversation_for
from runably_sdk._runtime import Folder, Runtime
from runably_storage import QueuedInput
from runably_tool import ToolBox, ToolLike

if TYPE_CHECKING:
    from runably_sdk._builder import SDKBuilder
    from runably_sdk._workflows import SendStep, Workflows
    from runably_workflow import Workflow, WorkflowBudget, WorkflowOutcome

T = TypeVar("T")


class RunablySDK(Records):
    def __init__(self, runtime: Runtime) -> None:
        super().__init__(runtime)
        self._runner = runtime.runner

    @staticmethod
    def builder() -> "SDKBuilder":
        from runably_sdk._builder import SDKBuilder

        return SDKBuilder()

    @property
    def config(self) -> LoopConfig:
        """The limits for a run that is given none."""
        return self._runtime.config

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        """Interrupt the runs in progress, wait for them, and let go of the store."""
        await self._runtime.close()

    # Running

    async def send(
        self,
        session: Session | str,
        prompt: Prompt,
        *,
        conversation: str | None = None,
        agent: str | AgentDefinition | None = None,
        model: Model | None = None,
        tools: Iterable[ToolLike] = (),
        output: type[T] = str,
        context: object = None,
        config: LoopConfig | None = None,
        mode: PermissionMode | None = None,
        key: str | None = None,
    ) -> RunResult[T]:
        """Run the agent on a prompt, in a new conversation unless one is named.

        `tools` are added for this run alone, in place of any of their names. `output` is the type
        of `run.output`, and `context` is handed to tools. None of those is stored, so `resume`
        takes them again. A repeat with the same `key` is the same message, so it is safe to retry.
        """
        options = RunOptions(
            agent=agent,
            model=model,
            tools=ToolBox(tools),
            output=output,
            context=context,
            config=config,
            mode=mode,
        )
        owner = session_id(session)
        target = conversation_for(owner, conversation, key)
        return await self._runner.send(owner, target, prompt, key, options)

    async def start(
        self,
        session: Session | str,
        prompt: Prompt,
        *,
        conversation: str | None = None,
        agent: str | AgentDefinition | None = None,
        model: Model | None = None,
        tools: Iterable[ToolLike] = (),
        output: type[T] = str,
        context: object = None,
        config: LoopConfig | None = None,
        mode: PermissionMode | None = None,
        key: str | None = None,
    ) -> StartedRun[T]:
        """`send`, owned by the SDK and not by the caller. It returns once the run has begun."""
        options = RunOptions(
            agent=agent,
            model=model,
            tools=ToolBox(tools),
            output=output,
            context=context,
            config=config,
            mode=mode,
        )
        owner = session_id(session)
        target = conversation_for(owner, conversation, key)
        run = self._runner.send(owner, target, prompt, key, options)
        return await self._runtime.started.start(target, options.control, run)

    async def resume(
        self,
        conversation: str,
        answers: Iterable[Answer] = (),
        *,
        model: Model | None = None,
        tools: Iterable[ToolLike] = (),
        output: type[T] = str,
        context: object = None,
        config: LoopConfig | None = None,
        mode: PermissionMode | None = None,
    ) -> RunResult[T]:
        """Answer some or all of a conversation's waits or, with no answers, just carry on."""
        conversation = ConversationId(conversation)
        options = RunOptions(
            model=model,
            tools=ToolBox(tools),
            output=output,
            context=context,
            config=config,
            mode=mode,
        )
        return await self._runner.resume(OwnSession(), conversation, answers, options)

    async def start_resume(
        self,
        conversation: str,
        answers: Iterable[Answer] = (),
        *,
        model: Model | None = None,
        tools: Iterable[ToolLike] = (),
        output: type[T] = str,
        context: object = None,
        config: LoopConfig | None = None,
        mode: PermissionMode | None = None,
    ) -> StartedRun[T]:
        """`resume`, owned by the SDK and not by the caller. It returns once the answers are in."""
        conversation = ConversationId(conversation)
        options = RunOptions(
            model=model,
            tools=ToolBox(tools),
            output=output,
            context=context,
            config=config,
            mode=mode,
        )
        run = self._runner.resume(OwnSession(), conversation, answers, options)
        return await self._runtime.started.start(conversation, options.control, run)

    async def compact(self, conversation: str, *, model: Model | None = None) -> RunResult[str]:
        """Cut what the model sees to half or less. Unless that completes, nothing has changed."""
        chore, options = self._runtime.compact, RunOptions(model=model)
        return await self._runner.do(ConversationId(conversation), chore, options)

    @cached_property
    def relay(self) -> Relay:
        """Runs in stages, for a host that has other processes drive them."""
        return Relay(self._runtime)

    def agent(
        self,
        model: Model | None = None,
        *,
        tools: Iterable[ToolLike] = (),
        system: str | None = None,
        agent: str | AgentDefinition | None = None,
        workspace: Folder | None = None,
        mode: PermissionMode | None = None,
        conversation: str | None = None,
        config: LoopConfig | None = None,
    ) -> Agent:
        """One conversation on this runtime."""
        return Agent(
            model,
            tools=tools,
            system=system,
            agent=agent,
            workspace=workspace,
            mode=mode,
            conversation=conversation,
            config=config,
            runtime=self._runtime,
        )

    async def run_workflow(
        self,
        session: Session | str,
        workflow: "str | Workflow[Any, T]",
        input: object,
        *,
        run_id: str | None = None,
        model: Model | None = None,
        config: LoopConfig | None = None,
        context: object = None,
        budget: "WorkflowBudget | None" = None,
        send_step: "SendStep | None" = None,
    ) -> "WorkflowOutcome[T]":
        """Run a workflow or, with the id of an earlier run, carry that on.

        `send_step(invocation, prompt, key)` takes the place of `send`, to run steps elsewhere.
        """
        return await self._workflows.run(
            session,
            workflow,
            input,
            run_id=run_id,
            model=model,
            config=config,
            context=context,
            budget=budget,
            send_step=send_step,
        )

    def list_workflows(self) -> "Sequence[Workflow[Any, Any]]":
        return list(self._workflows.registry)

    @cached_property
    def _workflows(self) -> "Workflows":
        from runably_sdk._workflows import Workflows, built_in_workflows
        from runably_workflow import WorkflowRegistry

        runtime = self._runtime
        return Workflows(
            self,
            runtime.journals,
            WorkflowRegistry([*built_in_workflows(), *runtime.workflows]),
            read_rules=runtime.read_rules,
            live=runtime.runner.live,
            clock=runtime.clock,
        )

    # Messages for a run in progress, from any process. If there is none, they await the next.

    async def steer(self, conversation: str, prompt: Prompt) -> MessageId:
        """Store a message that the agent gets before its next turn."""
        return await self._runtime.enqueue(ConversationId(conversation), "steer", prompt)

    async def follow_up(self, conversation: str, prompt: Prompt) -> MessageId:
        """Store a message that the agent gets when it would otherwise finish."""
        return await self._runtime.enqueue(ConversationId(conversation), "follow_up", prompt)

    async def queued(self, conversation: str) -> Sequence[QueuedInput]:
        return await self._store.list_queued(ConversationId(conversation))

    async def withdraw(self, conversation: str, message: str) -> bool:
        """Take a queued message back. False if it has been delivered."""
        return await self._runtime.queue.withdraw(ConversationId(conversation), MessageId(message))

    # Stopping. From any process. Each is False if there is known to be no such thing to stop.

    async def interrupt(self, conversation: str) -> bool:
        """End the run with `INTERRUPTED`. Its driver is not waited for.

        A run that has none, since it is queued for a worker or its process died, is ended here.
        """
        told = await self._runtime.stops.request(ConversationId(conversation), Stop("run"))
        return told or await self.relay.interrupt(conversation)

    async def cancel_turn(self, conversation: str) -> bool:
        """Stop the reply in progress and its calls. The run goes on with the next turn."""
        return await self._runtime.stops.request(ConversationId(conversation), Stop("turn"))

    async def cancel_call(self, conversation: str, part: str) -> bool:
        """Stop one call, which the model is told. The turn goes on."""
        stop = Stop("call", PartId(part))
        return await self._runtime.stops.request(ConversationId(conversation), stop)

    # Watching

    def subscribe(self, listener: Listener, conversation: str | None = None) -> Callable[[], None]:
        """Call `listener`, which must not block, with each event. Returns how to stop."""
        return self._runtime.broadcaster.subscribe(listener, optional(conversation))

    def events(
        self, conversation: str | None = None, *, buffer: int = DEFAULT_BUFFER
    ) -> EventStream:
        """Events from now on, to read at your own pace. Close it, or use it in `with`."""
        return EventStream(self._runtime.broadcaster, optional(conversation), buffer)

    def watch(
        self, conversation: str, *, after: str | None = None
    ) -> AsyncGenerator[Snapshot | SessionEvent, None]:
        """A `Snapshot` of what is stored, and then each event, whichever process drives.

        `after` is the `cursor` of an earlier snapshot, whose messages are then left out.
        """
        cursor = None if after is None else MessageId(after)
        return watch(
            self._runtime.journals, self._runtime.broadcaster, ConversationId(conversation), cursor
        )
