"""The `list` tool."""

from itertools import islice

from runably_models import InvalidInputError, JsonObject, ToolData, ToolSpec, ToolSuccess
from runably_tools_core._base import FileTool, parameters, path_parameter
from runably_tools_core._glob import GLOB_PARAMETER, Glob
from runably_tools_core._omissions import Omissions
from runably_tools_core._target import Target
from runably_tools_core._walk import Kind, Walk
from runably_tools_core._wording import with_notes

_MAX_ENTRIES = 500
_SUFFIXES = {Kind.FILE: "", Kind.FOLDER: "/", Kind.LINK: " (link)", Kind.SPECIAL: " (special)"}


class ListTool(FileTool):
    """One level of a folder or, with a glob, what matches at any depth."""

    name = "list"
    spec = ToolSpec(
        name,
        "List what is in a folder, or find files by name. Without glob it shows one level; with "
        "glob it shows every match at any depth. Folders end in a slash. What Git ignores is left "
        f"out, unless you give it as path. It stops at {_MAX_ENTRIES} entries. "
        "To find files by what they hold, use search.",
        parameters({}, {"path": path_parameter("The folder (default: .)"), "glob": GLOB_PARAMETER}),
    )

    def _run(self, target: Target, arguments: JsonObject) -> ToolSuccess:
        if target.path.is_file():
            raise InvalidInputError(f"{target.name} is a file, not a folder. Use read to see it.")
        glob = Glob(arguments["glob"]) if arguments.get("glob") else None
        omissions = Omissions()
        walk = Walk(target, glob, glob is not None, omissions, target.stop_if_cancelled)
        found = [(target.name_of(path), kind) for path, kind in islice(walk, _MAX_ENTRIES + 1)]
        if len(found) > _MAX_ENTRIES:
            found.pop()
            omissions.stop(
                f"Stopped at {_MAX_ENTRIES} entries. For the rest, narrow the path or the glob."
            )
        rows = [name + _SUFFIXES[kind] for name, kind in found]
        entries = [{"path": name, "kind": kind.value} for name, kind in found]
        return ToolSuccess(
            with_notes(rows or [_nothing(glob, omissions)], omissions.notes()),
            ToolData("tree", {"path": target.name, "entries": entries, **omissions.data()}),
        )


def _nothing(glob: Glob | None, omissions: Omissions) -> str:
    if omissions.incomplete:
        return "There is nothing to show in the part that could be listed."
    if glob:
        return "Nothing matches the glob. One with a slash is matched from path."
    return "There is nothing to show in this folder."
