"""The system prompt. It holds no clock and nothing unordered, so providers' caches hit."""

import asyncio
import sys
from collections.abc import Callable
from pathlib import Path

from runably_log import Component, get_logger
from runably_models import RunInfo, SystemPrompt
from runably_prompt._instructions import Instructions


async def build_system_prompt(
    run: RunInfo, may_read: Callable[[Path], bool] = lambda path: True
) -> SystemPrompt:
    """The agent, the environment and the repository's instructions. No workspace means no I/O."""
    sections = [run.agent.prompt]
    if run.root:
        sections.append(_environment(run.root))
        found = await asyncio.to_thread(Instructions, run.root, run.home, may_read)
        sections += found.sections
        for problem in found.problems:
            get_logger(Component.SESSION).warning("%s", problem)
    return SystemPrompt(tuple(filter(None, sections)))


async def instruction_problems(
    root: Path, home: Path, may_read: Callable[[Path], bool]
) -> list[str]:
    """The files of instructions that a run in this folder would skip or cut, and why."""
    return (await asyncio.to_thread(Instructions, root, home, may_read)).problems


def _environment(root: Path) -> str:
    return (
        f"The workspace is the folder {str(root)!r}, on {sys.platform}. Relative paths start there."
    )
