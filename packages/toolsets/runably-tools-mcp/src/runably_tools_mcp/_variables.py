"""Fills variables into a server's settings, and keeps their values out of what is said of it."""

import os
import re
from collections.abc import Mapping
from pathlib import Path

from runably_models import lazy_regex
from runably_tools_mcp._errors import McpError

_VARIABLE = lazy_regex(r"\$\{(?:env:)?((?:input:)?[A-Za-z_][\w.-]*|/)(?::-([^{}]*))?\}")
_WORKSPACE = ("workspaceFolder", "workspaceRoot", "CLAUDE_PROJECT_DIR")
_SHORTEST_SECRET = 6
_CONTROL = lazy_regex(r"\x1b\[[0-9;]*m|[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def names_the_workspace(settings: str) -> bool:
    return any(found[1].startswith(_WORKSPACE) for found in _VARIABLE.finditer(settings))


class Variables:
    def __init__(self, root: Path | None) -> None:
        self._root = root
        self._names: dict[str, str] = {}

    def expand(self, text: str) -> str:
        return _VARIABLE.sub(self._value, text)

    def expand_secrets(self, texts: Mapping[str, str]) -> dict[str, str]:
        """For headers and a server's environment, where a secret may also be written out."""
        values = {name: self.expand(text) for name, text in texts.items()}
        for name, value in values.items():
            self._note(value.removeprefix("Bearer "), name)
        return values

    def presentable(self, text: str) -> str:
        """A server's words, with names in place of secrets, and nothing that steers a terminal."""
        text = _CONTROL.sub("", text)
        for value in sorted(self._names, key=len, reverse=True):
            text = text.replace(value, f"${{{self._names[value]}}}")
        return text

    def _value(self, found: re.Match[str]) -> str:
        name, default = found[1], found[2]
        if (place := self._places().get(name)) is not None:
            return place
        if name.startswith("input:"):  # An editor would ask for it, and a run cannot.
            name = re.sub(r"\W", "_", name.removeprefix("input:")).upper()
        value = os.environ.get(name)
        if not value and default is not None:
            return default
        if value is None:
            raise McpError(f"It needs the environment variable {name}, which is not set.")
        self._note(value, name)
        return value

    def _places(self) -> dict[str, str]:
        root = self._root or Path.cwd()
        return {
            **dict.fromkeys(_WORKSPACE, str(root)),
            **dict.fromkeys(("pathSeparator", "/"), os.sep),
            "workspaceFolderBasename": root.name,
            "userHome": str(Path.home()),
        }

    def _note(self, value: str, name: str) -> None:
        if len(value.strip()) >= _SHORTEST_SECRET:
            self._names.setdefault(value.strip(), name)
