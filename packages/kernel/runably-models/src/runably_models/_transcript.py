"""A conversation in memory: the fold of its journal."""

from collections.abc import Callable, Iterable
from math import inf

from msgspec.structs import replace

from runably_models._content import TextPart
from runably_models._errors import HookError
from runably_models._ids import ConversationId, MessageId, PartId, RunId, ToolCallId, WaitId
from runably_models._journal import (
    AsideAsked,
    CallAnswered,
    CallParked,
    CallReset,
    CallSettled,
    CallStarted,
    ChildCounted,
    Entry,
    HistoryReplaced,
    HookReported,
    InstructionsSet,
    MessageAdded,
    PartAdded,
    ReplyFinished,
    Request,
    RunClosed,
    RunOpened,
    RunParked,
    SetupChanged,
    TextRemoved,
    UsageAdded,
)
from runably_models._json import JsonObject
from runably_models._messages import FinishReason, Message, Part, Period, Role, ToolPart
from runably_models._provider_tools import Source
from runably_models._results import ExitReason
from runably_models._tool_results import AbortReason, ToolAborted, ToolResult, ToolSuccess
from runably_models._usage import Spent, Tally
from runably_models._waits import AnsweredWait, Delegation, OutsideResult, Wait

_CONTINUED = (FinishReason.BROKEN_OFF, FinishReason.LENGTH, FinishReason.PAUSE)
"""A broken reply loses its text before the next, except in format 1, which continued it."""
_STANDS = (None, FinishReason.STOP, FinishReason.LENGTH, FinishReason.PAUSE)
_BOOKKEEPING = (AsideAsked, SetupChanged, ChildCounted, HistoryReplaced, UsageAdded)
"""The entries that leave a conversation at rest, if it was."""
_WITHOUT_EFFECT = (AbortReason.DENIED, AbortReason.NEVER_STARTED)


class Transcript:
    """A live run and a reload both build their state with `apply`, so the two cannot disagree.

    Only the last message ever changes: a message is added once every call before it has settled.
    """

    def __init__(self, entries: Iterable[Entry] = ()) -> None:
        self.request: Request | None = None
        self.run = RunId("")
        self.run_is_open = False
        """Whether the last request has yet to get its exit."""
        self.used = Tally()
        """By the last run, with its subagents as far as they have been counted."""
        self.total = Tally()
        """The same, by all runs."""
        self.hook_errors: tuple[HookError, ...] = ()
        self.sources: dict[str, Source] = {}
        """Those that the last run cites, by URL."""
        self.handed_to: str | None = None
        """The agent that a handoff has given the conversation, until the host names another."""
        self.handoffs = 0
        """How many there have been since the last prompt."""
        self.instructions: dict[str, str] = {}
        """What each agent's instructions function last gave."""
        self.instructed: set[str] = set()
        """The agents for which that was since the last prompt."""
        self.setup: SetupChanged | None = None
        """What the last request held beside its messages."""
        self.rewritten = False
        """Whether the history has been replaced since that request."""
        self._handoff_due: str | None = None
        self.starts = 0
        """How many processes in a row have taken the run up without getting through a turn."""
        self.parked = False
        """Whether the calls have gone as far as they can without an answer."""
        self.deferred: tuple[Message, ...] = ()
        """The prompts that are stored, and have yet to be added."""
        self.reconcilable: dict[PartId, JsonObject] = {}
        """The calls that may have run and whose results can still be had, with their arguments."""
        self.closed: RunClosed | None = None
        """How the last run ended, if nothing has happened since."""
        self.task_start = 0
        """The index of the first message since the last `send`, or the last exit but a pause."""
        self.spent = Spent()
        """What has been used since then."""
        self.keys: set[str] = set()
        self.view: tuple[tuple[Message, ...], int] = ((), 0)
        """What the model sees in place of the first so many messages."""
        self.announced: tuple[Wait, ...] = ()
        """The waits that were open at the last exit."""
        self.children: dict[ConversationId, Tally] = {}
        """The subagents that are not known to have ended, and what has been counted of each."""
        self.call_ids: set[ToolCallId] = set()
        self._messages: list[Message] = []
        self._loaded_reply = 0, ""
        """The last reply's text as it was given, when there were only so many messages."""
        self._prompt: MessageId | None = None
        self._parts: list[Part] = []
        self._parts_changed = False
        self._unsettled: dict[PartId, tuple[int, ToolPart]] = {}
        self._waits: dict[WaitId, Wait] = {}
        self._in_doubt: dict[bytes, ToolPart] = {}
        for entry in entries:
            self.apply(entry)

    @property
    def messages(self) -> list[Message]:
        """Every message, oldest first. Do not change the list."""
        if self._parts_changed:
            self._messages[-1] = replace(self._messages[-1], parts=tuple(self._parts))
            self._parts_changed = False
        return self._messages

    @property
    def unsettled(self) -> list[ToolPart]:
        """The calls that have no result yet, in call order. A script follows its own."""
        return [self.call(part) for part in sorted(self._unsettled, key=self._order)]

    @property
    def waits(self) -> tuple[Wait, ...]:
        """The open waits, in call order."""
        if not self._waits:
            return ()
        return tuple(sorted(self._waits.values(), key=lambda wait: self._order(wait.part)))

    @property
    def has_unused_answers(self) -> bool:
        """Whether people have answered all that was asked, and a call has yet to act on it."""
        return not self._waits and any(call.answered for call in self.unsettled)

    @property
    def agent(self) -> str:
        """The id of the agent that has the conversation."""
        return self.handed_to or (self.request.agent if self.request else "")

    @property
    def wakes_at(self) -> float | None:
        """When the clock answers the first of the waits that it has paused on."""
        waits = (self.closed.waits_below or self.waits) if self.closed else ()
        return min((wait.until for wait in waits if wait.until is not None), default=None)

    @property
    def delegations(self) -> dict[ConversationId, Wait]:
        """The open waits for subagents, by the subagent."""
        return {w.request.child: w for w in self.waits if isinstance(w.request, Delegation)}

    @property
    def abandoned_children(self) -> list[ConversationId]:
        """Those whose calls were settled without their answer, and that must still be ended."""
        return sorted(self.children.keys() - self.delegations.keys()) if self.children else []

    @property
    def reply_text(self) -> str:
        """The last reply's text. Replies that continue one another are joined as they are."""
        count, text = self._loaded_reply
        if count == len(self._messages):
            return text
        if final := self.messages[-1].final:
            return final.text
        pieces: list[str] = []
        for at in reversed(range(len(messages := self.messages))):
            if (message := messages[at]).synthetic:
                continue
            if message.role is Role.USER or (pieces and not _leads_on(message)):
                break
            if at < count:  # A compaction may have cut it.
                pieces.append(text)
                break
            pieces.append(message.text)
        return "".join(reversed(pieces))

    @property
    def loose_text(self) -> str:
        """The end of the last message, if that is a reply which the model cannot go on from."""
        if not self._messages or (reply := self.messages[-1]).role is Role.USER:
            return ""
        if reply.finish is not FinishReason.BROKEN_OFF and (reply.calls or reply.finish in _STANDS):
            return ""
        return reply.text[len(_without_loose_text(reply).text) :]

    def call(self, part: PartId) -> ToolPart:
        """An unsettled call as it stands now."""
        return self._unsettled[part][1]

    def in_doubt(self, call: ToolPart, meaning: Callable[[JsonObject], object]) -> ToolPart | None:
        """The equal call that was cut short, unless an equal one has succeeded since.

        Two are equal if their arguments have the same `meaning`, however they are spelt.
        """
        if not self._in_doubt:
            return None
        meant = meaning(call.arguments)
        equal = [
            earlier
            for earlier in self._in_doubt.values()
            if earlier.name == call.name and meant in map(meaning, _versions(earlier))
        ]
        return next((each for each in equal if each.ended_unseen), equal[0] if equal else None)

    def replacement(self, messages: Iterable[Message]) -> HistoryReplaced:
        """The entry that shows the model these messages in place of the history so far."""
        in_doubt = {call.id: call for call in self._in_doubt.values()}.values()
        return HistoryReplaced(
            (*messages,),
            self.spent,
            (*sorted(self.keys),),
            (*in_doubt,),
            (*self.abandoned_children,),
            self.reply_text,
            request=self.request and replace(self.request, deferred=None),
            closed=self.closed,
            used=self.used,
            total=self.total,
            counted=dict(self.children),
            hook_errors=self.hook_errors,
            handed_to=self.handed_to,
            handoffs=self.handoffs,
            instructions=dict(self.instructions),
            instructed=(*sorted(self.instructed),),
            sources=(*self.sources.values(),),
            setup=self.setup,
        )

    def apply(self, entry: Entry) -> None:
        if self.closed and not isinstance(entry, _BOOKKEEPING):
            if self.closed.exit is not ExitReason.WAITING_FOR_INPUT:
                self._start_task()
            self.closed = None
        match entry:  # Those of every turn first.
            case MessageAdded(message):
                self._add(message)
            case PartAdded(ToolPart(script=str(script)) as call):
                inner = self.call(script).inner
                self._unsettled[call.id] = (len(inner), call)
                self._update(script, inner=(*inner, call))
            case PartAdded(part):
                if isinstance(part, ToolPart):
                    self._unsettled[part.id] = (len(self._parts), part)
                    self.call_ids.add(part.call_id)
                elif isinstance(part, Source):
                    self.sources.setdefault(part.url, part)
                self._parts.append(part)
                self._parts_changed = True
            case ReplyFinished():
                self._finish(entry)
            case CallStarted(part, arguments):
                self._update(part, started=True)
                if arguments is not None:
                    self.reconcilable[part] = arguments
            case CallSettled(part, result, ran):
                self._settle(part, result, ran)
            case TextRemoved():
                self._remove_text()
            case CallReset(part):
                self._reset(part)
            case CallParked(wait):
                # A tool returns a wait before any effect, so the call counts as not started.
                self._reset(wait.part, wait)
                self._waits[wait.id] = wait
                if isinstance(wait.request, Delegation):
                    self._update(wait.part, child=wait.request.child)
                    self.children.setdefault(wait.request.child, Tally())
            case CallAnswered(answer):
                wait = self._waits.pop(answer.wait)
                answered = (*self.call(wait.part).answered, AnsweredWait(wait, answer))
                self._update(wait.part, wait=None, answered=answered)
                self.spent += answer.spent or Spent()
                self.parked = False
                if isinstance(wait.request, Delegation):
                    self.children.pop(wait.request.child, None)
                elif isinstance(wait.request, OutsideResult) and answer.result:
                    self.reconcilable[wait.part] = wait.arguments
            case UsageAdded(usage, cost):
                self._count(Tally.of(usage, cost))
            case ChildCounted(child, used, ended):
                self._count(used)
                self.children[child] += used
                if ended:
                    del self.children[child]
            case HookReported(error):
                self.hook_errors += (error,)
            case InstructionsSet(agent, text):
                self.instructions[agent] = text
                self.instructed.add(agent)
            case SetupChanged():
                self.setup, self.rewritten = replace(entry, breaks=(), texts={}), False
            case AsideAsked():
                pass
            case Request():
                self._open(entry)
            case RunOpened(run, prompt):
                self.run, self._prompt = run, prompt or self._prompt
                self.starts, self.parked = self.starts + 1, False
            case RunParked():
                self.starts, self.parked = 0, True
            case HistoryReplaced():
                self._replace_history(entry)
            case RunClosed():
                self.closed, self.announced = entry, self.waits
                self.run_is_open, self.parked = False, True

    def _open(self, request: Request) -> None:
        if request.run != self.run:
            self.used, self.hook_errors, self.starts = Tally(), (), 0
            self.sources = {}
        self.request, self.run, self.run_is_open = request, request.run, True
        self._prompt = request.prompt or self._prompt
        if request.agent != self.handed_to:
            self.handed_to = None
        if message := request.deferred:
            self.deferred += (message,)
            self.keys.update(() if message.key is None else [message.key])

    def _count(self, used: Tally) -> None:
        self.total += used
        if not self.closed:
            self.used, self.spent = self.used + used, self.spent.plus(used)

    def _start_task(self) -> None:
        self.task_start, self.spent, self.handoffs = len(self._messages), Spent(), 0

    def _add(self, message: Message) -> None:
        if message.id == self._prompt:
            self._start_task()
            self.instructed = set()
        if self.deferred and message.id == self.deferred[0].id:
            self.deferred = self.deferred[1:]
        if message.key is not None:
            self.keys.add(message.key)
        if message.role is Role.ASSISTANT:
            self.spent = replace(self.spent, turns=self.spent.turns + 1)
            for call in message.all_calls:  # A fork copies replies whole.
                self.call_ids.add(call.call_id)
                self._track_doubt(call)
                self._track_handoff(call.result)
        self.messages.append(message)
        self._parts = list(message.parts)

    def _finish(self, entry: ReplyFinished) -> None:
        finish, usage, cost = entry.finish, entry.usage, entry.cost
        self._messages[-1] = replace(
            self._messages[-1], finish=finish, usage=usage, cost=cost, finished_at=entry.at
        )
        whole = finish is not FinishReason.BROKEN_OFF
        self._count(Tally.of(usage, cost, unmetered=whole and not usage))
        self._note_progress()

    def _remove_text(self) -> None:
        reply, (view, replaced) = self.messages[-1], self.view
        self._messages[-1] = _without_loose_text(reply)
        self._parts = list(self._messages[-1].parts)
        if self._loaded_reply[0] == len(self._messages):
            self._loaded_reply = 0, ""
        for source in reply.sources:
            if self.sources.get(source.url) is source and source not in self._parts:
                del self.sources[source.url]
        if view and view[-1].id == reply.id:  # It was compacted while the run was stopped.
            self.view = (*view[:-1], _without_loose_text(view[-1])), replaced

    def _note_progress(self) -> None:
        """A whole turn, all of whose calls were seen to end, shows that drivers can survive."""
        if self.starts > 1 and not self._unsettled:
            reply = self.messages[-1]
            whole = reply.finish not in (None, FinishReason.BROKEN_OFF)
            if whole and not any(call.ended_unseen for call in reply.calls):
                self.starts = 1

    def _replace_history(self, entry: HistoryReplaced) -> None:
        if not self._messages:  # A load starts here.
            for message in entry.messages:
                self._add(message)
            self._start_task()
            self.spent, self.keys, self._in_doubt = entry.spent, set(entry.keys), {}
            self.children = dict.fromkeys(entry.abandoned_children, Tally()) | entry.counted
            if entry.request:
                self._open(entry.request)
            self.closed, self.run_is_open = entry.closed, bool(entry.request and not entry.closed)
            self.used, self.total, self.hook_errors = entry.used, entry.total, entry.hook_errors
            self.handed_to, self.handoffs = entry.handed_to, entry.handoffs
            self.instructions, self.instructed = dict(entry.instructions), set(entry.instructed)
            self.sources = {source.url: source for source in entry.sources}
            self._loaded_reply = len(entry.messages), entry.reply_text
            for call in entry.in_doubt:
                self._track_doubt(call)
        self.view = entry.messages, len(self._messages)
        self.setup, self.rewritten = self.setup or entry.setup, True

    def _update(self, part: PartId, **changes: object) -> ToolPart:
        position, call = self._unsettled[part]
        call = replace(call, **changes)
        self._unsettled[part] = (position, call)
        if call.script:
            inner = self.call(call.script).inner
            self._update(call.script, inner=(*inner[:position], call, *inner[position + 1 :]))
        else:
            self._parts[position], self._parts_changed = call, True
        return call

    def _reset(self, part: PartId, wait: Wait | None = None) -> None:
        self._update(part, wait=wait, started=False)
        self.reconcilable.pop(part, None)

    def _order(self, part: PartId) -> tuple[int, float]:
        position, call = self._unsettled[part]
        return (self._unsettled[call.script][0], position) if call.script else (position, inf)

    def _settle(self, part: PartId, result: ToolResult, ran: Period | None) -> None:
        if wait := self.call(part).wait:
            del self._waits[wait.id]
        self._track_doubt(call := self._update(part, wait=None, result=result, ran=ran))
        if call.script and not call.ended_unseen:  # A long script is one turn, but it gets on.
            self.starts = min(self.starts, 1)
        del self._unsettled[part]
        self.reconcilable.pop(part, None)
        self._track_handoff(result)
        self._note_progress()

    def _track_handoff(self, result: ToolResult | None) -> None:
        """The calls of a reply all run as the agent that made them."""
        if isinstance(result, ToolSuccess) and result.handoff:
            self._handoff_due = result.handoff
        if self._handoff_due and not self._unsettled:
            self.handed_to, self._handoff_due = self._handoff_due, None
            self.handoffs += 1

    def _track_doubt(self, call: ToolPart) -> None:
        result = call.result
        if isinstance(result, ToolSuccess):
            if call.repeats:
                doubts = self._in_doubt.items()
                self._in_doubt = {k: c for k, c in doubts if c.idempotency_key != call.repeats}
        elif (
            call.started
            and isinstance(result, ToolAborted)
            and result.reason not in _WITHOUT_EFFECT
        ):
            for fingerprint in map(call.fingerprint, _versions(call)):
                if call.ended_unseen or fingerprint not in self._in_doubt:
                    self._in_doubt[fingerprint] = call


def _versions(call: ToolPart) -> list[JsonObject]:
    """The model may repeat a call as it wrote it, or as it really ran."""
    changed = call.changed_arguments
    return [call.arguments] if changed is None else [call.arguments, changed]


def _leads_on(reply: Message) -> bool:
    return not reply.calls and (reply.finish in _CONTINUED or not reply.text)


def _without_loose_text(reply: Message) -> Message:
    """Text before a call is whole, since the model had moved on from it."""
    parts = reply.parts
    end = max((i for i, part in enumerate(parts) if isinstance(part, ToolPart)), default=0)
    rest = (part for part in parts[end:] if not isinstance(part, TextPart | Source))
    return replace(reply, parts=(*parts[:end], *rest))
