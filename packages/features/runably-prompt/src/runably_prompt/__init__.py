"""Builds the system prompt of a Runably agent."""

from runably_prompt._prompt import build_system_prompt, instruction_problems
from runably_prompt._start import describe_start

__all__ = ["build_system_prompt", "describe_start", "instruction_problems"]
