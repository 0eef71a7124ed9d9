"""The moments at which a host can change what a run does.

Every hook runs, in order, over one mutable value, so each sees what those before it decided.
Trouble goes in `errors`. An exception counts as a fatal error, which ends the run.
"""

from collections.abc import Callable
from typing import Any, ClassVar, Protocol, cast

from msgspec import Struct, field

from runably_models import Attachment, CallInfo, HookError, JsonObject, RunInfo, ToolOutcome


class HookState(Struct, kw_only=True):
    errors: list[HookError] = field(default_factory=list[HookError])
    _fixed: ClassVar[tuple[str, ...]] = ()

    def __setattr__(self, name: str, value: object) -> None:
        """A value that nothing would use is refused, so that it cannot seem to have been."""
        if name in self._fixed and value != getattr(self, name):
            raise AttributeError(f"A hook cannot change `{name}` of {type(self).__name__}")
        if name in ("errors", "feedback") and not isinstance(value, list):
            raise TypeError(f"`{name}` is a list, so append to it")
        super().__setattr__(name, value)


class OnPrompt(HookState):
    """A prompt, steer, follow-up or typed answer that has not been stored, logged or shown."""

    run: RunInfo
    text: str
    """Change it to mask something. Only what is left here goes any further."""
    attachments: list[Attachment]
    refusal: str | None = None
    """Set it to turn the message away. The run's exit is `BLOCKED`, and nothing is stored."""


class ReplyCall(Struct, frozen=True):
    """A call in a reply that is held back. Change what is in `arguments` to mask it."""

    name: str
    arguments: JsonObject


class OnReply(HookState):
    """A whole reply that has not been stored or shown, and whose calls have not run."""

    run: RunInfo
    text: str
    """Change it to mask something. Only what is left here goes any further."""
    calls: tuple[ReplyCall, ...] = ()
    is_reasoning: bool = False
    """A reply's reasoning comes here too, by itself. A refusal of that only leaves it out."""
    refusal: str | None = None
    """Set it to throw the reply away. No call runs, and the run's exit is `BLOCKED`."""
    _fixed = ("run", "calls", "is_reasoning")

    def mask(self, function: Callable[[str], str]) -> None:
        """Put the text through `function`, and every string and number in the calls' arguments."""
        self.text = function(self.text)
        for call in self.calls:
            masked = _masked(call.arguments, function)
            call.arguments.clear()
            call.arguments.update(masked)


def _masked(value: object, function: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        pairs = cast(JsonObject, value).items()
        return {function(key): _masked(item, function) for key, item in pairs}
    if isinstance(value, list):
        return [_masked(item, function) for item in cast(list[object], value)]
    if value is None or isinstance(value, bool):
        return value
    return value if (left := function(str(value))) == str(value) else left


class PreTool(HookState):
    """A call that has not run. It comes here again whenever it is resumed."""

    call: CallInfo
    arguments: JsonObject
    """Change them to change the call. History keeps what the model wrote."""
    denial: str | None = None
    """Set it to refuse the call. The model reads it."""
    _fixed = ("call",)


class PostTool(HookState):
    """A tool has returned."""

    call: CallInfo
    arguments: JsonObject
    outcome: ToolOutcome
    """Replace it to change the result. A wait can be neither added, changed nor removed."""
    _fixed = ("call", "arguments")


class OnStop(HookState):
    """The model has given its answer."""

    run: RunInfo
    text: str
    feedback: list[str] = field(default_factory=list[str])
    """Add to it to send the agent back to work with that message."""
    _fixed = ("run", "text")


class LoopHooks(Protocol):
    """The host's code that is called for each prompt, reply and call, and before a run ends."""

    async def on_prompt(self, state: OnPrompt) -> None: ...

    async def on_reply(self, state: OnReply) -> None: ...

    async def pre_tool(self, state: PreTool) -> None: ...

    async def post_tool(self, state: PostTool) -> None: ...

    async def on_stop(self, state: OnStop) -> None: ...


class NoHooks:
    """Changes nothing. Subclass it to write only the hooks that you need."""

    async def on_prompt(self, state: OnPrompt) -> None:
        pass

    async def on_reply(self, state: OnReply) -> None:
        pass

    async def pre_tool(self, state: PreTool) -> None:
        pass

    async def post_tool(self, state: PostTool) -> None:
        pass

    async def on_stop(self, state: OnStop) -> None:
        pass
