"""Sends and resumes: finds the conversation, plans the run and hands it to the engine."""

from collections.abc import Awaitable, Callable, Iterable, Sequence
from contextlib import suppress
from typing import Any, TypeAlias

from msgspec import Struct, field
from msgspec.structs import replace

from runably_engine import Engine, Hold
from runably_loop import RunSpec
from runably_models import (
    AlreadyExistsError,
    Answer,
    AnsweredWait,
    Clock,
    Conversation,
    ConversationId,
    ErrorInfo,
    ErrorKind,
    ExitReason,
    InvalidInputError,
    Message,
    NotFoundError,
    Role,
    RunResult,
    Segment,
    Session,
    TextPart,
    new_message_id,
)
from runably_session._live import LiveRuns
from runably_session._planner import Planner, RunOptions
from runably_session._sessions import validated
from runably_storage import ConversationStore

Prompt: TypeAlias = str | Sequence[str | Segment]


class Runner(Struct, frozen=True, kw_only=True):
    engine: Engine
    planner: Planner
    store: ConversationStore
    remember: Callable[[Session, AnsweredWait], Awaitable[None]]
    clock: Clock
    live: LiveRuns = field(default_factory=LiveRuns)

    async def send(
        self,
        find_session: Callable[[], Awaitable[Session]],
        conversation_id: ConversationId,
        prompt: Prompt,
        key: str | None,
        options: RunOptions,
    ) -> RunResult[Any]:
        message = self._message(prompt, key)
        with self.live.track(conversation_id, options.control):
            session = await find_session()
            stored = await self._find_conversation(conversation_id, session)
            new = Conversation(conversation_id, session.id, created_at=self.clock.now())
            spec, conversation = await self.planner.plan(session, stored or new, options)
            if not stored:
                with suppress(AlreadyExistsError):
                    await self.store.create_conversation(conversation)
                stored = await self._find_conversation(conversation_id, session)
            async with self.engine.hold(conversation_id) as hold:
                await self._save_rules(session, hold)
                if conversation != stored:
                    await self.store.update_conversation(conversation)
                return _with_output(await hold.run(spec, message), spec)

    async def resume(
        self,
        find_session: Callable[[], Awaitable[Session]],
        conversation_id: ConversationId,
        answers: Iterable[Answer],
        options: RunOptions,
    ) -> RunResult[Any]:
        with self.live.track(conversation_id, options.control):
            stored = await self.store.get_conversation(conversation_id)
            session = await find_session()
            spec, conversation = await self.planner.plan(session, stored, options)
            async with self.engine.hold(conversation_id) as hold:
                await hold.claim_resume(spec, list(answers))
                await self._save_rules(session, hold)
                if conversation != stored:
                    await self.store.update_conversation(conversation)
                return _with_output(await hold.drive_resume(spec), spec)

    async def _save_rules(self, session: Session, hold: Hold) -> None:
        """From the record, not from the caller's answers: a crash may have followed a claim."""
        for call in hold.transcript.unsettled:
            for given in call.answered:
                await self.remember(session, given)

    def _message(self, prompt: Prompt, key: str | None) -> Message:
        segments = [prompt] if isinstance(prompt, str) else prompt
        parts = tuple(TextPart(part) if isinstance(part, str) else part for part in segments)
        if not all(isinstance(part, Segment) for part in parts):  # pyright: ignore[reportUnnecessaryIsInstance]
            raise InvalidInputError("A prompt is a string, or a list of strings, images and files.")
        if all(isinstance(part, TextPart) and not part.text.strip() for part in parts):
            raise InvalidInputError("The prompt is empty. To carry on without one, use `resume`.")
        return validated(Message(new_message_id(), Role.USER, parts, self.clock.now(), key=key))

    async def _find_conversation(
        self, conversation: ConversationId, session: Session
    ) -> Conversation | None:
        try:
            stored = await self.store.get_conversation(conversation)
        except NotFoundError:
            return None
        if stored.session != session.id:
            raise InvalidInputError(f"Conversation {conversation!r} belongs to another session.")
        return stored


def _with_output(result: RunResult[Any], spec: RunSpec) -> RunResult[Any]:
    if not spec.output or result.exit is not ExitReason.COMPLETED:
        return result
    try:
        return replace(result, parsed=spec.output.parse(result.text))
    except InvalidInputError as problem:  # An earlier run gave it, with no such type in mind.
        error = ErrorInfo(ErrorKind.INVALID_OUTPUT, f"The answer has the wrong shape. {problem}.")
        return replace(result, exit=ExitReason.ERROR, error=error)
