"""What a server has said of its own accord, and the answers to its own questions."""

from pathlib import Path
from typing import Any, cast

import msgspec

from runably_models import JsonObject
from runably_tools_lsp._errors import RefusedError
from runably_tools_lsp._protocol import METHOD_NOT_FOUND, Published, folders, path_of

_PULL = "textDocument/diagnostic"


class News:
    def __init__(self, root: Path, settings: JsonObject) -> None:
        self.pulls = False
        """Whether diagnostics can be asked for."""
        self.versioned = False
        """Whether it says which version of a file its diagnostics are for."""
        self.published: dict[Path | None, Published] = {}
        self.jobs: set[object] = set()
        """The work in progress, such as loading the project."""
        self.jobs_begun = 0
        self._root = root
        self._settings = settings

    def hear(self, method: str, params: Any) -> None:
        match method, params:
            case "textDocument/publishDiagnostics", _:
                published = msgspec.convert(params, Published)
                self.versioned |= published.version is not None
                self.published[path_of(published.uri)] = published
            case "$/progress", {"token": str(token) | int(token), "value": {"kind": "begin"}}:
                self.jobs.add(token)
                self.jobs_begun += 1
            case "$/progress", {"token": str(token) | int(token), "value": {"kind": "end"}}:
                self.jobs.discard(token)
            case "experimental/serverStatus", {"quiescent": bool(quiescent)}:
                (self.jobs.discard if quiescent else self.jobs.add)(method)
            case _:
                pass

    def answer(self, method: str, params: Any) -> object:
        match method:
            case "workspace/configuration":
                return [self._setting(item.get("section")) for item in params["items"]]
            case "workspace/workspaceFolders":
                return folders(self._root)
            case "client/registerCapability":
                self.pulls |= any(each["method"] == _PULL for each in params["registrations"])
                return None
            case (
                "client/unregisterCapability"
                | "window/showMessageRequest"
                | "window/workDoneProgress/create"
                | "workspace/diagnostic/refresh"
            ):
                return None
            case _:  # Such as `workspace/applyEdit`: no server gets to change a file.
                raise RefusedError(f"This client has no {method}.", METHOD_NOT_FOUND)

    def _setting(self, section: str | None) -> object:
        value: object = self._settings
        for key in section.split(".") if section else ():
            value = _child(value, key)
        return value


def _child(value: object, key: str) -> object:
    return cast(JsonObject, value).get(key) if isinstance(value, dict) else None
