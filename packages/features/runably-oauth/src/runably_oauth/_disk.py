"""Private files: replacing one atomically, and locking one across processes."""

import asyncio
import os
from collections.abc import AsyncGenerator, Generator
from contextlib import ExitStack, asynccontextmanager, contextmanager
from pathlib import Path

from runably_models import StorageError
from runably_oauth._uninterrupted import uninterrupted
from runably_plumbing import replacing, sync_folder

_LOCK_POLL_SECONDS = 0.05


@contextmanager
def blaming(path: Path) -> Generator[None]:
    """Raise any failure in the block as a `StorageError` that names the file."""
    try:
        yield
    except OSError as error:
        problem = f"{error.strerror}. Check the folder's owner and its free space."
        raise StorageError(f"Cannot use the credential at {path}: {problem}") from None
    except StorageError as error:
        raise StorageError(f"Cannot use the credential at {path}. {error}") from None


def replace_file(path: Path, data: bytes) -> None:
    """Readers see the old content or the new, and the new is on disk when this returns."""
    _make_folder(path.parent)
    with replacing(path, data, path.with_name(f"{path.name}.{os.urandom(8).hex()}"), 0o600):
        pass
    sync_folder(path.parent)


def remove_file(path: Path) -> None:
    """Remove it, and any draft of it that a killed process left behind."""
    for file in path.parent.glob(f"{path.name}*"):
        file.unlink()


@asynccontextmanager
async def file_lock(path: Path, patience: float) -> AsyncGenerator[None]:
    """The system drops the lock if its process dies. The file stays, since others may wait on it.

    It polls, because a thread that is blocked on a lock cannot be cancelled.
    """
    loop = asyncio.get_running_loop()
    deadline = loop.time() + patience
    with ExitStack() as held:
        while not await uninterrupted(asyncio.to_thread(_try_lock, path, held)):
            if loop.time() > deadline:
                raise StorageError(
                    f"The lock {path} was not released in {patience:g} seconds. "
                    "Look for a Runably process that is suspended, and resume or end it."
                )
            await asyncio.sleep(_LOCK_POLL_SECONDS)
        yield


def _try_lock(path: Path, held: ExitStack) -> bool:
    from filelock import lock_descriptor, unlock_descriptor

    with blaming(path), ExitStack() as attempt:
        _make_folder(path.parent)
        descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
        attempt.callback(os.close, descriptor)
        if not lock_descriptor(descriptor, blocking=False):
            return False
        attempt.callback(unlock_descriptor, descriptor)  # A forked child keeps the file open.
        held.enter_context(attempt.pop_all())
        return True


def _make_folder(folder: Path) -> None:
    for each in (*reversed(folder.parents), folder):  # `parents=True` would ignore the mode.
        each.mkdir(0o700, exist_ok=True)
