"""The tools of one run: the host's own, and what its toolsets have to offer at the moment."""

import asyncio
from collections.abc import Callable, Iterable, Sequence
from operator import attrgetter
from pathlib import Path
from typing import Any

from runably_event import SessionEvent, ToolsMissing
from runably_functions import ToolBox
from runably_log import Component, get_logger
from runably_loop._config import LoopConfig
from runably_loop._contained import contained
from runably_loop._on_demand import on_demand
from runably_loop._script_tools import bound, members_of
from runably_models import Message, RunInfo, ToolSpec, clean_text
from runably_tool import Offer, ProviderTool, ScriptTool, Tool, ToolContext, Toolset

_log = get_logger(Component.TOOL)
_spec = attrgetter("spec")


def missing_context(tools: Iterable[Tool], run: RunInfo) -> str | None:
    """Why a run with these tools cannot go on, if one needs a context and the run has none."""
    names = [tool.name for tool in tools if tool.requires_context] if run.context is None else []
    if not names:
        return None
    return f"The tool {names[0]!r} needs a context, which is never stored. Pass `context`."


class RunTools:
    """A toolset that fails costs only its own tools and notes."""

    def __init__(
        self,
        tools: ToolBox,
        run: RunInfo,
        emit: Callable[[SessionEvent], None],
        most: int = LoopConfig().max_tools,
    ) -> None:
        self._most = most
        self._tools = tools
        self._info = run
        self._emit = emit
        self._reported: set[str] = set()
        self._added: dict[str, Tool] = {}
        self._from_toolsets: list[tuple[Toolset, Tool]] = []
        self._take()

    @property
    def reads_files(self) -> bool:
        """Whether the model has the built-in `read`, and not just a tool of that name."""
        return "read" in self.offered and self.offered["read"].requires_workspace_root

    def add(self, tool: Tool) -> None:
        """Offer one of the loop's own for the rest of the run, whatever the agent's tools are."""
        if tool.name not in self.known:
            self._added[tool.name] = self.known[tool.name] = self.offered[tool.name] = tool
            # In one order however they came, or the next run's requests would miss the cache.
            others = [each for each in self._shown if each.name not in self._added]
            self._show(others + [self._added[name] for name in sorted(self._added)])

    def _show(self, tools: list[Tool]) -> None:
        self._shown = tools
        self.of_the_provider = {t.name: t for t in tools if isinstance(t, ProviderTool)}

    @property
    def specs(self) -> list[ToolSpec]:
        """What a request holds. The model finds the rest of those on offer by a search."""
        return [*map(_spec, self._shown)]

    async def refresh(self, messages: Sequence[Message]) -> None:
        if toolsets := self._tools.toolsets:
            offers = await asyncio.gather(*(self._offer(each, messages) for each in toolsets))
            pairs = zip(toolsets, offers, strict=True)
            tools = [(toolset, tool) for toolset, offer in pairs for tool in offer.tools]
            if [id(tool) for _, tool in tools] != [id(tool) for _, tool in self._from_toolsets]:
                self._from_toolsets = tools
                self._take()
            for problem in (problem for offer in offers for problem in offer.problems):
                self._report(problem)

    async def notes_on_write(self, path: Path, ctx: ToolContext[Any]) -> list[str]:
        notes: list[str] = []
        for toolset in self._tools.toolsets:
            try:
                with contained():
                    notes += filter(None, [await toolset.after_write(path, ctx)])
            except Exception:
                _log.exception("%s raised after a write", type(toolset).__name__)
        return notes

    def _take(self) -> None:
        info = self._info
        self.known = {tool.name: tool for tool in self._tools}
        for _, tool in self._from_toolsets:
            if self.known.setdefault(tool.name, tool) is not tool:
                self._report(f"A toolset's {tool.name!r} is left out, since that name is taken.")
        self.offered = {
            name: tool
            for name, tool in self.known.items()
            if info.agent.tools.offers(name) and (info.root or not tool.requires_workspace_root)
        }
        """Those that the model may call."""
        scripts = [tool for tool in self.offered.values() if isinstance(tool, ScriptTool)]
        members = {
            name for s in scripts for name in members_of(s, self.offered, self._from_toolsets)
        }
        direct = {name: tool for name, tool in self.offered.items() if name not in members}
        hidden, own = on_demand(direct, self.known, self._most)
        for script in scripts:
            name = script.name
            self.known[name] = direct[name] = bound(script, self.offered, members, hidden)
        self.wraps_calls = bool(own)
        self._show([tool for name, tool in direct.items() if name not in hidden] + own)
        for tool in own:
            self.known[tool.name] = self.offered[tool.name] = tool
        for tool in self._added.values():
            self.add(tool)

    async def _offer(self, toolset: Toolset, messages: Sequence[Message]) -> Offer:
        try:
            with contained():
                return await toolset.offer(self._info, messages)
        except Exception as error:
            _log.exception("%s raised", type(toolset).__name__)
            return Offer(problems=[f"{type(toolset).__name__} raised {error!r}."])

    def _report(self, problem: str) -> None:
        if problem not in self._reported:
            self._reported.add(problem)
            _log.warning("%s", problem)
            self._emit(ToolsMissing(self._info.conversation, clean_text(problem)))
