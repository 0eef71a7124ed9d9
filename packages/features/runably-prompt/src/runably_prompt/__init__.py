"""Builds the system prompt of a Runably agent."""

from runably_prompt._prompt import build_system_prompt, instruction_problems

__all__ = ["build_system_prompt", "instruction_problems"]
