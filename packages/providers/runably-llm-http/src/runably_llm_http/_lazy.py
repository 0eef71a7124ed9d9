"""Values that are slow to make, and that many runs never need."""

import asyncio
import threading
from collections.abc import Callable
from typing import Generic, TypeVar

T = TypeVar("T")


class Lazy(Generic[T]):
    """Made once for the whole process, on first use, and off the event loop."""

    def __init__(self, make: Callable[[], T]) -> None:
        self._make = make
        self._lock = threading.Lock()
        self._value: T | None = None

    async def get(self) -> T:
        return self._value or await asyncio.to_thread(self._make_once)

    def _make_once(self) -> T:
        with self._lock:
            self._value = self._value or self._make()
            return self._value
