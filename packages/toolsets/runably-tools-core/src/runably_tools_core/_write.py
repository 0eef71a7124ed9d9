"""The `write` tool."""

from runably_models import InvalidInputError, JsonObject, Preview, ToolSpec, ToolSuccess, clean_text
from runably_tools_core._base import FileTool, parameters, path_parameter
from runably_tools_core._diff import Diff, count_lines, unified_diff
from runably_tools_core._line_ends import in_style_of
from runably_tools_core._read_versions import ReadVersions
from runably_tools_core._replace import Version, fingerprint_of, load_as_far_as_allowed, replace
from runably_tools_core._target import Target
from runably_tools_core._text import is_binary, is_utf8, to_bytes
from runably_tools_core._wording import counted, with_notes


class WriteTool(FileTool):
    """Creates a file, or replaces all that one holds."""

    name = "write"
    spec = ToolSpec(
        name,
        "Create a file, or replace everything in one. Missing folders are made. Give all of the "
        "content, with its final newline. An existing file keeps its line ends, and is replaced "
        "only after you have read all of it; to change part of one, use edit instead.",
        parameters(
            {
                "path": path_parameter("The file"),
                "content": {"type": "string", "description": "The file's whole new text."},
            },
            {},
        ),
    )
    _read_only = False
    _creates = True

    def _run(self, target: Target, arguments: JsonObject) -> ToolSuccess:
        if arguments["path"].endswith("/"):
            raise InvalidInputError("The path ends in a slash. Name a file; its folders get made.")
        content = to_bytes(arguments["content"], "content")
        change = replace(target, lambda current: _new_content(target, current, content))
        versions = {"version": fingerprint_of(change.after)}
        if target.may_read(target.path):
            diff = _diff(target, change.before.content, change.after)
            versions["replaced"] = change.before.fingerprint()
        else:
            diff = _diff(target, None, content)
        verb = "Replaced" if change.before.status else "Created"
        summary = f"{verb} {target.name}: {counted(count_lines(content), 'line')}."
        return ToolSuccess(with_notes([summary], change.notes()), diff.data(**versions))

    def _preview(self, target: Target, arguments: JsonObject) -> Preview:
        current = load_as_far_as_allowed(target)
        content = in_style_of(current.content or b"", clean_text(arguments["content"]).encode())
        return _diff(target, current.content, content).preview(current.fingerprint())


def _new_content(target: Target, current: Version, content: bytes) -> bytes:
    if current.status is None or current.content is None:  # `replace` refuses one so large.
        return content
    name, version, read_versions = target.name, current.fingerprint(), ReadVersions(target)
    if not is_utf8(current.content):
        raise InvalidInputError(
            f"{name} is not UTF-8, so it was left as it is: its other bytes would be lost. "
            "Use edit on its ASCII text, or convert or remove the file first."
        )
    if read_versions.is_outdated(version):
        raise InvalidInputError(
            f"{name} has changed since you last read or wrote it, so it was left as it is. "
            "Read it again, and keep that change in what you write."
        )
    content = in_style_of(current.content, content)
    # Of a file that the call may not read, a person is told that all of it goes.
    shown = (version, Version(current.status, None).fingerprint())
    approved = target.approved is not None and target.approved.basis in shown
    if not (current.content in (b"", content) or approved or read_versions.knows_all_of(version)):
        raise InvalidInputError(
            f"{name} exists and you have not seen all of it, so it was left as it is. Read all of "
            "it, and write it in a later reply. Or change part of it with edit."
        )
    return content


def _diff(target: Target, old: bytes | None, new: bytes) -> Diff:
    if old is None or is_binary(old):
        diff = unified_diff(target.name, b"", new)
        return diff.noting("This replaces anything that the path holds now, which is not shown.")
    return unified_diff(target.name, old, new)
