"""The `edit` tool."""

from contextlib import suppress

from runably_models import InvalidInputError, JsonObject, Preview, ToolSpec, ToolSuccess, clean_text
from runably_tools_core._base import FileTool, parameters, path_parameter
from runably_tools_core._diff import Diff, unified_diff
from runably_tools_core._read_versions import ReadVersions
from runably_tools_core._replace import (
    MAX_LOADED_BYTES,
    Version,
    fingerprint_of,
    load_as_far_as_allowed,
    replace,
)
from runably_tools_core._substitute import Substitution
from runably_tools_core._target import Target
from runably_tools_core._text import require_text, to_bytes
from runably_tools_core._wording import counted, with_notes


class EditTool(FileTool):
    """Replaces exact text in a file, and leaves every other byte as it was."""

    name = "edit"
    spec = ToolSpec(
        name,
        "Change part of a text file by replacing old_string with new_string. Copy old_string "
        "exactly from what read showed, indentation included, without the line numbers. It must "
        "occur exactly once, so include a neighbouring line or two if need be, or set replace_all. "
        "Both strings are literal text. Use plain newlines: the file's own line ends are kept. "
        "Several edits to one file apply in the order you make them.",
        parameters(
            {
                "path": path_parameter("The file"),
                "old_string": {"type": "string", "description": "The text to replace."},
                "new_string": {
                    "type": "string",
                    "description": "The text to put in its place. Empty deletes it.",
                },
            },
            {
                "replace_all": {
                    "type": "boolean",
                    "description": "Replace every occurrence. Default: false.",
                }
            },
        ),
    )
    _read_only = False

    def _run(self, target: Target, arguments: JsonObject) -> ToolSuccess:
        edit = _Edit(target, arguments)
        change = replace(target, edit.apply)
        summary = f"Edited {target.name}: {counted(edit.places, 'replacement')}."
        diff = edit.diff(change.before, change.after)
        versions = {
            "previous": change.before.fingerprint(),
            "version": fingerprint_of(change.after),
        }
        data = diff.data(**versions) if target.may_read(target.path) else diff.data()
        return ToolSuccess(with_notes([summary], change.notes()), data)

    def _preview(self, target: Target, arguments: JsonObject) -> Preview:
        edit, current = _Edit(target, arguments), load_as_far_as_allowed(target)
        # Edits that were approved together do not void each other's approval.
        basis = ReadVersions(target).origin_of(current.fingerprint())
        if current.content is not None:
            # What fails now may work by its turn, once an earlier call has run.
            with suppress(InvalidInputError):
                return edit.diff(current, edit.apply(current)).preview(basis)
        return edit.diff_of_arguments().preview(basis)


class _Edit:
    def __init__(self, target: Target, arguments: JsonObject) -> None:
        self._target = target
        self._old: str = arguments["old_string"]
        self._new: str = arguments["new_string"]
        self._everywhere = bool(arguments.get("replace_all"))
        self.places = 0

    def apply(self, current: Version) -> bytes:
        name = self._target.name
        old, new = to_bytes(self._old, "old_string"), to_bytes(self._new, "new_string")
        if not old:
            raise InvalidInputError(
                "old_string is empty. Give the text to replace, or use write to make a file."
            )
        if old == new:
            raise InvalidInputError("old_string and new_string are the same. Change one of them.")
        if current.status is None:
            raise InvalidInputError(f"{name} does not exist. Use write to create it.")
        too_large = f"edit handles at most {MAX_LOADED_BYTES >> 20} MiB. Use another program."
        if current.content is None:
            raise InvalidInputError(f"{name} is too large: {too_large}")
        require_text(current.content, name)
        substitution = Substitution(current.content, old, new)
        readable = self._target.may_read(self._target.path)
        substitution.check(name, everywhere=self._everywhere, may_show=readable)
        self.places = substitution.places
        if len(current.content) + self.places * (len(new) - len(old)) > MAX_LOADED_BYTES:
            raise InvalidInputError(f"{name} would grow too large: {too_large}")
        return substitution.result()

    def diff(self, before: Version, after: bytes) -> Diff:
        if self._target.may_read(self._target.path):
            diff = unified_diff(self._target.name, before.content or b"", after)
            # A diff that was cut may have lost the very change, as in one enormous line.
            if diff.note is None:
                return diff
        return self.diff_of_arguments()

    def diff_of_arguments(self) -> Diff:
        old, new = (clean_text(f"{text}\n").encode() for text in (self._old, self._new))
        where = "every place where it stands" if self._everywhere else "its one place"
        diff = unified_diff(self._target.name, old, new)
        return diff.noting(f"Only the old and new text are shown. It is replaced in {where}.")
