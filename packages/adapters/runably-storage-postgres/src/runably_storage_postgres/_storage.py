"""Every role, over one schema of one database."""

import weakref

from runably_models import ConfigurationError
from runably_storage import AttachmentStore, Storage
from runably_storage_postgres._blobs import Blobs
from runably_storage_postgres._copy import Copied, copy
from runably_storage_postgres._database import Database
from runably_storage_postgres._hierarchy import Hierarchy
from runably_storage_postgres._journals import Journals
from runably_storage_postgres._leases import Leases
from runably_storage_postgres._reports import Reports
from runably_storage_postgres._server import Server


class PostgresStorage(Hierarchy, Journals, Leases, Reports, Blobs):
    """A store in the database at `url`. Its first use creates or migrates the tables in `schema`.

    Any thread, event loop, process or machine may use it. It holds up to `pool_size` connections,
    and one more once it has taken a lease. A call rides out failures for up to `timeout` seconds,
    and then raises `StorageError`.
    """

    def __init__(
        self, url: str, *, schema: str = "runably", pool_size: int = 10, timeout: float = 30.0
    ) -> None:
        for name, value in (("pool_size", pool_size), ("timeout", timeout)):
            if not value > 0:
                raise ConfigurationError(f"`{name}` is {value}. Give a number above 0.")
        database = Database(Server(url, schema, timeout), pool_size)
        super().__init__(database)
        weakref.finalize(self, database.close_soon).atexit = False

    async def copy_from(
        self, source: Storage, attachments: AttachmentStore | None = None
    ) -> Copied:
        """Fill this store, which must be empty, with all of `source`, or else with nothing.

        Give `attachments` if `source` was used with a separate store for them. Raises `BusyError`
        if a conversation is running, and `ConflictError` if this store is not empty or `source`
        changes meanwhile. `source` is only read.
        """
        return await copy(self._database.server, source, attachments)

    async def aclose(self) -> None:
        """Disconnect after the work asked for so far. Leases stay, and the next use reconnects."""
        await self._database.close()
