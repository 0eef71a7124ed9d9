"""The conversations of one tree as their journals have them. It takes no lease."""

from runably_engine import Engine, Replica
from runably_models import (
    ConversationId,
    ConversationStatus,
    Ended,
    ErrorInfo,
    ErrorKind,
    ExitReason,
    NotFoundError,
    RunClosed,
    Standing,
    Tally,
    Transcript,
    standing,
)
from runably_storage import ConversationStore

_DELETED = RunClosed(
    ExitReason.ERROR, ErrorInfo(ErrorKind.CANCELLED, "Its conversation was deleted.")
)


class TreeState:
    """Each look at a conversation reads only what was added since the last."""

    def __init__(self, engine: Engine, store: ConversationStore) -> None:
        self.replicas: dict[ConversationId, Replica] = {}
        self._engine = engine
        self._store = store

    def replica(self, conversation: ConversationId) -> Replica:
        if conversation not in self.replicas:
            self.replicas[conversation] = self._engine.replica(conversation)
        return self.replicas[conversation]

    async def is_driven(self, conversation: ConversationId) -> bool:
        return await self._store.get_status(conversation) is ConversationStatus.RUNNING

    async def read(self, conversation: ConversationId) -> Transcript | None:
        """None if it was deleted."""
        try:
            return await self.replica(conversation).catch_up()
        except NotFoundError:
            return None

    async def standing(self, conversation: ConversationId) -> Standing:
        if not (transcript := await self.read(conversation)):
            return Ended(_DELETED)
        below = await self.below(transcript)
        return standing(transcript, below, driven=await self.is_driven(conversation))

    async def below(self, transcript: Transcript) -> dict[ConversationId, Standing]:
        """Where the subagents that it waits for stand."""
        return {child: await self.standing(child) for child in transcript.delegations}

    async def uncounted(self, transcript: Transcript) -> Tally:
        """What those below a conversation have used that its own journal does not show yet."""
        used = Tally()
        for child, counted in [*transcript.children.items()]:
            known = self.replicas.get(child)
            if theirs := (
                known.transcript
                if known and await self.is_driven(child)
                else await self.read(child)
            ):
                used += theirs.total - counted + await self.uncounted(theirs)
        return used
