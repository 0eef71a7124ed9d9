"""Many hooks as one, and many sinks as one."""

from asyncio import CancelledError
from collections.abc import Callable, Iterable, Sequence
from inspect import isawaitable
from traceback import format_tb
from typing import cast

from runably_event import EventSink, SessionEvent
from runably_hooks import HookState, NoHooks, OnPrompt, OnReply, OnStop, PostTool, PreTool
from runably_log import Component, get_logger
from runably_loop import contained
from runably_models import HookError, InvalidInputError, clean_text

_log = get_logger(Component.ENGINE)

HOOK_NAMES = tuple(name for name in vars(NoHooks) if not name.startswith("_"))
_GUARDRAILS = ("on_prompt", "on_reply")


class HookChain:
    """Runs every hook, in order. One that raises leaves a fatal error, and the rest still run."""

    def __init__(self, hooks: Sequence[object]) -> None:
        self._methods = {name: (*methods_named(name, hooks),) for name in HOOK_NAMES}

    def has(self, name: str) -> bool:
        return bool(self._methods[name])

    async def on_prompt(self, state: OnPrompt) -> None:
        await self._each("on_prompt", state)

    async def on_reply(self, state: OnReply) -> None:
        await self._each("on_reply", state)

    async def pre_tool(self, state: PreTool) -> None:
        await self._each("pre_tool", state)

    async def post_tool(self, state: PostTool) -> None:
        await self._each("post_tool", state)

    async def on_stop(self, state: OnStop) -> None:
        await self._each("on_stop", state)

    async def _each(self, name: str, state: HookState) -> None:
        for owner, method in self._methods[name]:
            try:
                with contained():
                    if isawaitable(returned := method(state)):
                        returned = await returned
                if isinstance(state, OnPrompt | OnReply) and (cure := _misuse(state, returned)):
                    state.errors.append(HookError(f"The hook {owner}.{name} {cure}", fatal=True))
            except Exception as error:
                # A guardrail's exception may quote the very text that it was there to keep out.
                shown = type(error).__name__ if name in _GUARDRAILS else repr(error)
                message = clean_text(f"The hook {owner} raised {shown}.")
                if name in _GUARDRAILS:
                    _log.error("%s\n%s", message, "".join(format_tb(error.__traceback__)))
                else:
                    _log.exception(message)
                state.errors.append(HookError(message, fatal=True))


def _misuse(state: OnPrompt | OnReply, returned: object) -> str | None:
    """A guardrail that is written wrongly must not pass for one that found nothing."""
    if returned is not None and returned is not state:
        return "returned a value, which nothing reads. Set `state.text` or `state.refusal`."
    text, refusal = cast("tuple[object, object]", (state.text, state.refusal))
    if not (isinstance(text, str) and isinstance(refusal, str | None)):
        return "must leave a string in `state.text`, and a string or None in `state.refusal`."
    return None


def methods_named(name: str, hooks: Iterable[object]) -> list[tuple[str, Callable[..., object]]]:
    """Each with the name of its class. Those of `NoHooks` are left out, since they do nothing."""
    found = ((type(each).__name__, getattr(each, name, None)) for each in hooks)
    idle = getattr(NoHooks, name)
    return [(owner, m) for owner, m in found if m and getattr(m, "__func__", None) is not idle]


def check_spelling(hooks: object) -> None:
    """A misspelt guardrail would let everything through."""
    others = [name for name in dir(hooks) if name.startswith("on") and name not in HOOK_NAMES]
    for meant in _GUARDRAILS if others else ():
        from difflib import get_close_matches

        close = get_close_matches(meant, others, cutoff=0.85)
        if close and not methods_named(meant, [hooks]):
            owner = type(hooks).__name__
            raise InvalidInputError(f"{owner}.{close[0]} is no hook. Did you mean `{meant}`?")


class EventFanout:
    """Gives every sink every event. One that raises is logged, and changes nothing else."""

    def __init__(self, sinks: Iterable[EventSink]) -> None:
        self._sinks = tuple(sinks)

    def emit(self, event: SessionEvent) -> None:
        for sink in self._sinks:
            try:
                sink.emit(event)
            except (Exception, CancelledError, SystemExit):
                _log.exception("The sink %r raised", sink)
