"""Git, run so that it only reads.

Nobody approves these commands, so nothing that a repository configures may start a program.
"""

import os
import subprocess
from collections.abc import Generator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, cast

from runably_models import ConfigurationError, RunablyError
from runably_tool import Cancellation

# No key is among these, and nothing that points Git at another repository or program.
_INHERITED = (
    "GIT_CONFIG_GLOBAL",
    "GIT_CONFIG_NOSYSTEM",
    "HOME",
    "PATH",
    "SYSTEMROOT",
    "USERPROFILE",
    "XDG_CONFIG_HOME",
)
_ENVIRONMENT = {
    "LC_ALL": "C",
    "GIT_ALLOW_PROTOCOL": "",  # A partial clone fetches what it lacks, by a command of its choice.
    "NOTHING": "",
}
_SETTINGS = (
    "core.fsmonitor=",
    f"core.hooksPath={os.devnull}",
    "core.quotePath=true",
    "core.bigFileThreshold=16m",
)
_DIFF = (
    "diff-index",  # Unlike `diff`, it never rewrites the index.
    "--patch",
    "--relative",
    "--no-renames",
    "--no-ext-diff",
    "--no-textconv",
    "--ignore-submodules=dirty",  # Looking inside would follow the submodule's own configuration.
    "--submodule=short",
)


class GitError(RunablyError):
    """Git could not tell what has changed."""


class Git:
    """Blocking. Paths are relative to `root`, and nothing outside it is reported."""

    def __init__(self, root: Path, cancellation: Cancellation) -> None:
        self._root = root
        self._cancellation = cancellation
        self._options = [f for setting in _SETTINGS for f in ("-c", setting)]
        if self._read("rev-parse", "--is-inside-work-tree").strip() != b"true":
            raise GitError(f"{root} is not in a Git working tree. Review a folder that is.")
        # Filters have no switch, so each is emptied. `-c` could not name one that has an "=".
        for key in dict.fromkeys(self._names("config", "--list", "--name-only")):
            if key.startswith("filter."):
                self._options.append(f"--config-env={key}=NOTHING")

    def untracked(self) -> list[str]:
        return self._names("ls-files", "--others", "--exclude-standard")

    @contextmanager
    def patch(self) -> Generator[IO[bytes]]:
        """The tracked files as they are, against the last commit or, with none yet, nothing."""
        base = self._read("rev-parse", "--revs-only", "HEAD").strip()
        base = base or self._read("hash-object", "-t", "tree", "--stdin").strip()
        with self._run(*_DIFF, base.decode(), "--") as output:
            yield output

    def _names(self, *arguments: str) -> list[str]:
        return os.fsdecode(self._read(*arguments, "-z")).split("\0")[:-1]

    def _read(self, *arguments: str) -> bytes:
        with self._run(*arguments) as output:
            return output.read()

    @contextmanager
    def _run(self, *arguments: str) -> Generator[IO[bytes]]:
        inherited = {name: os.environ[name] for name in _INHERITED if name in os.environ}
        with TemporaryFile() as errors:
            try:
                process = subprocess.Popen(
                    ["git", "-C", self._root, *self._options, *arguments],
                    stdin=subprocess.DEVNULL,
                    stdout=subprocess.PIPE,
                    stderr=errors,
                    env=inherited | _ENVIRONMENT,
                )
            except FileNotFoundError as error:
                raise ConfigurationError(
                    "`git` is not on PATH. Install Git 2.31 or later."
                ) from error
            stop_listening = self._cancellation.on_cancel(lambda _: process.kill())
            with process:
                yield cast("IO[bytes]", process.stdout)
            stop_listening()
            if process.returncode:
                errors.seek(0)
                said = errors.read(1000).decode(errors="replace").strip()
                raise GitError(f"Git cannot read the changes in {self._root}. It says: {said}")
