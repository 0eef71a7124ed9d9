"""Keeps whatever a host's code raises from tearing a run apart."""

import asyncio
from collections.abc import Generator
from contextlib import contextmanager


@contextmanager
def contained() -> Generator[None]:
    """Turn `SystemExit`, a cancel that was not meant for this task and the like into errors."""
    try:
        yield
    except (Exception, GeneratorExit, KeyboardInterrupt):
        raise
    except BaseException as error:
        task = asyncio.current_task()
        if isinstance(error, asyncio.CancelledError) and task and task.cancelling():
            raise
        raise RuntimeError(repr(error)) from error
