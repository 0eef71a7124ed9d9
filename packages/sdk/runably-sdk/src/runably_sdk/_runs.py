"""The calls that start, answer, steer and stop runs, whichever scheduler advances them."""

from collections.abc import AsyncGenerator, Iterable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar, Unpack

from runably_event import SessionEvent
from runably_models import (
    Answer,
    ConversationId,
    MessageId,
    PartId,
    RunResult,
    Session,
    derived_id,
    new_conversation_id,
)
from runably_runner import (
    AgentOptions,
    Model,
    Prompt,
    Run,
    RunOptions,
    RunStream,
    Scheduler,
    Snapshot,
    Stop,
    Submission,
    WorkflowOptions,
    cancel,
    checked,
    interrupt,
    resume_due,
    segments_of,
    toolsets_of,
    watch,
)
from runably_sdk._agent import Agent
from runably_sdk._runtime import Folder, Runtime, session_id
from runably_storage import QueuedInput

if TYPE_CHECKING:
    from runably_sdk._workflows import SendStep
    from runably_workflow import Workflow, WorkflowBudget, WorkflowOutcome

T = TypeVar("T")


class Runs:
    """What `RunablySDK` and a fleet's client have in common. The keywords are `RunOptions`."""

    def __init__(self, runtime: Runtime, scheduler: Scheduler) -> None:
        self._runtime = runtime
        self._scheduler = scheduler

    async def send(
        self,
        session: Session | str,
        prompt: Prompt,
        *,
        conversation: str | None = None,
        key: str | None = None,
        output: type[T] = str,
        **options: Unpack[RunOptions],
    ) -> RunResult[T]:
        """Run the agent on a prompt, in a new conversation unless one is named.

        `output` is the type of `run.output`. A repeat with the same `key` is the same message, so
        it is safe to retry.
        """
        request = self._prompt(session, prompt, conversation, key, output, options)
        return await self._scheduler.run(request)

    async def start(
        self,
        session: Session | str,
        prompt: Prompt,
        *,
        conversation: str | None = None,
        key: str | None = None,
        output: type[T] = str,
        **options: Unpack[RunOptions],
    ) -> Run[T]:
        """`send`, but it returns once the prompt is stored, and the run outlives the caller."""
        request = self._prompt(session, prompt, conversation, key, output, options)
        return await self._scheduler.start(request)

    def stream(
        self,
        session: Session | str,
        prompt: Prompt,
        *,
        conversation: str | None = None,
        key: str | None = None,
        output: type[T] = str,
        **options: Unpack[RunOptions],
    ) -> RunStream[T]:
        """`send`, as events: `async with sdk.stream(...) as stream`."""
        request = self._prompt(session, prompt, conversation, key, output, options)
        return RunStream(partial(self._scheduler.start, request))

    async def resume(
        self,
        conversation: str,
        answers: Iterable[Answer] = (),
        *,
        output: type[T] = str,
        **options: Unpack[RunOptions],
    ) -> RunResult[T]:
        """Answer some or all of a conversation's waits or, with no answers, just carry on."""
        return await self._scheduler.run(self._answers(conversation, answers, output, options))

    async def start_resume(
        self,
        conversation: str,
        answers: Iterable[Answer] = (),
        *,
        output: type[T] = str,
        **options: Unpack[RunOptions],
    ) -> Run[T]:
        """`resume`, but it returns once the answers are stored."""
        return await self._scheduler.start(self._answers(conversation, answers, output, options))

    def stream_resume(
        self,
        conversation: str,
        answers: Iterable[Answer] = (),
        *,
        output: type[T] = str,
        **options: Unpack[RunOptions],
    ) -> RunStream[T]:
        """`resume`, as events."""
        request = self._answers(conversation, answers, output, options)
        return RunStream(partial(self._scheduler.start, request))

    async def resume_due(
        self, session: Session | str | None = None, *, concurrency: int = 50
    ) -> list[RunResult[Any]]:
        """Carry on what a crash or a shutdown cut short and what is due, and give the results.

        It never takes up what a person stopped, and every process may call it at once.
        With a `session`, it leaves the others alone.
        """
        only = None if session is None else session_id(session)
        return await resume_due(self._runtime.services, self._scheduler, only, concurrency)

    def agent(
        self,
        model: Model | None = None,
        *,
        session: Session | str | None = None,
        workspace: Folder | None = None,
        conversation: str | None = None,
        **options: Unpack[AgentOptions],
    ) -> Agent:
        """One conversation on this runtime."""
        return Agent(
            model,
            session=session,
            workspace=workspace,
            conversation=conversation,
            runtime=(self._runtime, self._scheduler),
            **options,
        )

    async def run_workflow(
        self,
        session: Session | str,
        workflow: "str | Workflow[Any, T]",
        input: object,
        *,
        run_id: str | None = None,
        budget: "WorkflowBudget | None" = None,
        send_step: "SendStep | None" = None,
        **options: Unpack[WorkflowOptions],
    ) -> "WorkflowOutcome[T]":
        """Run a workflow or, with the id of an earlier run, carry that on.

        The budgets of `config` are for the whole run. `send_step(invocation, prompt, key)` takes
        the place of `send`, to run steps elsewhere.
        """
        from runably_sdk._workflows import ConversationInvoker, run_workflow

        given = checked(RunOptions(**options))
        invoker = ConversationInvoker(self._runtime, self._scheduler, given, send_step)
        owner, live = session_id(session), self._runtime.services.live.new()
        return await run_workflow(invoker, owner, workflow, input, run_id, budget, live)

    # Messages for a run in progress, from any process. If there is none, they await the next.

    async def steer(self, conversation: str, prompt: Prompt) -> MessageId:
        """Store a message that the agent gets before its next turn."""
        return await self._runtime.enqueue(ConversationId(conversation), "steer", prompt)

    async def follow_up(self, conversation: str, prompt: Prompt) -> MessageId:
        """Store a message that the agent gets when it would otherwise finish."""
        return await self._runtime.enqueue(ConversationId(conversation), "follow_up", prompt)

    async def queued(self, conversation: str) -> Sequence[QueuedInput]:
        """The messages that have yet to be delivered."""
        return await self._runtime.storage.list_queued(ConversationId(conversation))

    async def withdraw(self, conversation: str, message: str) -> bool:
        """Take a queued message back. False if it has been delivered."""
        return await self._runtime.queue.withdraw(ConversationId(conversation), MessageId(message))

    # Stopping. From any process. Each is False if there is known to be no such thing to stop.

    async def interrupt(self, conversation: str, *, wait: bool = False) -> bool:
        """End the run with `INTERRUPTED`, whether or not anyone drives it at the moment.

        It returns once that is sure to happen or, with `wait`, once it has.
        """
        return await interrupt(self._runtime.services, ConversationId(conversation), wait=wait)

    async def cancel_turn(self, conversation: str) -> bool:
        """Stop the reply in progress and its calls. The run goes on with the next turn."""
        return await cancel(self._runtime.services, ConversationId(conversation), Stop("turn"))

    async def cancel_call(self, conversation: str, part: str) -> bool:
        """Stop one call, which the model is told. The turn goes on."""
        stop = Stop("call", PartId(part))
        return await cancel(self._runtime.services, ConversationId(conversation), stop)

    def watch(
        self, conversation: str, *, after: str | None = None
    ) -> AsyncGenerator[Snapshot | SessionEvent, None]:
        """A `Snapshot` of what is stored, and then each event, whichever process drives.

        `after` is the `cursor` of an earlier snapshot, whose messages are then left out.
        """
        cursor = None if after is None else MessageId(after)
        return watch(self._runtime.services, ConversationId(conversation), cursor)

    def _prompt(
        self,
        session: Session | str,
        prompt: Prompt,
        conversation: str | None,
        key: str | None,
        output: type[Any],
        options: RunOptions,
    ) -> Submission:
        owner = session_id(session)
        if conversation is None:  # A retry of a first send must find the one that it started.
            conversation = new_conversation_id() if key is None else derived_id("conv", owner, key)
        return Submission(
            conversation=ConversationId(conversation),
            session=owner,
            prompt=segments_of(prompt),
            key=key,
            output=output,
            options=self._take(options),
        )

    def _answers(
        self, conversation: str, answers: Iterable[Answer], output: type[Any], options: RunOptions
    ) -> Submission:
        return Submission(
            conversation=ConversationId(conversation),
            answers=tuple(answers),
            output=output,
            options=self._take(options),
        )

    def _take(self, options: RunOptions) -> RunOptions:
        """A toolset that a run starts stays open for the next, and closes with the runtime."""
        options = checked(options)
        self._runtime.toolsets.use(*toolsets_of(options))
        return options
