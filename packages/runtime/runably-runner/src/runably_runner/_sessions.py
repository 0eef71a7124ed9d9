"""Sessions, and where their conversations stand. None of this needs a model."""

from collections.abc import Awaitable, Callable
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
    Session,
    SessionId,
    Transcript,
    Wait,
    WorkspaceId,
    new_id,
    storable,
)
from runably_runner._lineage import Lineage
from runably_storage import ConversationStore, MessageReader, SessionStore

S = TypeVar("S", bound=Struct)


class SessionsStore(SessionStore, ConversationStore, MessageReader, Protocol):
    pass


class ConversationState(Struct, frozen=True):
    status: ConversationStatus = ConversationStatus.IDLE
    messages: tuple[Message, ...] = ()
    waits: tuple[Wait, ...] = ()


class OwnSession(Struct, frozen=True):
    """Wherever a conversation is already or, for a new one, a session for it alone."""

    find_workspace: Callable[[], Awaitable[WorkspaceId]] | None = None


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

    async def locate(
        self, conversation: ConversationId, place: SessionId | OwnSession
    ) -> tuple[Session, Conversation | None]:
        """A conversation, if it exists, and its session. A session of its own is not stored yet."""
        try:
            stored = await self._store.get_conversation(conversation)
        except NotFoundError:
            stored = None
        if not isinstance(place, OwnSession):
            if stored and stored.session != place:
                raise InvalidInputError(f"Conversation {conversation!r} is in another session.")
            return await self._store.get_session(place), stored
        workspace = await place.find_workspace() if place.find_workspace else None
        if not stored:
            return Session(SessionId(new_id("ses")), workspace, created_at=self._clock.now()), None
        session = await self._store.get_session(stored.session)
        if workspace and workspace != session.workspace:
            raise InvalidInputError(
                f"Conversation {conversation!r} was not started in that workspace. "
                "Leave the workspace out, or start a new conversation."
            )
        return session, stored

    async def begin(self, conversation: Conversation, new_session: Session | None) -> bool:
        """Store a conversation, and the session of its own. False if another came first."""
        if new_session:
            await self._store.create_session(new_session)
        try:
            await self._store.create_conversation(conversation)
        except AlreadyExistsError:
            if new_session:
                await self._store.delete_session(new_session.id)
            return False
        return True

    async def change(self, conversation: ConversationId, **changes: object) -> Conversation:
        changed = validated(replace(await self._store.get_conversation(conversation), **changes))
        await self._store.update_conversation(changed)
        return changed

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
