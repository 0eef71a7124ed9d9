"""What an undo or a redo did, for people."""

from runably_cli._text import as_people_write, one_line
from runably_sdk import UndoResult


def lines_of(result: UndoResult) -> list[str]:
    changes = {"Restored": result.restored, "Removed": result.removed}
    return [
        one_line(f"{verb} {as_people_write(path)}") for verb in changes for path in changes[verb]
    ]
