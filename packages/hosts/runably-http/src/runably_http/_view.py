"""A conversation as a browser may see it, in the terms that both protocols are drawn from."""

from collections.abc import Callable, Iterable
from typing import Literal, TypeAlias

from msgspec import Struct
from msgspec.structs import replace

from runably_sdk import (
    AbortReason,
    Answer,
    Approval,
    ErrorInfo,
    ExitReason,
    FilePart,
    ImagePart,
    JsonObject,
    Message,
    ProviderCall,
    ProviderResult,
    Question,
    RetryChoice,
    Segment,
    Source,
    TextPart,
    ToolAborted,
    ToolPart,
    ToolSuccess,
    Wait,
)

APPROVALS = ("permission", "retry")
"""The kinds of wait that take a yes or a no."""

_FAILED = "The call failed."


class Visible(Struct, frozen=True, kw_only=True):
    """What a browser may see, beyond the text of a chat and the names of its calls."""

    reasoning: bool = True
    tools: Callable[[str], bool] = bool
    """Whether a tool of this name shows its arguments and result. By default all do."""
    errors: bool = False
    """The text of a failure, which may name hosts, paths and accounts."""


class Prompt(Struct, frozen=True):
    id: str
    parts: tuple[Segment, ...]


class Text(Struct, frozen=True):
    text: str
    reasoning: bool = False


class Outcome(Struct, frozen=True):
    state: Literal["done", "failed", "denied"]
    text: str


class Call(Struct, frozen=True):
    id: str
    name: str
    arguments: JsonObject | None = None
    """None while the model writes them."""
    outcome: Outcome | None = None
    decision: Answer | None = None
    """The last yes or no that it was given."""
    wait: Wait | None = None
    """What this browser is asked for it."""


Block: TypeAlias = Text | Call | Source


class Step(Struct, frozen=True):
    """One reply of the model."""

    id: str
    blocks: tuple[Block, ...] = ()
    cut: bool = False
    """Whether it ended before the model had finished."""

    @property
    def calls(self) -> list[Call]:
        return [block for block in self.blocks if isinstance(block, Call)]


Item: TypeAlias = Prompt | Step


def prompt_of(message: Message) -> Prompt:
    """A posted message is stored with the browser's id for it as its key."""
    parts = (part for part in message.parts if isinstance(part, TextPart | ImagePart | FilePart))
    return Prompt(message.key or message.id, tuple(parts))


def joined(blocks: Iterable[Block]) -> tuple[Block, ...]:
    """With each run of text as one block, as a stream of deltas would have drawn it."""
    whole: list[Block] = []
    for block in blocks:
        match whole[-1:], block:
            case _, Text(""):
                pass
            case [Text() as last], Text() if last.reasoning == block.reasoning:
                whole[-1] = Text(last.text + block.text, last.reasoning)
            case _:
                whole.append(block)
    return tuple(whole)


def call_of(part: ToolPart, visible: Visible) -> Call:
    shown, result = visible.tools(part.name), part.result
    decisions = [given.answer for given in part.answered if given.wait.kind in APPROVALS]
    arguments = part.arguments if part.changed_arguments is None else part.changed_arguments
    match result:
        case None:
            outcome = None
        case ToolSuccess():
            outcome = Outcome("done", result.text if shown else "")
        case ToolAborted(reason=AbortReason.DENIED):
            outcome = Outcome("denied", "The call was denied.")
        case _ if shown and visible.errors:
            outcome = Outcome("failed", result.text)
        case ToolAborted():
            outcome = Outcome("failed", f"The call did not finish ({result.reason}).")
        case _:
            outcome = Outcome("failed", _FAILED)
    decision = decisions[-1] if decisions else None
    return Call(part.id, part.name, arguments if shown else {}, outcome, decision)


def provider_call_of(call: ProviderCall, visible: Visible) -> Call:
    return Call(call.call_id, call.tool, call.arguments if visible.tools(call.tool) else {})


def with_result(call: Call, result: ProviderResult, visible: Visible) -> Call:
    text = result.text if visible.tools(call.name) else ""
    if result.failed:
        return replace(call, outcome=Outcome("failed", (visible.errors and text) or _FAILED))
    return replace(call, outcome=Outcome("done", text))


def with_waits(step: Step, waits: Iterable[Wait], visible: Visible) -> Step:
    """Whoever is asked about a call sees its arguments. A subagent's call joins the step."""
    asked: dict[str, Call] = {}
    for wait in waits:
        if isinstance(wait.request, RetryChoice) and not visible.errors:
            wait = replace(wait, request=replace(wait.request, failure=_FAILED))
        asked[wait.part] = Call(wait.part, wait.tool, wait.arguments, wait=wait)
    own = [asked.pop(b.id, b) if isinstance(b, Call) else b for b in step.blocks]
    return replace(step, blocks=(*own, *asked.values()))


def details(wait: Wait) -> JsonObject:
    """What helps a person to answer."""
    match wait.request:
        case Approval(agent=agent, label=label, reason=reason, preview=preview):
            text = preview and preview.text
            fields = {"agent": agent, "label": label, "reason": reason, "preview": text}
        case RetryChoice(failure, options):
            fields = {"failure": failure, "options": options}
        case question:
            assert isinstance(question, Question)
            fields = {"question": question.text, "options": question.options}
    return {name: value for name, value in fields.items() if value}


def failure_of(exit_reason: ExitReason, error: ErrorInfo | None, visible: Visible) -> str:
    if error and visible.errors:
        return error.message
    return f"The reply could not be finished ({exit_reason})."
