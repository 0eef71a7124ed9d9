"""A new conversation that begins as a copy of another."""

from collections.abc import Sequence

from msgspec.structs import replace

from runably_loop import abandoned
from runably_models import (
    Conversation,
    ConversationId,
    ConversationStatus,
    Entry,
    ExitReason,
    FinishReason,
    Message,
    MessageAdded,
    MessageId,
    NotFoundError,
    Origin,
    Request,
    Role,
    RunClosed,
    RunId,
    RunOpened,
    ToolPart,
    Transcript,
    new_id,
)
from runably_plumbing import run_to_end
from runably_runner._services import Services
from runably_runner._sidebar import excerpt_of
from runably_storage import Write


async def fork(
    services: Services, source: ConversationId, at: MessageId | None, id: ConversationId
) -> Conversation:
    original = await services.store.get_conversation(source)
    transcript = Transcript(await services.engine.journals.read_entries(source))
    messages, now = transcript.messages, services.ports.clock.now()
    if at is not None:
        messages = messages[: position_of(at, messages) + 1]
    entries: list[Entry] = []
    if messages := [*map(_finished, messages)]:
        config = transcript.request.config if transcript.request else original.limits
        entries = as_one_run(Request(RunId(new_id("run")), now, config=config), messages)
    copy = replace(
        original,
        id=id,
        created_at=now,
        parent=None,
        workflow=None,
        origin=Origin("fork", source),
        excerpt=excerpt_of(messages),
    )
    await run_to_end(_store_whole(services, copy, entries))
    return copy


def as_one_run(request: Request, messages: Sequence[Message]) -> list[Entry]:
    """Whole messages as a run that is over. Its id is near the end too, for a page to find."""
    exit_reason = ExitReason.COMPLETED if messages[-1].is_answer else ExitReason.INTERRUPTED
    return [request, *map(MessageAdded, messages), RunOpened(request.run), RunClosed(exit_reason)]


def position_of(message: MessageId, messages: Sequence[Message]) -> int:
    for position, candidate in enumerate(messages):
        if candidate.id == message:
            return position
    raise NotFoundError("message", message)


def _finished(message: Message) -> Message:
    """What is still under way stays with the original, so no effect can happen in both."""
    if message.role is Role.USER:
        return replace(message, key=None)
    parts = tuple(_settled(p) if isinstance(p, ToolPart) else p for p in message.parts)
    return replace(message, parts=parts, finish=message.finish or FinishReason.BROKEN_OFF)


def _settled(call: ToolPart) -> ToolPart:
    inner = tuple(map(_settled, call.inner))
    return replace(call, result=call.result or abandoned(call), wait=None, child=None, inner=inner)


async def _store_whole(services: Services, copy: Conversation, entries: list[Entry]) -> None:
    """It is idle whatever its last message, since nothing of its own was cut short."""
    store = services.store
    await store.create_conversation(copy)
    lease = await store.acquire_lease(copy.id, services.engine.timing.lease_ttl)
    try:
        await services.engine.journals.write(Write(lease, entries, ConversationStatus.IDLE))
    finally:
        await store.release_lease(lease)
