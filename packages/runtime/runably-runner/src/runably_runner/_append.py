"""Adds messages that were written elsewhere to a conversation. Nothing runs."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress

from msgspec.structs import replace

from runably_models import (
    AbortReason,
    AlreadyExistsError,
    BusyError,
    Conversation,
    ConversationId,
    ConversationStatus,
    FinishReason,
    InvalidInputError,
    Message,
    MessageId,
    NotFoundError,
    Origin,
    Part,
    Request,
    Role,
    RunId,
    Segment,
    SessionId,
    ToolAborted,
    ToolCallId,
    ToolPart,
    Transcript,
    WaitingError,
    derived_id,
    new_conversation_id,
    new_id,
    new_message_id,
    new_part_id,
)
from runably_plumbing import Backoff, run_to_end
from runably_runner._fork import as_one_run
from runably_runner._services import Services
from runably_runner._sessions import validated
from runably_runner._sidebar import excerpt_of
from runably_storage import Lease, Write

NO_RESULT = ToolAborted(
    "The imported history has no result for this call, so it may or may not have run.",
    reason=AbortReason.OUTCOME_UNKNOWN,
)
_ANOTHER_APPEND = 2.0
"""Seconds for which it waits for a lease that no run holds."""


async def append(
    services: Services,
    session: SessionId,
    messages: Iterable[Message],
    conversation: str | None,
    key: str | None,
) -> Conversation:
    given, now = [*map(_checked, messages)], services.ports.clock.now()
    if conversation is None:
        conversation = new_conversation_id() if key is None else derived_id("conv", session, key)
    _, stored = await services.sessions.locate(ConversationId(conversation), session)
    if not stored:
        new = Conversation(
            ConversationId(conversation),
            session,
            created_at=(given[0].created_at if given else 0) or now,
            origin=Origin("import", key),
            excerpt=excerpt_of(given),
        )
        with suppress(AlreadyExistsError):
            await services.store.create_conversation(validated(new))
        await services.sessions.locate(new.id, session)  # Another session may have come first.
    if given:
        await run_to_end(_add(services, ConversationId(conversation), given, key))
    return await services.store.get_conversation(ConversationId(conversation))


def _checked(message: object) -> Message:
    if not isinstance(message, Message):
        raise InvalidInputError(
            f"`append` takes `Message`s, and was given a {type(message).__name__}. "
            "For rows in OpenAI's format, pass `from_openai(rows)`."
        )
    message = validated(message)
    if message.role is Role.USER and not all(isinstance(p, Segment) for p in message.parts):
        raise InvalidInputError("A user's message holds only text, images and files.")
    return message


async def _add(
    services: Services, conversation: ConversationId, given: Sequence[Message], key: str | None
) -> None:
    # The first one's id says what was said, so a repeat can be told from another use of the key.
    said = (repr((m.role, m.text, [c.fingerprint() for c in m.calls])) for m in given)
    first = new_message_id() if key is None else MessageId(derived_id("msg", key, *said))
    replica, backoff = services.engine.replica(conversation), Backoff()
    while not await _has(services, conversation, first):
        try:
            lease = await services.store.acquire_lease(
                conversation, services.engine.timing.lease_ttl
            )
        except BusyError:
            if backoff.waited > _ANOTHER_APPEND or (await replica.catch_up()).run_is_open:
                raise
            await backoff.pause()
            continue
        try:
            transcript = await replica.catch_up()
            if key not in transcript.keys:
                head, *rest = _as_history(given, transcript, services.ports.clock.now())
                await _write(services, lease, transcript, [replace(head, id=first, key=key), *rest])
            elif not await _has(services, conversation, first):
                raise InvalidInputError(
                    f"The key {key!r} was used for other messages. Give each its own key."
                )
            return
        finally:
            await services.store.release_lease(lease)


async def _has(services: Services, conversation: ConversationId, message: MessageId) -> bool:
    try:
        await services.store.find_message(conversation, message)
    except NotFoundError:
        return False
    return True


async def _write(
    services: Services, lease: Lease, transcript: Transcript, messages: Sequence[Message]
) -> None:
    if transcript.run_is_open:
        raise BusyError(lease.conversation)
    if transcript.unsettled:
        raise WaitingError(lease.conversation)
    config = transcript.request.config if transcript.request else {}
    now = services.ports.clock.now()
    entries = as_one_run(
        Request(RunId(new_id("run")), now, transcript.agent, config=config), messages
    )
    await services.engine.journals.write(Write(lease, entries, ConversationStatus.IDLE))


def _as_history(given: Iterable[Message], transcript: Transcript, now: float) -> Iterator[Message]:
    """Each is over, has ids of its own, and leaves no call for a run to take up."""
    taken = set(transcript.call_ids)

    def settled(part: Part) -> Part:
        if not isinstance(part, ToolPart):
            return part
        is_free = part.call_id and part.call_id not in taken
        taken.add(call_id := part.call_id if is_free else ToolCallId(new_id("call")))
        return ToolPart(new_part_id(), call_id, part.name, part.arguments, part.result or NO_RESULT)

    for message in given:
        usual = FinishReason.TOOL_CALLS if message.calls else FinishReason.STOP
        yield replace(
            message,
            id=new_message_id(),
            key=None,
            parts=tuple(map(settled, message.parts)),
            created_at=message.created_at or now,
            finish=None if message.role is Role.USER else message.finish or usual,
        )
