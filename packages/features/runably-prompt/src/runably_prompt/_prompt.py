"""The system prompt. It holds no clock and nothing unordered, so providers' caches hit."""

import asyncio
import sys
from collections.abc import Callable
from pathlib import Path

from runably_models import RunInfo, SystemPrompt
from runably_prompt._instructions import instructions


async def build_system_prompt(
    run: RunInfo, may_read: Callable[[Path], bool] = lambda path: True
) -> SystemPrompt:
    """The agent, the environment and the repository's instructions. No workspace means no I/O."""
    sections = [run.agent.prompt]
    if run.root:
        sections.append(_environment(run.root))
        sections += await asyncio.to_thread(instructions, run.root, may_read)
    return SystemPrompt(tuple(filter(None, sections)))


def _environment(root: Path) -> str:
    return (
        f"The workspace is the folder {str(root)!r}, on {sys.platform}. Relative paths start there."
    )
