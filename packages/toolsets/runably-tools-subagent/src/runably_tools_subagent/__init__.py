"""The tool with which a Runably agent hands work to another."""

from runably_tools_subagent._tool import MAX_DEPTH, AgentTool, describe_agents

__all__ = ["MAX_DEPTH", "AgentTool", "describe_agents"]
