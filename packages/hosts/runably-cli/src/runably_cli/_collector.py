"""Spares the garbage collector what will never be garbage.

Walking the loaded code, at the start and again at the exit, took a third of a short command.
"""

import atexit
import gc
from collections.abc import Generator
from contextlib import contextmanager


@contextmanager
def loading() -> Generator[None]:
    """What is made in the block, or is still there at the exit, is never collected."""
    atexit.register(gc.freeze)
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def collect_as_usual() -> None:
    """For a user's own code, which may leave it to the last collection to flush a file."""
    atexit.unregister(gc.freeze)
    gc.unfreeze()
