"""Every role, over one state."""

from runably_storage_memory._blobs import Blobs
from runably_storage_memory._hierarchy import Hierarchy
from runably_storage_memory._journals import Journals
from runably_storage_memory._reports import Reports


class MemoryStorage(Hierarchy, Journals, Reports, Blobs):
    """A store that lasts as long as this object. Any thread and any event loop may use it.

    Leases run out by `clock`, which is the system's unless another is given.
    """

    async def aclose(self) -> None:
        """There is nothing to let go of, and the data stays."""
