"""The system prompt. Nothing in it changes from run to run, so providers' caches hit."""

import sys

from runably_models import RunInfo, SystemPrompt


async def build_system_prompt(run: RunInfo) -> SystemPrompt:
    return SystemPrompt(tuple(filter(None, (run.agent.prompt, _environment(run)))))


def _environment(run: RunInfo) -> str:
    if not run.root:
        return ""
    return (
        f"The workspace is the folder {str(run.root)!r}, on {sys.platform}. "
        "Relative paths start there."
    )
