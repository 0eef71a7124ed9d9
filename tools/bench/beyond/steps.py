"""How long the event loop is held at a stretch.

A step is one callback, such as a task's run up to its next suspension. Its CPU time is that of the
loop's own thread, so it has nothing of other programs. A garbage collection stops the loop
whichever thread sets it off, so collections are timed by themselves and left out of the steps.
"""

import asyncio
import gc
import threading
from collections.abc import Generator
from contextlib import contextmanager
from dataclasses import dataclass
from time import thread_time
from unittest.mock import patch


@dataclass
class Longest:
    """Seconds. Each is the greatest of its own kind."""

    step_cpu: float = 0
    collection_cpu: float = 0


@contextmanager
def timing_steps() -> Generator[Longest]:
    longest = Longest()
    run = asyncio.Handle._run  # pyright: ignore[reportPrivateUsage]
    loop_thread = threading.get_ident()
    collection_began = collecting = 0.0

    def timed(handle: asyncio.Handle) -> None:
        nonlocal collecting
        began, collecting = thread_time(), 0.0
        run(handle)
        longest.step_cpu = max(longest.step_cpu, thread_time() - began - collecting)

    def on_collection(phase: str, _: object) -> None:
        nonlocal collection_began, collecting
        if phase == "start":
            collection_began = thread_time()
            return
        cpu = thread_time() - collection_began
        longest.collection_cpu = max(longest.collection_cpu, cpu)
        if threading.get_ident() == loop_thread:
            collecting += cpu

    gc.callbacks.append(on_collection)
    try:
        with patch.object(asyncio.Handle, "_run", timed):
            yield longest
    finally:
        gc.callbacks.remove(on_collection)
