"""Sessions, and where their conversations stand. None of this needs a model."""

from contextlib import suppress
from typing import Any, Protocol, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from runably_models import (
    AlreadyExistsError,
    Clock,
    Conversation,
    ConversationId,
    ConversationStatus,
    InvalidInputError,
    Message,
    NotFoundError,
    PermissionMode,
    Session,
    SessionId,
    Transcript,
    Wait,
    WorkspaceId,
    derived_id,
    new_id,
    storable,
)
from runably_session._lineage import Lineage
from runably_storage import ConversationStore, MessageReader, SessionStore

S = TypeVar("S", bound=Struct)


class SessionsStore(SessionStore, ConversationStore, MessageReader, Protocol):
    pass


class ConversationState(Struct, frozen=True):
    status: ConversationStatus = ConversationStatus.IDLE
    messages: tuple[Message, ...] = ()
    waits: tuple[Wait, ...] = ()


class Sessions:
    def __init__(self, store: SessionsStore, lineage: Lineage, clock: Clock) -> None:
        self._lineage = lineage
        self._store = store
        self._clock = clock

    async def create(self, **fields: Any) -> Session:
        session = validated(
            Session(SessionId(new_id("ses")), created_at=self._clock.now(), **fields)
        )
        await self._store.create_session(session)
        return session

    async def update(self, session: SessionId, **changes: object) -> Session:
        """Fields that are None stay as they are."""
        given = {field: value for field, value in changes.items() if value is not None}
        current = await self._store.get_session(session)
        updated = validated(replace(current, **given))
        if updated != current:
            await self._store.update_session(updated)
        return updated

    async def of_conversation(
        self,
        conversation: ConversationId,
        workspace: WorkspaceId | None,
        mode: PermissionMode | None,
    ) -> Session:
        """The session that a conversation is in, or a new one for it alone."""
        try:
            session_id = (await self._store.get_conversation(conversation)).session
        except NotFoundError:
            # Derived, so that two first requests for one conversation agree on it.
            session_id = SessionId(derived_id("ses", conversation))
            new = Session(session_id, workspace, created_at=self._clock.now())
            with suppress(AlreadyExistsError):
                await self._store.create_session(validated(replace(new, mode=mode or new.mode)))
        if workspace and workspace != (await self._store.get_session(session_id)).workspace:
            raise InvalidInputError(
                f"Conversation {conversation!r} was not started in that workspace. "
                "Leave the workspace out, or start a new conversation."
            )
        return await self.update(session_id, mode=mode)

    async def rename(self, conversation: ConversationId, name: str) -> Conversation:
        renamed = validated(replace(await self._store.get_conversation(conversation), name=name))
        await self._store.update_conversation(renamed)
        return renamed

    async def state(self, conversation: ConversationId) -> ConversationState:
        status = await self._lineage.status(conversation)
        transcript = Transcript(await self._store.read_entries(conversation))
        waits = await self._lineage.waits(conversation)
        return ConversationState(status, tuple(transcript.messages), tuple(waits))


def validated(value: S) -> S:
    """The host's value with its types checked, since a wrong one could never be read back."""
    try:
        return storable(value)
    except (TypeError, ValueError) as error:
        raise InvalidInputError(f"That is not a valid {type(value).__name__}: {error}") from error
