"""A time limit on each of many short waits, at the cost of one timer for all."""

import asyncio
from typing import Any, Self

from runably_llm_http._errors import ProviderError
from runably_models import ErrorKind


class IdleTimeout:
    """`with idle.of(seconds):` raises `ProviderError` if the block takes longer."""

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._timer: asyncio.TimerHandle | None = None
        self._waiter: asyncio.Task[Any] | None = None
        self._ran_out = False

    def of(self, seconds: float) -> Self:
        self._seconds, self._due = seconds, self._loop.time() + seconds
        if not self._timer or self._timer.when() > self._due:
            self.close()
            self._timer = self._loop.call_at(self._due, self._check, self._due)
        return self

    def close(self) -> None:
        if self._timer:
            self._timer.cancel()

    def __enter__(self) -> None:
        self._waiter = waiter = asyncio.current_task(self._loop)
        self._earlier_cancels = waiter.cancelling() if waiter else 0

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        waiter, self._waiter = self._waiter, None
        if self._ran_out and waiter:
            self._ran_out = False
            if waiter.uncancel() <= self._earlier_cancels and kind is asyncio.CancelledError:
                message = f"Nothing came for {self._seconds:g} seconds."
                raise ProviderError(ErrorKind.NETWORK, message) from None

    def _check(self, set_for: float) -> None:
        self._timer = None
        if not self._waiter:
            return
        if set_for < self._due:
            self._timer = self._loop.call_at(self._due, self._check, self._due)
        else:
            self._ran_out = True
            self._waiter.cancel()
