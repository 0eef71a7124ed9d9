"""The agents that ship with Runably. None names a model, since the host chooses the provider."""

from runably_agents import _prompts
from runably_agents._tool_names import CHANGING, LOOKING
from runably_models import AgentDefinition, AgentId, ToolPolicy

CODE = AgentId("code")
COMPACTION = AgentId("compaction")

_RESEARCHERS = (AgentId("explore"), AgentId("search"), AgentId("fetch"))


def _read_only(*without: str) -> ToolPolicy:
    """A deny list, so that the host's own read-only tools are offered too."""
    return ToolPolicy(deny=(*CHANGING, *without), read_only=True)


BUILT_IN_AGENTS = (
    AgentDefinition(
        CODE,
        _prompts.CODE,
        "Implements a feature or fixes a bug in the workspace, and tests the change.",
    ),
    AgentDefinition(
        AgentId("plan"),
        _prompts.PLAN,
        "Studies the code and returns a step-by-step plan for a change. Read-only.",
        tools=_read_only(),
        delegates=(*_RESEARCHERS, AgentId("advisor")),
    ),
    AgentDefinition(
        AgentId("ask"),
        _prompts.ASK,
        "Answers a specific question about how the code works, with evidence. Read-only.",
        tools=_read_only(),
        delegates=_RESEARCHERS,
    ),
    AgentDefinition(
        AgentId("explore"),
        _prompts.EXPLORE,
        "Maps an unfamiliar codebase or area: its parts, flows and conventions. Read-only.",
        tools=_read_only("fetch", "agent", "ask_user"),
    ),
    AgentDefinition(
        AgentId("general"),
        _prompts.GENERAL,
        "Does a self-contained task that fits no other agent, with every tool.",
    ),
    AgentDefinition(
        COMPACTION,
        _prompts.COMPACTION,
        "Writes the summary from which a long conversation goes on.",
        tools=ToolPolicy(allow=(), read_only=True),
    ),
    AgentDefinition(
        AgentId("search"),
        _prompts.SEARCH,
        "Finds where something is defined or used in the workspace, as path:line. Read-only.",
        tools=ToolPolicy(allow=LOOKING, deny=CHANGING, read_only=True),
    ),
    AgentDefinition(
        AgentId("fetch"),
        _prompts.FETCH,
        "Answers a question from web pages, with sources. Give it addresses to start from.",
        # `read` pages through a result that was too long.
        tools=ToolPolicy(allow=("fetch", "read"), deny=CHANGING, read_only=True),
    ),
    AgentDefinition(
        AgentId("worker"),
        _prompts.WORKER,
        "Makes mechanical edits, such as a rename across files. Give it exact instructions.",
        tools=ToolPolicy(deny=("fetch", "agent", "ask_user")),
    ),
    AgentDefinition(
        AgentId("smart"),
        _prompts.SMART,
        "Reasons through a hard bug or design, with every tool. Slow: use it after a plain "
        "attempt has failed, and say what was tried.",
        reasoning_effort="high",
    ),
    AgentDefinition(
        AgentId("pilot"),
        _prompts.PILOT,
        "Carries a long task of many steps to its end without asking questions. Give it the goal "
        "and how to tell that it is met.",
        tools=ToolPolicy(deny=("ask_user",)),
    ),
    AgentDefinition(
        AgentId("review"),
        _prompts.REVIEW,
        "Finds the faults in a change, worst first. Read-only and cannot run git, so give it the "
        "diff or the files.",
        tools=_read_only("fetch", "agent", "ask_user"),
    ),
    AgentDefinition(
        AgentId("advisor"),
        _prompts.ADVISOR,
        "Gives a second opinion on a plan, diagnosis or decision. Give it the goal and your "
        "reasoning. Read-only.",
        tools=_read_only("agent", "ask_user"),
    ),
)
