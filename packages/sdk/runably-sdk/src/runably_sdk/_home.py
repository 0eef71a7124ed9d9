"""The folder where Runably keeps what belongs to the user and not to a project."""

import os
from pathlib import Path


def runably_home() -> Path:
    """RUNABLY_HOME, or else the platform's folder for a user's data. It may not exist yet."""
    if chosen := os.environ.get("RUNABLY_HOME", "").strip():
        return Path(chosen).expanduser().absolute()

    from platformdirs import user_data_path

    return user_data_path("runably", appauthor=False)
