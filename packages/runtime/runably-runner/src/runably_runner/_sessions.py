"""Sessions, and where their conversations stand. None of this needs a model."""

from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from runably_engine import Engine
from runably_models import (
    AlreadyExistsError,
    Clock,
    Conversation,
    ConversationId,
    ConversationStatus,
    Delegation,
    ExitReason,
    InvalidInputError,
    Message,
    MessageId,
    NotFoundError,
    Paused,
    RunId,
    Running,
    Session,
    SessionId,
    Wait,
    WorkspaceId,
    new_id,
    storable,
)
from runably_runner._lineage import open_waits
from runably_runner._pages import read_page
from runably_runner._tree_state import TreeState
from runably_storage import Storage, check_count

S = TypeVar("S", bound=Struct)

_MAY_DEPEND = (ConversationStatus.UNFINISHED, ConversationStatus.WAITING)
_STATUS: dict[type, ConversationStatus] = {
    Running: ConversationStatus.RUNNING,
    Paused: ConversationStatus.WAITING,
}


class ConversationState(Struct, frozen=True):
    """A conversation as it is stored."""

    status: ConversationStatus = ConversationStatus.IDLE
    messages: tuple[Message, ...] = ()
    waits: tuple[Wait, ...] = ()
    run: RunId | None = None
    """The id of its last run."""
    exit: ExitReason | None = None
    """How that run ended. None while it goes on, and if a crash or a shutdown cut it short."""


class OwnSession(Struct, frozen=True):
    """Wherever a conversation is already or, for a new one, a session for it alone."""

    find_workspace: Callable[[], Awaitable[WorkspaceId]] | None = None


class Sessions:
    def __init__(self, store: Storage, engine: Engine, clock: Clock) -> None:
        self._engine = engine
        self._store = store
        self._clock = clock

    async def create(self, id: str | None, *, exist_ok: bool, **fields: Any) -> Session:
        if id == "" or (exist_ok and id is None):
            raise InvalidInputError('Give the session an `id` of your own, such as "acme/kim".')
        session = validated(
            Session(SessionId(id or new_id("ses")), created_at=self._clock.now(), **fields)
        )
        try:
            await self._store.create_session(session)
        except AlreadyExistsError:
            if not exist_ok:
                raise
            return await self._store.get_session(session.id)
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

    async def begin(
        self, conversation: Conversation, session: Session, place: SessionId | OwnSession
    ) -> bool:
        """Store a conversation, and any session of its own. False if another came first."""
        new_session = session if isinstance(place, OwnSession) else None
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

    async def state(
        self, conversation: ConversationId, last: int | None = None, before: str | None = None
    ) -> ConversationState:
        check_count("last", last)
        status, end = await self.status(conversation), MessageId(before) if before else None
        journals = self._engine.journals
        transcript, messages = await read_page(self._store, journals, conversation, last, end)
        waits = tuple(await open_waits(self._store, conversation))
        exit_reason = transcript.closed and transcript.closed.exit
        return ConversationState(status, messages, waits, transcript.run or None, exit_reason)

    async def status(self, conversation: ConversationId) -> ConversationStatus:
        """The store's own word, unless the conversation waits for subagents."""
        own = await self._store.get_status(conversation)
        waits = await self._store.list_waits(conversation) if own in _MAY_DEPEND else ()
        if not any(isinstance(wait.request, Delegation) for wait in waits):
            return own
        now = await TreeState(self._engine, self._store).standing(conversation)
        return _STATUS.get(type(now), ConversationStatus.UNFINISHED)

    async def unfinished(self) -> list[Conversation]:
        listed = await self._store.list_conversations(status=ConversationStatus.UNFINISHED)
        return [
            conversation
            for conversation in listed
            if not conversation.parent
            and await self.status(conversation.id) is ConversationStatus.UNFINISHED
        ]


def validated(value: S) -> S:
    """The host's value with its types checked, since a wrong one could never be read back."""
    try:
        return storable(value)
    except (TypeError, ValueError) as error:
        raise InvalidInputError(f"That is not a valid {type(value).__name__}: {error}") from error
