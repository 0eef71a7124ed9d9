"""Keeps whatever a host's code raises from tearing a run apart."""

import asyncio


class contained:  # noqa: N801
    """Turns `SystemExit`, a cancel that was not meant for this task and the like into errors."""

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if error is None or isinstance(error, Exception | GeneratorExit | KeyboardInterrupt):
            return
        task = asyncio.current_task()
        if not (isinstance(error, asyncio.CancelledError) and task and task.cancelling()):
            raise RuntimeError(repr(error)) from error
