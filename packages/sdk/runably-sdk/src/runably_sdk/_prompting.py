"""Composes a run's system prompt from the slices that have something to say."""

from collections.abc import Awaitable, Callable, Mapping
from pathlib import Path

from runably_models import AgentDefinition, AgentId, RunInfo, SystemPrompt
from runably_prompt import build_system_prompt
from runably_tool import ToolBox
from runably_tools_subagent import AgentTool, describe_agents


async def system_prompt(
    run: RunInfo,
    tools: ToolBox,
    *,
    delegates: Callable[[RunInfo], Awaitable[Mapping[AgentId, AgentDefinition]]],
    may_read: Callable[[RunInfo, Path], bool],
) -> SystemPrompt:
    sections = [*(await build_system_prompt(run)).sections]
    if isinstance(tools.get("agent"), AgentTool) and run.agent.tools.offers("agent"):
        sections.append(describe_agents((await delegates(run)).values()))
    return SystemPrompt(tuple(sections))
