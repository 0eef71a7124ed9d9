"""Downloading a model in a process of its own, since a thread could not be stopped mid-request."""

import os
import re
import subprocess
import sys
import threading
import time
from collections.abc import Sequence

from runably_log import Component, get_logger

_log = get_logger(Component.TOOL)

_PASSED_ON = re.compile(
    r"PATH|HOME|USERPROFILE|SYSTEMROOT|TMPDIR|PYTHON(PATH|HOME)|XDG_CACHE_HOME|SSL_CERT_(FILE|DIR)"
    r"|(HTTPS?|ALL|NO)_PROXY|HF_(HOME|ENDPOINT|HUB_\w+|XET_\w+)",
    re.IGNORECASE,
)
_FIXED = {"HF_HUB_DISABLE_TELEMETRY": "1", "HF_HUB_DISABLE_IMPLICIT_TOKEN": "1"}


class Download:
    """One attempt, which starts at once. `arguments` are those of `_downloader`."""

    def __init__(self, model: str, arguments: Sequence[str]) -> None:
        self._model = model
        self._complaint = "it was stopped"
        self.percent = 0
        self.ended_at: float | None = None
        passed_on = {
            name: value for name, value in os.environ.items() if _PASSED_ON.fullmatch(name)
        }
        # -P, or a module in the current folder, which may be the workspace, could be imported.
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", f"{__package__}._downloader", *arguments],
            env=passed_on | _FIXED,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            errors="replace",
        )
        self._follower = threading.Thread(target=self._follow, name="code index", daemon=True)
        self._follower.start()

    @property
    def state(self) -> str:
        if self.ended_at is None:
            return f"{self._model} is being downloaded ({self.percent}%)."
        return f"{self._model} could not be downloaded: {self._complaint}"

    def wait(self, seconds: float) -> bool:
        self._follower.join(seconds)
        return not self._follower.is_alive()

    def stop(self) -> None:
        self._process.kill()
        self._follower.join()

    def _follow(self) -> None:
        with self._process as process:
            for line in map(str.strip, process.stdout or ()):
                if not line.isdecimal():
                    self._complaint = line[:300]
                elif int(line) != self.percent:
                    self.percent = int(line)
                    _log.info("%s", self.state)
            process.wait()  # Before its input is closed, which would end it.
        self.ended_at = time.monotonic()
