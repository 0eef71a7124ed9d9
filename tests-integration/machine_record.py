"""A conversation's stored entries, read without the product's own fold, and what came of them."""

from dataclasses import dataclass, field
from typing import Any

from machine_facts import Affected, Crashed, Invoked, Leased, Released, Returned, Stored

from runably_sdk import (
    Approval,
    CallAnswered,
    CallParked,
    CallSettled,
    CallStarted,
    ExitReason,
    MessageAdded,
    MessageEnded,
    MessageStarted,
    PartAdded,
    ReplyFinished,
    Request,
    Role,
    RunClosed,
    ToolEnded,
    ToolPart,
    ToolStarted,
    Verdict,
)

AT_REST = (ExitReason.COMPLETED, ExitReason.WAITING_FOR_INPUT)


@dataclass(eq=False)
class Call:
    id: str
    arguments: dict
    marks: int = 0
    """How many started marks are stored."""
    wait: Any = None
    answered: list = field(default_factory=list)
    result: Any = None

    @property
    def approval(self):
        """The answer that allowed it, if any did."""
        given = (answer for wait, answer in self.answered if isinstance(wait.request, Approval))
        return next((answer for answer in given if answer.verdict is Verdict.ALLOW), None)

    @property
    def arguments_to_run(self):
        return (self.approval and self.approval.arguments) or self.arguments


class Record:
    def __init__(self, entries=()):
        self.entries = []
        self.messages = []
        self.calls = {}
        self.ended = set()
        """The ids of the messages and calls whose end is stored."""
        for entry in entries:
            self.add(entry)

    @property
    def unsettled(self):
        return [call for call in self.calls.values() if call.result is None]

    @property
    def stored_messages(self):
        """With the prompts that are stored in a request, and have yet to be added."""
        added = {message.id for message in self.messages}
        held = (e.deferred for e in self.entries if isinstance(e, Request) and e.deferred)
        return [*self.messages, *(message for message in held if message.id not in added)]

    @property
    def waits(self):
        return [call.wait for call in self.calls.values() if call.wait]

    @property
    def at_rest(self):
        return any(
            isinstance(last, RunClosed) and last.exit in AT_REST for last in self.entries[-1:]
        )

    @property
    def remembered(self):
        answered = (pair for call in self.calls.values() for pair in call.answered)
        return {wait.request.resource.name for wait, answer in answered if answer.remember}

    def add(self, entry):
        self.entries.append(entry)
        match entry:
            case MessageAdded(message):
                self.messages.append(message)
                if message.role is Role.USER:
                    self.ended.add(message.id)
            case ReplyFinished():
                self.ended.add(self.messages[-1].id)
            case PartAdded(ToolPart() as part):
                self.calls[part.id] = Call(part.id, part.arguments)
            case CallStarted(part):
                self.calls[part].marks += 1
            case CallParked(wait):
                self.calls[wait.part].wait = wait
            case CallAnswered(answer):
                (call,) = (c for c in self.calls.values() if c.wait and c.wait.id == answer.wait)
                call.answered.append((call.wait, answer))
                call.wait = None
            case CallSettled(part, result):
                self.calls[part].wait, self.calls[part].result = None, result
                self.ended.add(part)


class View(Record):
    """What one job knows: the record as it took the lease, and its own writes and events since."""

    def __init__(self, entries):
        super().__init__(entries)
        self.order = list(self.calls)
        self.begun = {*self.calls, *(message.id for message in self.messages)}
        self.open = self.begun - self.ended
        """The messages and calls that may still have events."""
        self.declined = False
        """Whether it settled a call that was waiting."""

    def before(self, part):
        return self.order[: self.order.index(part)]

    def learn(self, fact):
        match fact:
            case Stored(_, entry):
                self.declined |= isinstance(entry, CallSettled) and bool(
                    self.calls[entry.part].wait
                )
                self.add(entry)
            case MessageStarted(message=name) | ToolStarted(part=name):
                self.begun.add(name)
                self.open.add(name)
                self.order += [name] * isinstance(fact, ToolStarted)
            case MessageEnded(message=message):
                self.open.remove(message.id)
            case ToolEnded(part=part):
                self.open.remove(part)


class Dossier(Record):
    """The record, and the truth about the same conversation."""

    def __init__(self):
        super().__init__()
        self.driver = None
        """The job that last took the lease, until it gives it up or dies."""
        self.invocations = []
        self.running = {}
        """The job and the invocation of each call whose tool is at work."""
        self.affected = set()

    def learn(self, job, fact):
        match fact:
            case Stored(_, entry):
                self.add(entry)
            case Leased():
                self.driver = job
            case Released() | Crashed() if self.driver is job:
                self.driver = None
            case Invoked(ctx):
                self.invocations.append(fact)
                self.running[job, ctx.part] = fact
            case Affected(ctx):
                self.affected.add(ctx.part)
            case Returned(ctx):
                del self.running[job, ctx.part]
