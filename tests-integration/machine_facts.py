"""What the state machine sees of a runtime from outside, besides its events."""

from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, NamedTuple

current_job = ContextVar("current_job")
"""Tasks and threads inherit it, so each fact is put down to the request that caused it."""


@dataclass(eq=False)
class Job:
    """One `send` or `resume`."""

    worker: Any
    prompt: str | None = None
    answers: tuple = ()
    tasks: list = field(default_factory=list)
    """The caller's own, and then each one that was started on its behalf."""
    facts: list = field(default_factory=list)
    view: Any = None
    cancelled: bool = False
    """Whether the host cancelled any part of it."""

    def seen(self, kind):
        return [fact for fact in self.facts if isinstance(fact, kind)]

    def stored(self, kind=object):
        return [fact.entry for fact in self.seen(Stored) if isinstance(fact.entry, kind)]


class Leased(NamedTuple):
    conversation: str


class Released(NamedTuple):
    conversation: str


class Stored(NamedTuple):
    conversation: str
    entry: Any


class StoreFailed(NamedTuple):
    operation: str


class StoreStalled(NamedTuple):
    pass


class Requested(NamedTuple):
    request: Any


class Invoked(NamedTuple):
    ctx: Any
    arguments: dict


class Affected(NamedTuple):
    """A call had its effect on the world."""

    ctx: Any


class Returned(NamedTuple):
    """A tool's code is no longer running."""

    ctx: Any


class Ended(NamedTuple):
    outcome: Any
    """The job's result, or what it raised."""


class Crashed(NamedTuple):
    pass
