"""The `agent` tool."""

from collections.abc import Iterable
from typing import Any

from runably_models import (
    AgentDefinition,
    EarlyAction,
    Ignore,
    JsonObject,
    RunablyError,
    SetDisplay,
    ToolFailure,
    ToolOutcome,
    ToolSpec,
    ToolWait,
)
from runably_tool import Tool, ToolContext

MAX_DEPTH = 3


class AgentTool(Tool):
    """Needs no approval, since each of the child's calls is checked as the parent's would be."""

    name = "agent"
    spec = ToolSpec(
        name,
        "Hand a self-contained task to another agent, and get its final answer. It sees none of "
        "this conversation, so say all that it needs and what to report. Several agent calls in "
        "a row run side by side, so give them work that does not overlap.",
        {
            "type": "object",
            "properties": {
                "agent": {"type": "string", "description": "The id of one of the listed agents."},
                "prompt": {"type": "string", "description": "The whole task."},
            },
            "required": ["agent", "prompt"],
            "additionalProperties": False,
        },
    )
    overlap_group = "agent"

    def is_read_only(self, arguments: JsonObject) -> bool:
        return True

    def on_early_param(self, name: str, value: Any) -> EarlyAction:
        return SetDisplay(value) if name == "agent" and isinstance(value, str) else Ignore()

    async def invoke(self, arguments: JsonObject, ctx: ToolContext[Any]) -> ToolOutcome:
        if ctx.answers:
            return ctx.answers[-1].result or ToolFailure(ctx.answers[-1].text)
        if ctx.depth >= MAX_DEPTH:
            return ToolFailure(f"Agents nest at most {MAX_DEPTH} deep. Do this work yourself.")
        if not arguments["prompt"].strip():
            return ToolFailure("The prompt is empty. Give the agent its whole task.")
        try:
            return ToolWait(await ctx.delegate(arguments["agent"], arguments["prompt"]))
        except RunablyError as error:
            return ToolFailure(f"The agent did not start. {error}")


def describe_agents(agents: Iterable[AgentDefinition]) -> str:
    """The section of the system prompt that goes with the tool."""
    lines = [f"- {agent.id}: {agent.description}" for agent in agents]
    return "\n".join(["Agents that the agent tool can hand work to:", *(lines or ["none"])])
