"""Putting files back: all are checked, then all are made ready, and only then is any replaced.

A record says what a call was about to do, and nothing says whether it did. So a file is judged by
its versions alone. If each one that it was seen in is either the original or one that the calls
wrote, then restoring the original loses nobody's work. That one rule also covers a change that was
never made, and an undo that was cut short.
"""

from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import TypeVar

from runably_plumbing import run_to_end
from runably_snapshots import _files
from runably_snapshots._results import UndoConflictError, UndoFailedError, UndoResult
from runably_snapshots._undo_log import Change
from runably_storage import AttachmentStore
from runably_tool import run_in_thread

T = TypeVar("T")


class _History:
    """The changes to one file, oldest first."""

    def __init__(self, changes: Sequence[Change]) -> None:
        self.changes = changes
        self.first = first = changes[0]
        self.path = Path(first.path)
        self.staged = _files.temporary_beside(self.path, first.conversation)

    def new_folders(self) -> Sequence[Path]:
        return self.path.parents[: max(change.new_folders for change in self.changes)]

    def is_ours(self, current: str | None) -> bool:
        ours = {self.first.before}
        for change in self.changes:
            if change.before not in ours:
                return False
            ours.add(change.after)
        return current in ours


async def undo(
    changes: Iterable[Change],
    attachments: AttachmentStore,
    keep: Callable[[Sequence[Change]], Awaitable[None]] | None = None,
) -> UndoResult:
    """`changes` are in the order of their tickets.

    Before any file changes, `keep` gets the first change of each that is about to. It may refuse.
    """
    by_path = defaultdict[str, list[Change]](list)
    for change in changes:
        by_path[change.path].append(change)
    histories = [_History(by_path[path]) for path in sorted(by_path)]
    try:
        due = await _to_the_end(partial(_check, histories))
        if keep and due:
            await keep([history.first for history in due])
        for history in due:
            if digest := history.first.before:
                content = await attachments.get_attachment(history.first.conversation, digest)
                await _to_the_end(
                    partial(_files.stage, history.staged, content, history.path, history.first.mode)
                )
        return await _to_the_end(partial(_replace, histories, due))
    except BaseException as error:
        await _to_the_end(partial(_remove_temporaries, histories))
        if isinstance(error, OSError):
            raise UndoFailedError(str(error)) from error
        raise


def _check(histories: Sequence[_History]) -> list[_History]:
    """Those whose file is not yet as it was."""
    due: list[_History] = []
    conflicts: list[str] = []
    for history in histories:
        try:
            current = _files.version_of(history.path)
        except _files.NotAPlainFileError:
            conflicts.append(history.first.path)
            continue
        differs = current != history.first.before
        if not history.is_ours(current) or (differs and _files.is_read_only(history.path)):
            conflicts.append(history.first.path)
        elif differs:
            due.append(history)
    if conflicts:
        raise UndoConflictError(tuple(conflicts))
    return due


def _replace(histories: Sequence[_History], due: Sequence[_History]) -> UndoResult:
    _check(due)  # Again, since fetching and writing the copies took time.
    restored: list[str] = []
    removed: list[str] = []
    for history in due:
        if history.first.before:
            history.staged.replace(history.path)
            restored.append(history.first.path)
        else:
            history.path.unlink(missing_ok=True)
            removed.append(history.first.path)
    _remove_temporaries(histories)
    folders = {folder for history in histories for folder in history.new_folders()}
    for folder in sorted(folders, reverse=True):
        _files.remove_if_empty(folder)
    # The records go next, so this has to outlast a power cut.
    for folder in {path.parent for path in (*folders, *(each.path for each in histories))}:
        _files.sync_folder(folder)
    return UndoResult(tuple(restored), tuple(removed))


def _remove_temporaries(histories: Sequence[_History]) -> None:
    places = {
        (each.path.parent, change.conversation) for each in histories for change in each.changes
    }
    for folder, conversation in places:
        _files.remove_temporaries(folder, conversation)


async def _to_the_end(work: Callable[[], T]) -> T:
    """A cancel takes effect once `work` is over, so no file changes after the undo has ended."""
    return await run_to_end(run_in_thread(work))
