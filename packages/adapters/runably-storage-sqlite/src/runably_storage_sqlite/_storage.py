"""Every role, over one file."""

import os
import weakref
from pathlib import Path

from runably_models import Clock, ConfigurationError, SystemClock
from runably_storage_sqlite._blobs import Blobs
from runably_storage_sqlite._hierarchy import Hierarchy
from runably_storage_sqlite._journals import Journals
from runably_storage_sqlite._leases import Leases
from runably_storage_sqlite._reports import Reports
from runably_storage_sqlite._worker import Worker


class SqliteStorage(Hierarchy, Journals, Leases, Reports, Blobs):
    """A store in the SQLite file at `path`, which its first use creates or opens.

    Any thread, event loop or process on the machine may use it. An operation waits up to
    `busy_timeout` seconds for another process's write. Leases run out by `clock`, which is the
    system's unless another is given.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        *,
        busy_timeout: float = 30.0,
        clock: Clock | None = None,
    ) -> None:
        if os.fspath(path) in ("", ":memory:"):
            raise ConfigurationError(
                f"{path!r} does not name a file. Give a path, or use MemoryStorage()."
            )
        worker = Worker(Path(path).expanduser().absolute(), busy_timeout)
        super().__init__(worker, clock or SystemClock())
        weakref.finalize(self, worker.close_soon).atexit = False

    async def aclose(self) -> None:
        """Close the file after the work asked for so far. Leases stay, and the next use reopens."""
        await self._worker.close()
