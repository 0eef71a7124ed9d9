"""The `write` tool."""

from runably_models import InvalidInputError, JsonObject, Preview, ToolSpec, ToolSuccess, clean_text
from runably_tools_core._base import FileTool, parameters, path_parameter
from runably_tools_core._diff import Diff, count_lines, unified_diff
from runably_tools_core._replace import Version, fingerprint_of, load_as_far_as_allowed, replace
from runably_tools_core._sightings import Sightings
from runably_tools_core._target import Target
from runably_tools_core._text import is_binary, to_bytes
from runably_tools_core._wording import counted, with_notes


class WriteTool(FileTool):
    """Creates a file, or replaces all that one holds."""

    name = "write"
    spec = ToolSpec(
        name,
        "Create a file, or replace everything in one. Missing folders are made. The content is "
        "saved exactly as given, in UTF-8, so give all of it, with its final newline. Read an "
        "existing file before you replace it; to change part of one, use edit instead.",
        parameters(
            {
                "path": path_parameter("The file"),
                "content": {"type": "string", "description": "The file's whole new text."},
            },
            {},
        ),
    )
    _read_only = False

    def _run(self, target: Target, arguments: JsonObject) -> ToolSuccess:
        if arguments["path"].endswith("/"):
            raise InvalidInputError("The path ends in a slash. Name a file; its folders get made.")
        content = to_bytes(arguments["content"], "content")
        change = replace(target, lambda current: _unless_changed(target, current, content))
        Sightings(target).note_seen(fingerprint_of(content))
        old = change.before.content if target.may_read(target.path) else None
        notes = change.notes()
        if old and b"\r\n" in old and b"\n" in content and b"\r\n" not in content:
            notes.append("Its lines ended in CRLF, and now end in LF.")
        verb = "Replaced" if change.before.status else "Created"
        summary = f"{verb} {target.name}: {counted(count_lines(content), 'line')}."
        return ToolSuccess(with_notes([summary], notes), _diff(target, old, content).data())

    def _preview(self, target: Target, arguments: JsonObject) -> Preview:
        content = clean_text(arguments["content"]).encode()
        current = load_as_far_as_allowed(target)
        return _diff(target, current.content, content).preview(current.fingerprint())


def _unless_changed(target: Target, current: Version, content: bytes) -> bytes:
    if current.status and Sightings(target).last_seen() not in (None, current.fingerprint()):
        raise InvalidInputError(
            f"{target.name} has changed since you last read or wrote it, so it was left as it is. "
            "Read it again, and keep that change in what you write."
        )
    return content


def _diff(target: Target, old: bytes | None, new: bytes) -> Diff:
    if old is None or is_binary(old):
        diff = unified_diff(target.name, b"", new)
        return diff.noting("This replaces anything that the path holds now, which is not shown.")
    return unified_diff(target.name, old, new)
