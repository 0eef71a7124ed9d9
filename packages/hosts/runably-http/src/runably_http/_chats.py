"""What a post does to a stored conversation, and the reply that a browser then follows."""

import asyncio
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterable, Sequence
from contextlib import ExitStack, aclosing, suppress
from hashlib import sha256
from typing import Any

from msgspec import Struct
from starlette.exceptions import HTTPException

from runably_http._feed import Ended, Feed, Update
from runably_http._limits import Slots
from runably_http._posts import AnswerError, Post, checked_id
from runably_http._sse import Reply
from runably_http._view import APPROVALS, Item, Prompt, Visible, failure_of, prompt_of
from runably_http._worker import Worker
from runably_sdk import (
    AgentDefinition,
    Answer,
    ConflictError,
    ConversationState,
    ExitReason,
    InvalidInputError,
    Message,
    NotFoundError,
    RemoteRuns,
    Role,
    Run,
    RunablyError,
    RunablySDK,
    RunEnded,
    RunOptions,
    RunResult,
    Session,
    Snapshot,
    TextPart,
    Verdict,
    Wait,
    WaitNotOpenError,
)

_PAUSES = (0.02, 0.05, 0.1, 0.3)
"""Seconds between looks at a conversation that another request is writing to."""
_NO_FAILURE = (ExitReason.COMPLETED, ExitReason.WAITING_FOR_INPUT, ExitReason.INTERRUPTED)
_FOR_THE_BROWSER = ("result", "question")


class Host(Struct, frozen=True, kw_only=True):
    sdk: RunablySDK
    runs: RunablySDK | RemoteRuns
    agent: str | AgentDefinition | None
    may_answer: Callable[[Session, Wait], Awaitable[bool]]
    visible: Visible
    run_slots: Slots
    worker: Worker


class Chat:
    """One session's conversation, for the length of a request."""

    def __init__(self, host: Host, session: Session, conversation: str) -> None:
        self._host = host
        self._session = session
        self._id = conversation

    @classmethod
    async def find(cls, host: Host, session: Session, chat: str) -> "Chat":
        """A chat's id is a conversation's, or else a name that counts only within the session."""
        own = f"conv_{sha256(ascii((session.id, chat)).encode()).hexdigest()[:24]}"
        for name in (own, checked_id(chat)):
            with suppress(NotFoundError):
                stored = await host.sdk.get_conversation(name)
                if stored.session != session.id or stored.parent:
                    raise HTTPException(404, "There is no such chat.")
                return cls(host, session, name)
        return cls(host, session, own)

    async def items(self) -> Sequence[Item]:
        sdk, feed = self._host.sdk, Feed(self._host.visible)
        state = await sdk.state(self._id)
        feed.load(state.messages)
        queued = [Prompt(item.id, item.segments) for item in await sdk.queued(self._id)]
        return [*feed.items(await self._asked(state.waits) if state.exit else ()), *queued]

    async def stop(self) -> bool:
        await self._host.sdk.get_conversation(self._id)
        return await self._host.runs.interrupt(self._id, wait=True)

    async def reattach(self) -> Reply | None:
        """None unless a reply is under way, or waits for a tool that this browser is to run."""
        state = await self._host.sdk.state(self._id)
        if _is_going(state) or any(w.kind == "result" for w in await self._asked(state.waits)):
            return self._reply(state, None, 0)
        return None

    async def post(self, post: Post) -> Reply:
        """If another request gets there first, this one may turn out to be its repeat."""
        for pause in _PAUSES:
            with suppress(ConflictError):
                return await self._post(post)
            await asyncio.sleep(pause)
        try:
            return await self._post(post)
        except WaitNotOpenError:
            raise AnswerError(409, "The time to answer has run out.") from None

    async def _post(self, post: Post) -> Reply:
        try:
            state = await self._host.sdk.state(self._id)
        except NotFoundError:
            state = ConversationState()
        prompts = _prompts(state.messages)
        stored = prompts.get(post.message or "")
        new = post.message is not None and not stored
        answers = await self._answers(post, state)
        if any(answer.verdict is not Verdict.DENY for answer in answers) or (answers and not new):
            run = await self._resume(answers, post)
            if not new:
                return self._reply(state, post.reply_to, post.steps, run)
            await run.result()
            state = await self._host.sdk.state(self._id)
        if new:
            return await self._send(post, post.parts, state)
        if stored:
            edited = post.edit and post.parts != stored.parts
            answering_it = _is_going(state) and stored is [*prompts.values()][-1]
            if edited or (post.regenerate and not answering_it):
                parts = post.parts if edited else prompt_of(stored).parts
                return await self._send(post, parts, state, replacing=stored)
        return self._reply(state, post.reply_to, post.steps)

    async def _answers(self, post: Post, state: ConversationState) -> list[Answer]:
        """Those to open waits. One that was given before is passed over, whatever it now says."""
        by_id: dict[str, Wait] = {wait.id: wait for wait in state.waits}
        by_call: dict[str, Wait] = {w.part: w for w in state.waits if w.kind in _FOR_THE_BROWSER}
        if closed := [decision for decision in post.decisions if decision.wait not in by_id]:
            earlier = await self._earlier_answers(state.messages)
            for decision in closed:
                if decision.wait not in earlier:
                    raise AnswerError(409, f"This chat has no open wait {decision.wait!r}.")
                if earlier[decision.wait].by_the_clock and decision.approved is not False:
                    raise AnswerError(409, "The time to answer has run out.")
        given = [
            *((by_id[each.wait], each) for each in post.decisions if each.wait in by_id),
            *((by_call[each.call], each) for each in post.outputs if each.call in by_call),
        ]
        answers: dict[str, Answer] = {}
        for wait, each in given:
            if not await self._asked([wait]):
                raise AnswerError(403, f"This session may not answer {wait.id!r}.")
            answers.setdefault(wait.id, each.answer(wait, self._session.id))
        return [*answers.values()]

    async def _earlier_answers(self, messages: Iterable[Message]) -> dict[str, Answer]:
        answers: dict[str, Answer] = {}
        for call in (call for message in messages for call in message.calls):
            answers |= {given.wait.id: given.answer for given in call.answered}
            if call.child:
                with suppress(NotFoundError):
                    below = await self._host.sdk.state(call.child)
                    answers |= await self._earlier_answers(below.messages)
        return answers

    async def _asked(self, waits: Iterable[Wait]) -> list[Wait]:
        """Those that this session is shown, and may answer."""
        return [
            wait
            for wait in waits
            if wait.kind in APPROVALS + _FOR_THE_BROWSER
            and await self._host.may_answer(self._session, wait)
        ]

    async def _resume(self, answers: list[Answer], post: Post) -> Run[Any]:
        with ExitStack() as slot:
            slot.enter_context(self._host.run_slots.one(self._session.id))
            try:
                run = await self._host.runs.start_resume(self._id, answers, **self._options(post))
            except InvalidInputError as error:
                raise AnswerError(400, str(error)) from None
            return self._counted(run, slot)

    async def _send(
        self, post: Post, parts: Any, state: ConversationState, replacing: Message | None = None
    ) -> Reply:
        if not any(not isinstance(part, TextPart) or part.text.strip() for part in parts):
            raise HTTPException(400, "The message has neither text nor a file.")
        host, options = self._host, self._options(post)
        if not state.messages:  # Later on it would undo a handoff.
            options["agent"] = host.agent
        waits = [wait for wait in state.waits if wait.kind != "time"]
        if len(await self._asked(waits)) < len(waits):  # To decline them would be to answer.
            if replacing:
                raise HTTPException(409, "This chat waits for someone else's answer.")
            options["on_wait"] = "queue"
        with ExitStack() as slot:
            slot.enter_context(host.run_slots.one(self._session.id))
            if replacing:
                raise HTTPException(501, "A reply cannot be regenerated yet.")
            run = await host.runs.start(
                self._session, parts, conversation=self._id, key=post.message, **options
            )
            self._counted(run, slot)
        if run.due:
            return Reply(post.message, self._follow(post.message, 0, run))
        result = await run.result()
        state = await host.sdk.state(self._id)
        if post.message in _prompts(state.messages):  # Its twin came first.
            return self._reply(state, post.message, 0)
        return only(Ended(result.exit, self._failure(result)))

    def _options(self, post: Post) -> RunOptions:
        return RunOptions()

    def _counted(self, run: Run[Any], slot: ExitStack) -> Run[Any]:
        held = slot.pop_all()

        async def hold() -> None:
            with held, suppress(RunablyError):
                await run.result()

        self._host.worker.spawn(hold())
        return run

    def _reply(
        self, state: ConversationState, prompt: str | None, steps: int, run: Run[Any] | None = None
    ) -> Reply:
        if not (prompts := _prompts(state.messages)):
            return only(Ended(ExitReason.COMPLETED))
        prompt = prompt if prompt in prompts else [*prompts][-1]
        after = state.messages[state.messages.index(prompts[prompt]) :]
        steps = min(steps, sum(message.role is Role.ASSISTANT for message in after))
        return Reply(prompt, self._follow(prompt, steps, run))

    async def _follow(
        self, prompt: str | None, steps: int, run: Run[Any] | None
    ) -> AsyncGenerator[list[Update], None]:
        feed = Feed(self._host.visible, prompt, steps)
        result = None
        async with aclosing(self._host.sdk.watch(self._id)) as events:
            async for event in events:
                if isinstance(event, Snapshot):  # It does not say whether its run has ended.
                    state = await self._host.sdk.state(self._id)
                    if not _is_going(state):
                        yield feed.load(state.messages)
                        exit_reason = state.exit or ExitReason.COMPLETED
                        result = RunResult[Any](event.conversation, exit_reason, waits=state.waits)
                        if run and run.id == state.run:
                            result = await run.result()
                        break
                    yield feed.load(event.messages)
                elif isinstance(event, RunEnded) and event.conversation == self._id:
                    result = event.result
                    break
                elif event.conversation == self._id:
                    yield feed.take(event)
                if feed.overtaken:
                    break
        if feed.overtaken or not result:
            yield [Ended(ExitReason.COMPLETED if feed.answered else ExitReason.INTERRUPTED)]
        else:
            yield [feed.end(result.exit, self._failure(result), await self._asked(result.waits))]

    def _failure(self, result: RunResult[Any]) -> str | None:
        if result.exit in _NO_FAILURE:
            return None
        return result.refusal or failure_of(result.exit, result.error, self._host.visible)


def _is_going(state: ConversationState) -> bool:
    """With or without a driver: one that a crash cut short is carried on in a moment."""
    return bool(state.run and not state.exit)


def _prompts(messages: Iterable[Message]) -> dict[str, Message]:
    return {m.key or m.id: m for m in messages if m.role is Role.USER and not m.synthetic}


def only(ended: Ended) -> Reply:
    """For a post that left no message to reply to."""

    async def updates() -> AsyncGenerator[list[Update], None]:
        yield [ended]

    return Reply(None, updates())
