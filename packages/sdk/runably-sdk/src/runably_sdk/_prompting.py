"""Composes a run's system prompt from the slices that have something to say."""

from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path

from msgspec import Struct

from runably_agents import AgentCatalog
from runably_disk import is_live_database
from runably_functions import ToolBox
from runably_models import CallInfo, ConversationId, PartId, RunInfo, SystemPrompt
from runably_prompt import build_system_prompt
from runably_tool import PermissionPort, PermissionRequest, Tool


class Prompter(Struct, frozen=True):
    agents: AgentCatalog
    permissions: PermissionPort
    opening: Callable[[ConversationId, Path], Awaitable[str]]

    async def __call__(self, run: RunInfo, tools: ToolBox) -> SystemPrompt:
        """The agent, the environment, instructions, skills, agents and the date."""

        def offered(kind: type[Tool]) -> bool:
            # By type, since a host may give the name to a tool of its own.
            return isinstance(tools.get(kind.name), kind) and run.agent.tools.offers(kind.name)

        readable = partial(self.may_read, run)
        sections = [*(await build_system_prompt(run, readable)).sections]
        if tools.get("skill"):  # Most programs have neither tool, and load neither.
            from runably_tools_skill import SkillTool, describe_skills, find_skills

            if offered(SkillTool):
                found = await find_skills(run.root, run.home, readable)
                sections.append(describe_skills(found.skills))
        if tools.get("agent"):
            from runably_tools_subagent import AgentTool, describe_agents

            if offered(AgentTool):
                sections.append(describe_agents((await self.agents.delegates(run)).values()))
        if run.root:
            sections.append(await self.opening(run.conversation, run.root))
        return SystemPrompt(tuple(filter(None, sections)))

    def may_read(self, run: RunInfo, path: Path) -> bool:
        """For what goes into a prompt: as for a call that was allowed nothing of its own."""
        request = PermissionRequest(CallInfo(run, PartId(""), ""), {}, None, read_only=True)
        return self.permissions.may_read(request, path) and not is_live_database(str(path))
