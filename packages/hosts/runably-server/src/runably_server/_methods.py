"""The server's methods, each one call to the SDK. A docstring here is the schema's description."""

from collections.abc import Iterable
from contextlib import aclosing
from typing import Any, get_type_hints

from runably_sdk import (
    InvalidInputError,
    JsonObject,
    LoopConfig,
    ModelRef,
    Prompt,
    RunablySDK,
    RunResult,
    Snapshot,
    schema_type,
)
from runably_server import _params as p
from runably_server._callbacks import EVENT, SNAPSHOT, EventParams, Method, SnapshotParams
from runably_server._client import Client
from runably_server._events import EventRouter, current_request
from runably_server._records import RecordMethods, given_fields
from runably_server._remote import Reporters, client_tool
from runably_server._results import Applied, Done, Enqueued, QueuedList, RunList, WorkflowResult

_MAX_WATCH_BACKLOG = 1024 * 1024


class Methods(RecordMethods):
    """Every public coroutine method is a method of the protocol."""

    def __init__(
        self, sdk: RunablySDK, client: Client, reporters: Reporters, events: EventRouter
    ) -> None:
        super().__init__(sdk)
        self._client = client
        self._reporters = reporters
        self._events = events
        sdk.subscribe(self._events.route)

    # Running

    async def send(self, params: p.SendParams) -> RunResult[Any]:
        """Run an agent on a prompt, to the run's next exit."""
        if params.agent == "":  # The default agent may well have more tools than the one meant.
            raise InvalidInputError("There is no agent ''. For the default one, leave `agent` out.")
        if params.agent and params.agent_definition:
            raise InvalidInputError("Give `agent` or `agent_definition`, not both.")
        with self._events.driving(quiet=params.quiet):
            return await self._sdk.send(
                params.session,
                _prompt(params),
                conversation=params.conversation,
                agent=params.agent or params.agent_definition,
                key=params.key,
                on_wait=params.on_wait,
                **self._turn_options(params),
            )

    async def resume(self, params: p.ResumeParams) -> RunResult[Any]:
        """Answer waits, or carry on after a crash or an interrupt, to the run's next exit."""
        with self._events.driving(quiet=params.quiet):
            options = self._turn_options(params)
            return await self._sdk.resume(params.conversation, params.answers, **options)

    async def resume_due(self, params: p.ResumeDueParams) -> RunList:
        """Carry on what is due or was cut short. Any number of servers may do so at once."""
        with self._events.driving(quiet=params.quiet, one_run=False):
            return RunList(await self._sdk.resume_due(concurrency=params.concurrency))

    async def compact(self, params: p.CompactParams) -> RunResult[Any]:
        """Summarise now, to cut what the model sees to half or less."""
        with self._events.driving(quiet=params.quiet):
            return await self._sdk.compact(params.conversation, model=_model(params))

    async def run_workflow(self, params: p.RunWorkflowParams) -> WorkflowResult:
        """Run a workflow or, with the id of an earlier run, carry that on."""
        with self._events.driving(quiet=params.quiet, one_run=False):
            outcome: Any = await self._sdk.run_workflow(
                params.session,
                params.workflow,
                params.input,
                run_id=params.run_id,
                budget=params.budget,
                **self._run_options(params),
            )
        return WorkflowResult.of(outcome)

    async def watch(self, params: p.WatchParams) -> Done:
        """Send a `snapshot` and then each `event`, whichever process drives, until cancelled."""
        request = current_request.get()
        async with aclosing(self._sdk.watch(params.conversation, after=params.after)) as items:
            while True:
                if isinstance(item := await anext(items), Snapshot):
                    self._client.notify(SNAPSHOT, SnapshotParams(request, item))
                else:
                    self._client.notify(EVENT, EventParams(request, item))
                await self._client.outbox.drain_to(_MAX_WATCH_BACKLOG)

    # The queue

    async def steer(self, params: p.EnqueueParams) -> Enqueued:
        """Store a message that the agent gets before its next turn."""
        return Enqueued(await self._sdk.steer(params.conversation, _prompt(params)))

    async def follow_up(self, params: p.EnqueueParams) -> Enqueued:
        """Store a message that the agent gets when it would otherwise finish."""
        return Enqueued(await self._sdk.follow_up(params.conversation, _prompt(params)))

    async def queued(self, params: p.ConversationParams) -> QueuedList:
        """The messages that await delivery."""
        return QueuedList([*await self._sdk.queued(params.conversation)])

    async def withdraw(self, params: p.WithdrawParams) -> Applied:
        """Take a queued message back, unless it has been delivered."""
        return Applied(await self._sdk.withdraw(params.conversation, params.message))

    # Stopping

    async def interrupt(self, params: p.ConversationParams) -> Applied:
        """End a run with the exit "interrupted". It responds without waiting for that."""
        return Applied(await self._sdk.interrupt(params.conversation))

    async def cancel_turn(self, params: p.ConversationParams) -> Applied:
        """Stop the reply in progress and its calls. The run goes on with the next turn."""
        return Applied(await self._sdk.cancel_turn(params.conversation))

    async def cancel_call(self, params: p.CancelCallParams) -> Applied:
        """Stop one tool call, which the model is told. The turn goes on."""
        return Applied(await self._sdk.cancel_call(params.conversation, params.part))

    def _run_options(self, params: p.RunParams) -> JsonObject:
        config = params.config and LoopConfig(**given_fields(params.config))
        return {"model": _model(params), "config": config}

    def _turn_options(self, params: p.TurnParams) -> JsonObject:
        own = [client_tool(each, self._client, self._reporters) for each in params.tools]
        return self._run_options(params) | {
            "mode": params.mode,
            "tools": own,
            "output": str if params.output_schema is None else schema_type(params.output_schema),
        }


def _prompt(params: p.SendParams | p.EnqueueParams) -> Prompt:
    return [params.prompt, *params.attachments] if params.prompt else params.attachments


def _model(params: p.ModelParams) -> ModelRef | None:
    if params.model is not None:
        return ModelRef.parse(params.model, params.base_url)
    if params.base_url is not None:
        raise InvalidInputError("`base_url` is given without `model`. Name the model served there.")
    return None


def _described(cls: type) -> Iterable[Method[Any, Any]]:
    for name, function in vars(cls).items():
        if not name.startswith("_"):
            hints = get_type_hints(function)
            yield Method(name, hints["params"], hints["return"], function.__doc__)


METHODS = {each.name: each for cls in (Methods, RecordMethods) for each in _described(cls)}
OPEN_ENDED = {"send", "resume", "resume_due", "compact", "run_workflow", "watch"}
"""The methods that may take any time."""
