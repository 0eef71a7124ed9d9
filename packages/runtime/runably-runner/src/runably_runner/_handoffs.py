"""Which agent takes a conversation's next turn, and with what instructions."""

from collections.abc import Sequence
from inspect import isawaitable
from typing import Any

from msgspec.structs import replace

from runably_functions import ToolBox
from runably_loop import Journal
from runably_models import (
    AgentDefinition,
    ConfigurationError,
    InstructionsSet,
    JsonObject,
    ToolOutcome,
    ToolSpec,
    ToolSuccess,
    clean_text,
)
from runably_runner._options import BY_FUNCTION
from runably_runner._planner import Plan, Planner
from runably_tool import Tool, ToolContext


class HandoffTool(Tool):
    name = "handoff"
    on_demand = False

    def __init__(self, agents: Sequence[AgentDefinition]) -> None:
        listed = "".join(f"\n- {agent.id}: {agent.description or agent.id}" for agent in agents)
        self.spec = ToolSpec(
            self.name,
            f"Pass the conversation on to another agent, who answers from here on.{listed}",
            {
                "type": "object",
                "properties": {
                    "agent": {"type": "string", "enum": [agent.id for agent in agents]},
                    "reason": {"type": "string", "description": "What that agent should know."},
                },
                "required": ["agent"],
                "additionalProperties": False,
            },
        )

    def is_read_only(self, arguments: JsonObject) -> bool:
        return True

    async def invoke(self, arguments: JsonObject, ctx: ToolContext[Any]) -> ToolOutcome:
        agent = arguments["agent"]
        return ToolSuccess(f"The agent {agent!r} has the conversation now.", handoff=agent)


async def plan_next_turn(planner: Planner, first: Plan, leased: Journal) -> Plan:
    """`first` is for the agent that the host chose. This one is ready to drive."""
    plan, handed_to = first, leased.transcript.handed_to
    if handed_to not in (None, first.info.agent.id):
        plan = await planner.plan_specialist(first, handed_to)
    plan = await planner.connect(await with_handoffs(planner, plan, first.info.agent))
    agent = plan.info.agent
    if (text := await _instructions(planner, plan, leased)) is not None:
        agent = replace(agent, prompt="\n\n".join(filter(None, [agent.prompt, text])))
    return await planner.instruct(replace(plan, info=replace(plan.info, agent=agent)))


async def with_handoffs(planner: Planner, plan: Plan, first: AgentDefinition) -> Plan:
    """A subagent hands nothing on, since the next agent would escape its parent's limits."""
    info = plan.info
    if info.parent or not (agent := info.agent).handoffs:
        return plan
    known = {**await planner.agents.visible(info.session, info.trusted_files), first.id: first}
    if missing := [name for name in agent.handoffs if name not in known]:
        raise ConfigurationError(
            f"The agent {agent.id!r} hands off to {missing[0]!r}, and there is no such agent. "
            "Give it to `with_agents`, or to the `Agent` among its `agents`."
        )
    tool = HandoffTool([known[name] for name in agent.handoffs])
    if agent.tools.allow is not None:
        agent = replace(agent, tools=replace(agent.tools, allow=(*agent.tools.allow, tool.name)))
    return replace(plan, info=replace(info, agent=agent), tools=plan.tools | ToolBox([tool]))


async def _instructions(planner: Planner, plan: Plan, leased: Journal) -> str | None:
    """A function is asked once for each prompt, so that a provider's cache lasts through it."""
    transcript, agent = leased.transcript, plan.info.agent
    function = planner.instructions.get(agent.id)
    if agent == BY_FUNCTION and callable(system := plan.options.get("system")):
        function = system
    if function and transcript.run_is_open and agent.id not in transcript.instructed:
        text = function(plan.info.context)
        text = await text if isawaitable(text) else text
        if not isinstance(text, str):  # pyright: ignore[reportUnnecessaryIsInstance]
            raise ConfigurationError(f"Instructions must be text, not {type(text).__name__}.")
        leased.record(InstructionsSet(agent.id, clean_text(text)))
    return transcript.instructions.get(agent.id) if function or not agent.prompt else None
