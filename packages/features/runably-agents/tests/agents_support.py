"""A catalog on a real folder and store."""

from runably_agents import BUILT_IN_AGENTS, AgentCatalog
from runably_models import Session
from runably_storage_memory import MemoryStorage

SESSION = Session("session", "workspace")
SHIPPED = {agent.id: agent for agent in BUILT_IN_AGENTS}


def catalog_of(folder, *agents, store=None, tools=(), files=None):
    for name, content in (files or {}).items():
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return AgentCatalog(agents, store or MemoryStorage(), folder, tools)


def markdown(*settings, prompt="Do it."):
    return "\n".join(["---", *settings, "---", prompt, ""])
