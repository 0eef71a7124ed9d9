"""Where people keep instructions, agents, skills and templates. Of two places, the first wins."""

import os
from pathlib import Path

INSTRUCTION_NAMES = ("agents.md", "claude.md")
"""In lower case. A file may have its name in any."""

_SHARED_FOLDERS = (".agents", ".claude")
PROJECT_FOLDERS = (".runably", *_SHARED_FOLDERS)


def personal_folders() -> list[Path]:
    """Those that other coding agents read too. They come after Runably's own home folder."""
    user = Path(os.path.expanduser("~"))  # noqa: PTH111 (`Path.home` raises where there is none.)
    return [user / name for name in _SHARED_FOLDERS if user.is_absolute()]
