"""What a paused call waits for, and the answers that let it go on."""

from enum import StrEnum
from typing import Any, TypeAlias

from msgspec import Struct

from runably_models._content import ToolData
from runably_models._errors import InvalidInputError
from runably_models._ids import AgentId, ConversationId, PartId, WaitId
from runably_models._json import JsonObject
from runably_models._resources import Resource
from runably_models._tool_results import ToolResult
from runably_models._usage import Spent


class Preview(Struct, frozen=True, omit_defaults=True):
    """What a call would do, such as a diff, for the person who is asked to approve it.

    `basis` fingerprints the state that the call would replace. If it has changed by the time the
    call may run, the approval no longer counts.
    """

    text: str
    data: ToolData | None = None
    basis: str | None = None


class _Request(Struct, frozen=True, omit_defaults=True, tag_field="kind"):
    pass


class Approval(_Request, frozen=True, tag="permission"):
    """May this call run? Answer with `allow` or `deny`."""

    agent: AgentId
    resource: Resource | None = None
    label: str = ""
    preview: Preview | None = None
    reason: str = ""
    rules: tuple[str, ...] = ()
    """Allow rules to offer, for `remember_rules`: a command's first words, or every edit."""
    fingerprint: str = ""
    """Tells this tool from another of its name, for an answer that is remembered."""


class RetryChoice(_Request, frozen=True, tag="retry"):
    """The call failed. `allow` tries again, `reply` picks an option, `deny` keeps the failure."""

    failure: str
    options: tuple[str, ...] = ()


class Question(_Request, frozen=True, tag="question"):
    """Answer with `reply` or `deny`. The options are suggestions."""

    text: str
    options: tuple[str, ...] = ()


class Delegation(_Request, frozen=True, tag="subagent"):
    """Another conversation does the work. Its end is the `reply`."""

    child: ConversationId
    prompt: str = ""
    output: JsonObject | None = None
    """The JSON Schema of its answer, unless that is text."""
    key: str = ""
    """Stands for what a tool's own code asked of it. Empty if its answer is the call's result."""


class Until(_Request, frozen=True, tag="time"):
    """The call sleeps until a moment, in seconds since the epoch. `allow` wakes it early."""

    at: float

    def __post_init__(self) -> None:
        if hasattr(self.at, "timestamp"):
            raise InvalidInputError("`Until` takes seconds. Write `Until(moment.timestamp())`.")


class OutsideResult(_Request, frozen=True, tag="result"):
    """The call runs elsewhere. Answer with `returned` or `failed`."""

    returns: JsonObject | None = None
    """The JSON Schema of the result, unless any will do."""


WaitRequest: TypeAlias = Approval | RetryChoice | Question | Delegation | Until | OutsideResult
"""What a call is waiting for."""


class Wait(Struct, frozen=True, omit_defaults=True):
    """A call that cannot go on without an answer.

    Its id is that of the call's part, with a count added if the call waits again, so a late answer
    to one question can never be taken for the next.
    """

    id: WaitId
    conversation: ConversationId
    part: PartId
    tool: str
    arguments: JsonObject
    request: WaitRequest
    until: float | None = None
    """When the clock answers, if nobody has: a sleeping call wakes, and any other is denied."""

    @property
    def kind(self) -> str:
        """One of "permission", "retry", "question", "result", "time" and "subagent"."""
        return str(self.request.__struct_config__.tag)

    @property
    def replaces_a_file(self) -> bool:
        """If so, allowing it says that a person saw its diff. Show each such wait by itself."""
        preview = self.request.preview if isinstance(self.request, Approval) else None
        return self.tool == "write" and preview is not None and preview.basis != "absent"


class Verdict(StrEnum):
    """The kind of an `Answer`."""

    ALLOW = "allow"
    DENY = "deny"
    REPLY = "reply"
    RETURNED = "returned"
    FAILED = "failed"


class Remember(StrEnum):
    """Where an approval also covers later calls on the same resource."""

    SESSION = "session"
    WORKSPACE = "workspace"


class Answer(Struct, frozen=True, omit_defaults=True):
    """The answer to one wait. Make it with `allow`, `deny`, `reply`, `returned` or `failed`."""

    wait: WaitId
    verdict: Verdict
    text: str = ""
    arguments: JsonObject | None = None
    remember: Remember | None = None
    by: str | None = None
    """Who answered, for the record. It is "clock" for a wait whose time came."""
    result: ToolResult | None = None
    """A subagent's end, or what the runtime made of an outside result."""
    spent: Spent | None = None
    """What that subagent used, in a journal of format 1. Later ones have `ChildCounted`."""
    value: Any = None
    """What a call that ran elsewhere returned. The record has it as `result`."""

    @classmethod
    def allow(
        cls,
        wait: str,
        *,
        arguments: JsonObject | None = None,
        remember: Remember | None = None,
        by: str | None = None,
    ) -> "Answer":
        """Let the call run, with `arguments` in place of the model's if they are given."""
        return cls(WaitId(wait), Verdict.ALLOW, arguments=arguments, remember=remember, by=by)

    @classmethod
    def deny(cls, wait: str, feedback: str = "", *, by: str | None = None) -> "Answer":
        """Refuse the call. The model reads `feedback`."""
        return cls(WaitId(wait), Verdict.DENY, feedback, by=by)

    @classmethod
    def reply(cls, wait: str, text: str, *, by: str | None = None) -> "Answer":
        """Answer a question, or name the option to retry with."""
        return cls(WaitId(wait), Verdict.REPLY, text, by=by)

    @classmethod
    def returned(cls, wait: str, value: object, *, by: str | None = None) -> "Answer":
        """Give the result of a call that ran elsewhere, as JSON or as the tool's return type."""
        return cls(WaitId(wait), Verdict.RETURNED, value=value, by=by)

    @classmethod
    def failed(cls, wait: str, text: str, *, by: str | None = None) -> "Answer":
        """Say why a call that ran elsewhere failed. The model reads `text`."""
        return cls(WaitId(wait), Verdict.FAILED, text, by=by)

    @property
    def by_the_clock(self) -> bool:
        return self.by == "clock"


class AnsweredWait(Struct, frozen=True):
    """A wait, with the answer that it got."""

    wait: Wait
    answer: Answer
