"""A registered workflow's run as a record that any worker can take up, so it outlives its caller.

To a scheduler it is one more id to advance. Its steps run on the worker that has its code running.
"""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from runably_functions import to_json_value
from runably_models import (
    BusyError,
    ConfigurationError,
    ConversationId,
    ErrorKind,
    ExitReason,
    InvalidInputError,
    JsonObject,
    ModelRef,
    NotFoundError,
    RunId,
    Session,
    SessionId,
    StorageError,
    Tally,
    Usage,
    Wait,
    clean_text,
    new_id,
)
from runably_plumbing import run_to_end
from runably_runner import (
    MAX_STARTS,
    STOPS,
    LiveRun,
    Owner,
    Progress,
    RunOptions,
    Stop,
    check_storable,
    config_from_store,
    config_to_store,
    interrupt,
)
from runably_sdk._runtime import Runtime
from runably_sdk._workflows import ConversationInvoker, registry_of, run_workflow
from runably_storage import forget_record, key_prefix, update_record
from runably_tool import CancelReason
from runably_workflow import (
    StepFailed,
    Workflow,
    WorkflowBudget,
    WorkflowCompleted,
    WorkflowFailed,
    WorkflowInterrupted,
    WorkflowOutcome,
    WorkflowSuspended,
    typed_input,
    typed_output,
)

_JOBS = "workflow-jobs"
_SESSIONS = "workflow-job-sessions"
"""The session that last used each run id, since the id is all that `interrupt` is given."""
_LOOK_AGAIN = 1.0
_PREFIX = "workflow:"
_GIVEN_UP = f"Its worker died {MAX_STARTS} times. Run the same id to carry on."


class _Ending(Struct, frozen=True):
    exit: ExitReason
    usage: Usage = Usage()
    cost: float | None = None
    output: Any = None
    waits: tuple[Wait, ...] = ()
    message: str = ""
    cause: StepFailed | None = None


class _Job(Struct, frozen=True):
    """This is a storage format. A field that is added needs a default."""

    attempt: RunId
    workflow: str
    input: Any
    model: ModelRef | None
    config: JsonObject
    budget: WorkflowBudget | None
    starts: int = 0
    ending: _Ending | None = None


class WorkflowJob:
    def __init__(self, runtime: Runtime, session: SessionId, run_id: str) -> None:
        self._runtime = runtime
        self._store = runtime.storage
        self._session = session
        self._run_id = run_id
        self._key = f"{key_prefix(session)}{run_id}"

    @property
    def id(self) -> str:
        return _PREFIX + msgspec.json.encode([self._session, self._run_id]).decode()

    async def submit(
        self, name: str, input: object, options: RunOptions, budget: WorkflowBudget | None
    ) -> None:
        """A run of this id that is under way is joined."""
        default, model = self._runtime.config, options.get("model")
        check_storable(options, default)
        workflow = registry_of(self._runtime).get(name)
        data = _as_data(input, partial(typed_input, workflow), "input")
        named = ModelRef.parse(model) if isinstance(model, str) else model
        assert isinstance(named, ModelRef | None)
        config = config_to_store(options.get("config") or default, default)
        new = _Job(RunId(new_id("run")), name, data, named, config, budget)

        def begin(job: _Job | None) -> _Job:
            if not job or job.ending:
                return new
            if replace(new, attempt=job.attempt, starts=job.starts) != job:
                raise BusyError(self._run_id)
            return job

        await update_record(self._store, _SESSIONS, self._run_id, lambda _: self._session.encode())
        await self._change(begin)

    async def outcome(self) -> WorkflowOutcome[Any]:
        """Wait until a worker has stored it."""
        version, job = await self._read()
        while not job.ending:
            with suppress(TimeoutError):  # A record that is deleted wakes nobody.
                async with asyncio.timeout(_LOOK_AGAIN):
                    await self._store.wait_for_record(_JOBS, self._key, version)
            version, job = await self._read()
        ending = job.ending
        facts: dict[str, Any] = {"run_id": self._run_id, "usage": ending.usage, "cost": ending.cost}
        match ending.exit:
            case ExitReason.COMPLETED:
                workflow = registry_of(self._runtime).get(job.workflow)
                return WorkflowCompleted(typed_output(workflow, ending.output), **facts)
            case ExitReason.WAITING_FOR_INPUT:
                return WorkflowSuspended(ending.waits, **facts)
            case ExitReason.INTERRUPTED:
                return WorkflowInterrupted(**facts)
            case _:
                return WorkflowFailed(ending.message, ending.cause, **facts)

    async def advance(
        self,
        hand_over: Callable[[], bool],
        make_context: Callable[[Session], Awaitable[object]] | None,
    ) -> Progress:
        """Run the workflow's code from the top. A cancel drops its steps as a crash would."""
        run = self._runtime.services.live.new(owner := Owner(hand_over))

        async def work() -> Progress:
            _, job = await self._read()
            if job.ending:
                return Progress()
            job = await self._change(lambda now: now and replace(now, starts=now.starts + 1))
            stops = self._runtime.services.stop_requests
            async with stops.listen(ConversationId(self._run_id), job.attempt, run.control):
                ending = await self._run(job, run, make_context)
            left = run.control.dropped or run.control.hand_over()
            if ending.exit is ExitReason.INTERRUPTED and left and not run.control.exit:
                await self._change(lambda now: now and replace(now, starts=0))
                return Progress(handed_over=True)
            if ending.cause and ending.cause.kind is ErrorKind.STORAGE and job.starts < MAX_STARTS:
                raise StorageError(ending.message)  # So that it is advanced again.
            await self._end(job.attempt, ending)
            return Progress()

        try:
            return await run_to_end(work(), partial(owner.cancel, CancelReason.SHUTDOWN))
        except NotFoundError:  # Its session was deleted.
            return Progress()

    async def _run(
        self, job: _Job, run: LiveRun, make_context: Callable[[Session], Awaitable[object]] | None
    ) -> _Ending:
        runtime = self._runtime
        if job.starts > MAX_STARTS:
            return _Ending(ExitReason.ERROR, message=_GIVEN_UP)
        session = await self._store.get_session(self._session)
        try:
            context = await make_context(session) if make_context else None
        except Exception as error:
            if job.starts < MAX_STARTS:
                raise
            return _Ending(ExitReason.ERROR, message=clean_text(f"The run failed with {error!r}."))
        config = config_from_store(job.config, runtime.config)
        options = RunOptions(model=job.model, config=config, context=context)
        invoker = ConversationInvoker(runtime, runtime.scheduler, options, owner=run.owner)
        try:
            workflow = registry_of(runtime).get(job.workflow)
            outcome = await run_workflow(
                invoker, session.id, workflow, job.input, self._run_id, job.budget, run
            )
            return _ending_of(workflow, outcome)
        except (ConfigurationError, InvalidInputError) as error:
            return _Ending(ExitReason.ERROR, message=str(error))

    async def _end(self, attempt: RunId, ending: _Ending) -> None:
        def end(job: _Job | None) -> _Job | None:
            return (
                replace(job, ending=ending)
                if job and (job.attempt, job.ending) == (attempt, None)
                else job
            )

        await self._change(end)

    async def _read(self) -> tuple[int, _Job]:
        if not (record := await self._store.get_record(_JOBS, self._key)):
            raise NotFoundError("workflow run", self._run_id)
        return record.version, msgspec.json.decode(record.value, type=_Job)

    async def _change(self, change: Callable[[_Job | None], _Job | None]) -> _Job:
        def as_bytes(value: bytes | None) -> bytes | None:
            job = change(msgspec.json.decode(value, type=_Job) if value else None)
            return job and msgspec.json.encode(job)

        await update_record(self._store, _JOBS, self._key, as_bytes)
        return (await self._read())[1]

    async def interrupt(self) -> bool:
        """Its steps are ended from here, since it may have no worker to do that."""
        _, job = await self._read()
        if job.ending:
            return False
        stop = Stop("run", run=job.attempt)
        await self._runtime.services.stop_requests.post(ConversationId(self._run_id), stop)
        in_session = await self._store.list_conversations(session=self._session)
        steps = (each.id for each in in_session if each.workflow == self._run_id)
        used = sum(await asyncio.gather(*map(self._end_step, steps)), Tally())
        await self._end(job.attempt, _Ending(ExitReason.INTERRUPTED, used.usage, used.cost))
        return True

    async def _end_step(self, step: ConversationId) -> Tally:
        await interrupt(self._runtime.services, step, wait=True)
        return (await self._runtime.services.engine.replica(step).catch_up()).total


def job_with_id(runtime: Runtime, job_id: str) -> WorkflowJob | None:
    """None for the id of a conversation, which a host may begin with the same word."""
    if job_id.startswith(_PREFIX):
        with suppress(msgspec.DecodeError):
            names = msgspec.json.decode(job_id.removeprefix(_PREFIX), type=tuple[SessionId, str])
            return WorkflowJob(runtime, *names)
    return None


async def interrupt_job(runtime: Runtime, run_id: str) -> bool:
    record = await runtime.storage.get_record(_SESSIONS, run_id)
    with suppress(NotFoundError):
        if record:
            return await WorkflowJob(runtime, SessionId(record.value.decode()), run_id).interrupt()
    return False


async def forget_jobs(runtime: Runtime, session: SessionId) -> None:
    for record in await runtime.storage.list_records(_JOBS, key_prefix(session)):
        run_id = record.key.removeprefix(key_prefix(session))
        await WorkflowJob(runtime, session, run_id).interrupt()
        last_user = await runtime.storage.get_record(_SESSIONS, run_id)
        if not last_user or last_user.value.decode() == session:  # Another may have the same id.
            await forget_record(runtime.storage, STOPS, run_id)
            await forget_record(runtime.storage, _SESSIONS, run_id)
        await forget_record(runtime.storage, _JOBS, record.key)


def _ending_of(workflow: Workflow[Any, Any], outcome: WorkflowOutcome[Any]) -> _Ending:
    ending = _Ending(ExitReason.INTERRUPTED, outcome.usage, outcome.cost)
    match outcome:
        case WorkflowCompleted(output):
            data = _as_data(output, partial(typed_output, workflow), "output")
            return replace(ending, exit=ExitReason.COMPLETED, output=data)
        case WorkflowSuspended(waits):
            return replace(ending, exit=ExitReason.WAITING_FOR_INPUT, waits=waits)
        case WorkflowFailed(message, cause):
            step = cause if isinstance(cause, StepFailed) else None
            return replace(ending, exit=ExitReason.ERROR, message=message, cause=step)
        case _:
            return ending


def _as_data(value: object, read_back: Callable[[Any], object], what: str) -> Any:
    """As JSON, if another process can make the same value of that."""
    with suppress(NameError, TypeError):
        data = msgspec.json.decode(msgspec.json.encode(to_json_value(value)))
        if value in (data, read_back(data)):
            return data
    raise InvalidInputError(
        f"The workflow's {what}, a {type(value).__name__}, cannot reach another process. Annotate "
        "`execute` with a type that JSON can hold, or pass the workflow itself, to run it here."
    )
