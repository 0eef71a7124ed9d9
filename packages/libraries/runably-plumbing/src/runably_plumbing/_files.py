"""Replacing a file so that a reader, and a crash, find the old content or the new."""

import os
from collections.abc import Generator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path


@contextmanager
def replacing(path: Path, data: bytes, draft: Path, mode: int = 0o666) -> Generator[None]:
    """Within the block `data` is on disk as `draft`. Unless it raises, that then becomes `path`.

    The caller names the draft, so that it can find one that a killed process left behind.
    """
    try:
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        yield
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def replace_file(path: Path, data: bytes, draft: Path, mode: int = 0o666) -> None:
    with replacing(path, data, draft, mode):
        pass


def sync_folder(folder: Path) -> None:
    """Make a rename outlast a power cut, on the systems that can."""
    with suppress(OSError), ExitStack() as cleanup:
        descriptor = os.open(folder, os.O_RDONLY)
        cleanup.callback(os.close, descriptor)
        os.fsync(descriptor)
