"""Composes a run's system prompt from the slices that have something to say."""

from collections.abc import Awaitable, Callable, Mapping
from functools import partial
from pathlib import Path

from runably_functions import ToolBox
from runably_models import AgentDefinition, AgentId, ConversationId, RunInfo, SystemPrompt
from runably_prompt import build_system_prompt
from runably_tool import Tool
from runably_tools_skill import SkillTool, describe_skills, find_skills
from runably_tools_subagent import AgentTool, describe_agents


async def system_prompt(
    run: RunInfo,
    tools: ToolBox,
    *,
    delegates: Callable[[RunInfo], Awaitable[Mapping[AgentId, AgentDefinition]]],
    may_read: Callable[[RunInfo, Path], bool],
    opening: Callable[[ConversationId, Path], Awaitable[str]],
) -> SystemPrompt:
    """The agent, the environment, instructions, skills, agents and the date."""

    def offered(kind: type[Tool]) -> bool:
        # By type, since a host may give the name to a tool of its own.
        return isinstance(tools.get(kind.name), kind) and run.agent.tools.offers(kind.name)

    readable = partial(may_read, run)
    sections = [*(await build_system_prompt(run, readable)).sections]
    if offered(SkillTool):
        sections.append(describe_skills((await find_skills(run.root, run.home, readable)).skills))
    if offered(AgentTool):
        sections.append(describe_agents((await delegates(run)).values()))
    if run.root:
        sections.append(await opening(run.conversation, run.root))
    return SystemPrompt(tuple(filter(None, sections)))
