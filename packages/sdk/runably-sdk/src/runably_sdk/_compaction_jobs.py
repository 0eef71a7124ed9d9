"""A compaction on demand as a record that a worker takes up, since its caller may have no key.

To a scheduler it is one more id to advance. The record lasts for as long as its caller waits.
"""

import asyncio
from collections.abc import Callable
from contextlib import suppress

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from runably_models import (
    BusyError,
    ConfigurationError,
    ConversationId,
    ErrorInfo,
    ErrorKind,
    ExitReason,
    InvalidInputError,
    ModelRef,
    NotFoundError,
    RunResult,
    new_id,
)
from runably_plumbing import run_to_end
from runably_runner import MAX_STARTS, Model, Progress, RunOptions, Wake, check_storable
from runably_sdk._runtime import Runtime
from runably_storage import Storage, forget_record, key_prefix, update_record

_PREFIX = "compaction:"
_JOBS = "compaction-jobs"
_LOOK_AGAIN = 1.0
_REFUSALS = (BusyError, ConfigurationError, InvalidInputError, NotFoundError)
_GIVEN_UP = ErrorInfo(ErrorKind.CRASH_LOOP, f"It was started {MAX_STARTS} times, and never ended.")


class _Job(Struct, frozen=True):
    """This is a storage format. A field that is added needs a default."""

    conversation: ConversationId
    model: ModelRef | None
    starts: int = 0
    result: RunResult[str] | None = None
    refusal: tuple[str, tuple[str, ...]] | None = None
    """The class and the arguments of what the worker raised."""


async def compact_elsewhere(
    runtime: Runtime, wake: Wake, conversation: ConversationId, model: Model | None
) -> RunResult[str]:
    check_storable(RunOptions(model=model), runtime.config)
    named = ModelRef.parse(model) if isinstance(model, str) else model
    assert isinstance(named, ModelRef | None)
    store, key = runtime.storage, key_prefix(conversation) + new_id("job")
    session = await store.get_session((await store.get_conversation(conversation)).session)
    try:
        job = _Job(conversation, named)
        version = await store.put_record(_JOBS, key, msgspec.json.encode(job), expected=0)
        await wake(_PREFIX + key, session)
        while not job.result:
            with suppress(TimeoutError):  # A record that is deleted wakes nobody.
                async with asyncio.timeout(_LOOK_AGAIN):
                    await store.wait_for_record(_JOBS, key, version)
            if not (record := await store.get_record(_JOBS, key)):
                raise NotFoundError("conversation", conversation)
            version, job = record.version, msgspec.json.decode(record.value, type=_Job)
            if job.refusal:
                name, arguments = job.refusal
                raise next(kind for kind in _REFUSALS if kind.__name__ == name)(*arguments)
        return job.result
    finally:
        await run_to_end(forget_record(store, _JOBS, key))


async def advance_compaction(runtime: Runtime, job_id: str) -> Progress | None:
    """None if there is no such job. The id may then be that of a conversation."""
    store, key = runtime.storage, job_id.removeprefix(_PREFIX)
    job = key != job_id and await _change(store, key, lambda it: replace(it, starts=it.starts + 1))
    if not job:
        return None
    if job.result or job.refusal:
        return Progress()
    if job.starts > MAX_STARTS:
        ended = replace(job, result=RunResult(job.conversation, ExitReason.ERROR, error=_GIVEN_UP))
    else:
        try:
            ended = replace(job, result=await runtime.compact(job.conversation, job.model))
        except _REFUSALS as error:
            kind = next(kind for kind in type(error).__mro__ if kind in _REFUSALS)
            ended = replace(job, refusal=(kind.__name__, (*map(str, error.args),)))
    await _change(store, key, lambda _: ended)
    return Progress()


async def forget_compactions(store: Storage, conversation: ConversationId) -> None:
    for record in await store.list_records(_JOBS, key_prefix(conversation)):
        await forget_record(store, _JOBS, record.key)


async def _change(store: Storage, key: str, change: Callable[[_Job], _Job]) -> _Job | None:
    def as_bytes(value: bytes | None) -> bytes | None:
        return value and msgspec.json.encode(change(msgspec.json.decode(value, type=_Job)))

    value = await update_record(store, _JOBS, key, as_bytes)
    return msgspec.json.decode(value, type=_Job) if value else None
