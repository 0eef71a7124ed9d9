"""Many hooks as one, and many sinks as one."""

from asyncio import CancelledError
from collections.abc import Awaitable, Callable, Iterable

from runably_event import EventSink, SessionEvent
from runably_hooks import HookState, LoopHooks, OnStop, PostTool, PreTool
from runably_log import Component, get_logger
from runably_loop import contained
from runably_models import HookError, clean_text

_log = get_logger(Component.ENGINE)


class HookChain:
    """Runs every hook, in order. One that raises leaves a fatal error, and the rest still run."""

    def __init__(self, hooks: Iterable[LoopHooks]) -> None:
        self._hooks = tuple(hooks)

    async def pre_tool(self, state: PreTool) -> None:
        await self._each(state, lambda hooks: hooks.pre_tool(state))

    async def post_tool(self, state: PostTool) -> None:
        await self._each(state, lambda hooks: hooks.post_tool(state))

    async def on_stop(self, state: OnStop) -> None:
        await self._each(state, lambda hooks: hooks.on_stop(state))

    async def _each(self, state: HookState, call: Callable[[LoopHooks], Awaitable[None]]) -> None:
        for hooks in self._hooks:
            try:
                with contained():
                    await call(hooks)
            except Exception as error:
                message = clean_text(f"The hook {type(hooks).__name__} raised {error!r}.")
                _log.exception(message)
                state.errors.append(HookError(message, fatal=True))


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
