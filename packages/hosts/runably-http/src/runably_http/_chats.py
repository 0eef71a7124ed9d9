"""What a post does to a stored conversation, and the reply that a browser then follows."""

import asyncio
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterable, Sequence
from contextlib import ExitStack, aclosing, nullcontext, suppress
from typing import Any

from msgspec import Struct
from starlette.exceptions import HTTPException

from runably_http._branches import Branch, is_going
from runably_http._feed import Ended, Feed, History, Update
from runably_http._limits import Slots
from runably_http._posts import AnswerError, Post
from runably_http._sse import Reply
from runably_http._view import APPROVALS, Item, Prompt, Visible, failure_of, prompt_of
from runably_http._worker import Worker
from runably_sdk import (
    AgentDefinition,
    Answer,
    ConflictError,
    ConversationState,
    ErrorKind,
    ExitReason,
    InvalidInputError,
    Message,
    MessageId,
    NotFoundError,
    RemoteRuns,
    Role,
    Run,
    RunablyError,
    RunablySDK,
    RunEnded,
    RunOptions,
    RunResult,
    Segment,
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
    """One session's conversation, for the length of a request.

    `with_history` is for a protocol whose replies begin with all that came before.
    """

    def __init__(self, host: Host, session: Session, branch: Branch, *, with_history: bool) -> None:
        self._with_history = with_history
        self._host = host
        self._session = session
        self._branch = branch

    @property
    def _id(self) -> str:
        return self._branch.id

    async def items(self) -> Sequence[Item]:
        return await self._items(await self._branch.state())

    async def _items(self, state: ConversationState) -> tuple[Item, ...]:
        sdk, feed = self._host.sdk, Feed(self._host.visible)
        feed.load(state.messages)
        queued = [Prompt(item.id, item.segments) for item in await sdk.queued(self._id)]
        return (*feed.items(await self._asked(state.waits) if state.exit else ()), *queued)

    async def stop(self) -> bool:
        await self._branch.state(last=0)  # So that a chat that is not there is a 404.
        return await self._host.runs.interrupt(self._id, wait=True)

    async def reattach(self) -> Reply | None:
        """None unless a reply is under way, or waits for a tool that this browser is to run."""
        state = await self._branch.state()
        if is_going(state) or any(w.kind == "result" for w in await self._asked(state.waits)):
            return self._reply(state, None, 0)
        return None

    async def watch(self) -> Reply:
        """The whole chat, now and after each run. Never during one, which would be half a reply."""
        await self._branch.state(last=0)  # So that a chat that is not there is a 404.

        async def updates() -> AsyncGenerator[list[Update], None]:
            async with aclosing(self._host.sdk.watch(self._id)) as events:
                async for event in events:
                    if isinstance(event, Snapshot | RunEnded) and (
                        state := await self._state_if_ended()
                    ):
                        yield [History(await self._items(state))]

        return Reply(None, updates())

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
            state = await self._branch.state()
        except NotFoundError:
            state = ConversationState()
        prompts = _prompts(state.messages)
        stored = prompts.get(post.message or "")
        new = post.message is not None and not stored
        answers = await self._answers(post, state)
        if any(answer.verdict is not Verdict.DENY for answer in answers) or (answers and not new):
            run = await self._resume(answers, post)
            if not run.due:  # A guardrail has turned them away.
                result = await run.result()
                return only(Ended(result.exit, self._failure(result)))
            if not new:
                return self._reply(state, post.reply_to, post.steps, run)
            await run.result()
            state = await self._branch.state()
        if new:
            return await self._send(post, post.parts, state)
        if stored and not self._branch.forked:
            edited = post.edit and post.parts != stored.parts
            answering_it = is_going(state) and stored is [*prompts.values()][-1]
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
        for call in (call for message in messages for call in message.all_calls):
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
        """The tools of the prompt stay, since a client need not declare them again."""
        declared = self._branch.stored.client_tools if self._branch.stored else ()
        tools = {s.name: s for s in (*declared, *post.tools)}.values() if post.tools else None
        with ExitStack() as slot:
            slot.enter_context(self._host.run_slots.one(self._session.id))
            try:
                run = await self._host.runs.start_resume(self._id, answers, client_tools=tools)
            except InvalidInputError as error:
                raise AnswerError(400, str(error)) from None
            return self._counted(run, slot)

    async def _send(
        self,
        post: Post,
        parts: Sequence[Segment],
        state: ConversationState,
        replacing: Message | None = None,
    ) -> Reply:
        if not any(not isinstance(part, TextPart) or part.text.strip() for part in parts):
            raise HTTPException(400, "The message has neither text nor a file.")
        host, branch, options = self._host, self._branch, RunOptions(client_tools=post.tools)
        waits = [wait for wait in state.waits if wait.kind != "time"]
        # To decline a wait is to answer it, so that is only for those that are known to be theirs.
        if not state.waits or len(await self._asked(waits)) < len(waits):
            options["on_wait"] = "queue"
        if replacing and state.waits:  # It would go on unseen, as would a reply in progress.
            raise HTTPException(409, "Answer what the reply asks first, or send a new message.")
        if replacing and is_going(state):
            raise HTTPException(409, "Stop the reply first.")
        has_run = branch.stored and branch.stored.agent  # An imported chat has not.
        if not has_run or not state.messages or state.messages[0] is replacing:
            options["agent"] = host.agent  # Later, it would undo a handoff.
            if first := branch.first:
                options.update(agent=first.agent or host.agent, model=first.model, mode=first.mode)
        with ExitStack() as slot:
            slot.enter_context(host.run_slots.one(self._session.id))
            async with branch.without(replacing, state.messages) if replacing else nullcontext():
                run = await host.runs.start(
                    self._session, parts, conversation=self._id, key=post.message, **options
                )
                self._counted(run, slot)
                result = None if run.due else await run.result()
        if not result:
            earlier = () if replacing else state.messages
            return Reply(post.message, self._follow(earlier, post.message, 0, run))
        hook_broke = result.error and result.error.kind is ErrorKind.HOOK
        if result.exit is ExitReason.BLOCKED or hook_broke or await host.sdk.queued(self._id):
            return only(Ended(result.exit, self._failure(result)))
        return self._reply(await self._branch.state(), post.message, 0)  # It was a repeat.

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
        at = state.messages.index(prompts[prompt])
        steps = min(steps, sum(message.role is Role.ASSISTANT for message in state.messages[at:]))
        return Reply(prompt, self._follow(state.messages[:at], prompt, steps, run))

    async def _follow(
        self, earlier: Sequence[Message], prompt: str | None, steps: int, run: Run[Any] | None
    ) -> AsyncGenerator[list[Update], None]:
        """The replies among `earlier` are not read again, unless the protocol sends them."""
        finished = (message.id for message in reversed(earlier) if message.finish)
        after = None if self._with_history else next(finished, None)
        feed = Feed(self._host.visible, prompt, steps)
        result = None
        async with aclosing(self._host.sdk.watch(self._id, after=after)) as events:
            async for event in events:
                if isinstance(event, Snapshot):  # It does not say whether its run has ended.
                    if state := await self._state_if_ended():
                        yield feed.load(_after(state.messages, after))
                        exit_reason = state.exit or ExitReason.COMPLETED
                        result = RunResult[Any](event.conversation, exit_reason, waits=state.waits)
                        if run and run.id == state.run:
                            result = await run.result()
                        break
                    yield feed.load(self._branch.with_keys(event.messages))
                elif isinstance(event, RunEnded) and event.conversation == self._id:
                    if not await self._goes_on(event.result):
                        result = event.result
                        break
                elif event.conversation == self._id:
                    yield feed.take(event)
                if feed.overtaken:
                    break
        if feed.overtaken or not result:
            yield [feed.end_of_earlier_reply()]
        else:
            yield [feed.end(result.exit, self._failure(result), await self._asked(result.waits))]

    async def _state_if_ended(self) -> ConversationState | None:
        if is_going(await self._branch.state(last=0)):
            return None
        state = await self._branch.state()
        return None if is_going(state) else state

    async def _goes_on(self, result: RunResult[Any]) -> bool:
        """A driver that shuts down or loses its lease reports an end, and another takes over."""
        if result.exit in (ExitReason.COMPLETED, ExitReason.WAITING_FOR_INPUT):
            return False
        state = await self._branch.state(last=0)
        return is_going(state) and state.run == result.id

    def _failure(self, result: RunResult[Any]) -> str | None:
        if result.exit in _NO_FAILURE:
            return None
        return result.refusal or failure_of(result.exit, result.error, self._host.visible)


def _prompts(messages: Iterable[Message]) -> dict[str, Message]:
    return {m.key or m.id: m for m in messages if m.role is Role.USER and not m.synthetic}


def _after(messages: Sequence[Message], cursor: MessageId | None) -> Sequence[Message]:
    return (
        messages[[message.id for message in messages].index(cursor) + 1 :] if cursor else messages
    )


def only(ended: Ended) -> Reply:
    """For a post that left no message to reply to."""

    async def updates() -> AsyncGenerator[list[Update], None]:
        yield [ended]

    return Reply(None, updates())
