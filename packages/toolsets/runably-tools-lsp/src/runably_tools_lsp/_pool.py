"""The running servers of one toolset.

They live on an event loop of their own, in a thread. So they outlast any loop of the host's, and
neither loading pygls nor parsing a huge answer holds the host up.
"""

import asyncio
from collections.abc import AsyncGenerator, Coroutine
from contextlib import asynccontextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from runably_plumbing import LoopThread
from runably_tool import run_in_thread
from runably_tools_lsp._errors import ServerError
from runably_tools_lsp._launch import Launch

if TYPE_CHECKING:
    from runably_tools_lsp._session import Session

T = TypeVar("T")


class _Slot:
    """The place of one server in one workspace. Its sessions come and go."""

    def __init__(self) -> None:
        self.turn = asyncio.Lock()
        self.session: Session | None = None
        self.users = 0
        self.expiry: asyncio.TimerHandle | None = None


class Pool:
    """Making one starts its thread. `session` is for the work given to `submit`."""

    def __init__(self, *, max_silence: float, idle_timeout: float) -> None:
        self._max_silence = max_silence
        self._idle_timeout = idle_timeout
        self._slots: dict[tuple[Path, str], _Slot] = {}
        self._stopping: set[asyncio.Task[None]] = set()
        self._thread = LoopThread("runably-lsp", self._wind_down)

    def submit(self, work: Coroutine[Any, Any, T]) -> asyncio.Future[T]:
        return asyncio.wrap_future(self._thread.submit(work))

    def dismiss(self, root: Path) -> None:
        """Have a workspace's servers stopped."""

        def dismiss() -> None:
            for key in [key for key in self._slots if key[0] == root]:
                self._retire(key)

        self._thread.loop.call_soon_threadsafe(dismiss)

    async def aclose(self) -> None:
        self._thread.stop()
        await run_in_thread(self._thread.thread.join)

    @asynccontextmanager
    async def session(self, launch: Launch, root: Path) -> "AsyncGenerator[Session]":
        """Sole use of a server, which is started anew if it has ended or hangs."""
        from runably_tools_lsp._session import Session

        key = (root, launch.server.name)
        slot = self._slots.setdefault(key, _Slot())
        slot.users += 1
        if slot.expiry:
            slot.expiry.cancel()
        try:
            async with slot.turn:
                if self._thread.is_stopping or self._slots.get(key) is not slot:
                    raise ServerError(f"The language server {launch.server.name} was stopped.")
                if slot.session and slot.session.connection.silence > self._max_silence:
                    slot.session.connection.end("hung.")
                if not slot.session or slot.session.connection.failure:
                    self._stop(slot)
                    slot.session = Session(launch, root)
                yield slot.session
        finally:
            slot.users -= 1
            if not slot.users and self._slots.get(key) is slot:
                slot.expiry = self._thread.loop.call_later(self._idle_timeout, self._retire, key)

    async def _wind_down(self) -> None:
        for key in list(self._slots):
            self._retire(key)
        # Work in progress fails as its server stops. A cancel would pass for its caller's own.
        while others := asyncio.all_tasks() - {asyncio.current_task()}:
            await asyncio.wait(others)

    def _retire(self, key: tuple[Path, str]) -> None:
        slot = self._slots.pop(key)
        if slot.expiry:
            slot.expiry.cancel()
        self._stop(slot)

    def _stop(self, slot: _Slot) -> None:
        if slot.session:
            task = asyncio.create_task(slot.session.stop())
            self._stopping.add(task)
            task.add_done_callback(self._stopping.discard)
