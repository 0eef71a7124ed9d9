"""The agents that ship with Runably. None names a model, since the host chooses the provider."""

from runably_agents import _prompts
from runably_agents._tool_names import CHANGING, LOOKING
from runably_models import AgentDefinition, ToolPolicy

CODE = "code"
COMPACTION = "compaction"

_RESEARCHERS = ("explore", "search", "fetch")


def _read_only(*without: str) -> ToolPolicy:
    """A deny list, so that the host's own read-only tools are offered too."""
    changing = (tool for tool in CHANGING if tool != "bash")  # It may run commands that only look.
    return ToolPolicy(deny=(*changing, *without), read_only=True)


BUILT_IN_AGENTS = (
    AgentDefinition(
        CODE,
        _prompts.CODE,
        "Implements and tests.",
    ),
    AgentDefinition(
        "plan",
        _prompts.PLAN,
        "Plans a change.",
        tools=_read_only(),
        delegates=(*_RESEARCHERS, "advisor"),
    ),
    AgentDefinition(
        "ask",
        _prompts.ASK,
        "Explains code.",
        tools=_read_only(),
        delegates=_RESEARCHERS,
    ),
    AgentDefinition(
        "explore",
        _prompts.EXPLORE,
        "Maps a codebase.",
        tools=_read_only("fetch", "agent", "ask_user"),
    ),
    AgentDefinition(
        "general",
        _prompts.GENERAL,
        "Any other task.",
    ),
    AgentDefinition(
        COMPACTION,
        _prompts.COMPACTION,
        "Writes the summary from which a long conversation goes on.",
        tools=ToolPolicy(allow=(), read_only=True),
    ),
    AgentDefinition(
        "search",
        _prompts.SEARCH,
        "Locates code.",
        tools=ToolPolicy(allow=LOOKING, deny=CHANGING, read_only=True),
    ),
    AgentDefinition(
        "fetch",
        _prompts.FETCH,
        "Reads given URLs.",
        # `read` pages through a result that was too long.
        tools=ToolPolicy(allow=("fetch", "read"), deny=CHANGING, read_only=True),
    ),
    AgentDefinition(
        "worker",
        _prompts.WORKER,
        "Exact, mechanical edits.",
        tools=ToolPolicy(deny=("fetch", "agent", "ask_user")),
    ),
    AgentDefinition(
        "smart",
        _prompts.SMART,
        "Hard bugs; slow.",
        reasoning_effort="high",
    ),
    AgentDefinition(
        "pilot",
        _prompts.PILOT,
        "Long unattended work.",
        tools=ToolPolicy(deny=("ask_user",)),
    ),
    AgentDefinition(
        "review",
        _prompts.REVIEW,
        "Finds faults in a change.",
        tools=_read_only("fetch", "agent", "ask_user"),
    ),
    AgentDefinition(
        "advisor",
        _prompts.ADVISOR,
        "Second opinion.",
        tools=_read_only("agent", "ask_user"),
    ),
)
