"""Folds plugins into the ports that runs share."""

from collections.abc import Iterable
from typing import Protocol, Self

from msgspec.structs import replace

from runably_engine._chains import HOOK_NAMES, EventFanout, HookChain, check_spelling
from runably_event import EventSink
from runably_functions import ToolBox, ToolLike
from runably_hooks import LoopHooks
from runably_loop import LoopPorts, NextTurn, TurnPreparer
from runably_models import InvalidInputError


class Registry:
    """What runs are made of. Things of one kind take effect in the order they were added."""

    def __init__(self) -> None:
        self.tools = ToolBox()
        self.hooks: list[LoopHooks] = []
        self.sinks: list[EventSink] = []
        self.preparers: list[TurnPreparer] = []

    def add_tools(self, tools: Iterable[ToolLike]) -> None:
        self.tools += ToolBox(tools)

    def add_hooks(self, hooks: LoopHooks) -> None:
        if isinstance(hooks, type) or not any(hasattr(hooks, name) for name in HOOK_NAMES):
            raise InvalidInputError(
                f"{hooks!r} has no hooks. Give an instance of a class with any of the methods "
                f"{', '.join(HOOK_NAMES)}, as in `class Guard(NoHooks)` and `hooks=[Guard()]`."
            )
        check_spelling(hooks)
        self.hooks.append(hooks)

    def add_sink(self, sink: EventSink) -> None:
        self.sinks.append(sink)

    def add_preparer(self, preparer: TurnPreparer) -> None:
        self.preparers.append(preparer)


class Plugin(Protocol):
    """A named bundle of additions to the engine."""

    @property
    def name(self) -> str: ...

    def register(self, registry: Registry) -> None: ...


class _Flush:
    """Goes before a host's preparers, since one may show the history to a model."""

    async def prepare(self, turn: NextTurn) -> None:
        await turn.flush()


class EngineBuilder:
    """A mistake is raised by the call that makes it, so that building cannot fail."""

    def __init__(self) -> None:
        self.registry = Registry()
        self._plugins: set[str] = set()

    def with_plugin(self, plugin: Plugin) -> Self:
        if plugin.name in self._plugins:
            raise InvalidInputError(f"The plugin {plugin.name!r} was added already. Add it once.")
        self._plugins.add(plugin.name)
        plugin.register(self.registry)
        return self

    def ports(self, ports: LoopPorts, last: Iterable[TurnPreparer]) -> LoopPorts:
        """The registry's hooks, sinks and preparers follow any in `ports`.

        `last` are the preparers that must see the request as all the others have left it.
        """
        registry = self.registry
        hooks = HookChain([ports.hooks, *registry.hooks])
        hosts = [_Flush(), *registry.preparers] if registry.preparers else []
        return replace(
            ports,
            hooks=hooks,
            hooks_calls=hooks.has("pre_tool") or hooks.has("post_tool"),
            guards_replies=hooks.has("on_reply"),
            sink=EventFanout([ports.sink, *registry.sinks]),
            preparers=(*ports.preparers, *hosts, *last),
        )
