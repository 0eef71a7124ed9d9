"""How an undo can end."""

from msgspec import Struct

from runably_models import ConflictError, RunablyError


class UndoResult(Struct, frozen=True):
    """The files that an undo or a redo changed, as absolute paths, in order."""

    restored: tuple[str, ...] = ()
    removed: tuple[str, ...] = ()
    note: str = (
        "Only changes that were made through file tools were undone. Shell commands are not "
        "covered: whatever they did, to files or anything else, still stands."
    )


class UndoConflictError(ConflictError):
    """Undoing would overwrite what someone else did to `paths`."""

    def __init__(self, paths: tuple[str, ...]) -> None:
        super().__init__(paths)
        self.paths = paths

    def __str__(self) -> str:
        return (
            "Nothing was undone, because a person, a shell command or another program has also "
            f"changed {', '.join(map(repr, self.paths))}. Put back what the agent left there, or "
            "undo only what it did after that change."
        )


class UndoUnsafeError(ConflictError):
    """Undoing would remove `paths`, which may hold the only copy of what a command removed."""

    def __init__(self, paths: tuple[str, ...]) -> None:
        super().__init__(paths)
        self.paths = paths

    def __str__(self) -> str:
        return (
            f"Nothing was undone, because it would remove {', '.join(map(repr, self.paths))}, and "
            "a command ran that cannot be undone. If that moved or deleted something, this may be "
            "the only copy. Check, and then force the undo. A redo brings the files back."
        )


class UndoFailedError(RunablyError):
    """The file system refused a step. No file is half written."""

    def __str__(self) -> str:
        return f"The undo did not finish ({self.args[0]}). Mend that, and run the same undo again."
