"""What one process knows of one folder's catalog, shared by every thread and event loop."""

import asyncio
from collections.abc import Callable
from concurrent.futures import Future
from functools import lru_cache
from pathlib import Path

from runably_catalog._background import background
from runably_catalog._errors import CatalogError
from runably_catalog._store import NEVER, Listing, Snapshot, Store
from runably_log import Component, get_logger
from runably_models import Clock

_REREAD_SECONDS = 10  # How soon another process's refresh is noticed.
_PAUSE_AFTER_FAILURE_SECONDS = 300


class Cache:
    def __init__(self, folder: Path) -> None:
        self._store = Store(folder)
        self._source: Store | Snapshot = self._store
        self._listings: dict[str, tuple[float, Listing]] = {}
        """Each with the time at which it was read."""
        self._considered = NEVER
        self._failed = NEVER

    async def listing(self, provider: str, now: float) -> Listing:
        listings = self._listings  # A refresh swaps it, so a read that it overtakes is not kept.
        if known := listings.get(provider):
            read, listing = known
            if within(_REREAD_SECONDS, read, now):
                return listing
            listings[provider] = now, listing  # Others go on with this while one reads.
        listing = await asyncio.to_thread(self._source.listing, provider)
        listings[provider] = now, listing
        return listing

    async def listings(self) -> list[Listing]:
        """Every provider's. The first is empty, and dates the index."""
        source = self._source

        def read() -> list[Listing]:
            index = source.index()
            return [Listing(index.fetched, {}), *map(source.listing, index.providers)]

        return await asyncio.to_thread(read)

    async def may_refresh(self, now: float) -> bool:
        """Not while one has just been tried, nor soon after a failure in any process."""
        if within(_REREAD_SECONDS, self._considered, now):
            return False
        self._considered = now
        failures = self._failed, await asyncio.to_thread(self._store.last_failure)
        return not any(within(_PAUSE_AFTER_FAILURE_SECONDS, failed, now) for failed in failures)

    def refresh(self, fetch: Callable[[], Snapshot], clock: Clock) -> Future[None]:
        def work() -> None:
            try:
                self._replace(fetch())
            except CatalogError as error:
                self._failed = clock.now()
                with background().whole_step():
                    self._store.note_failure(self._failed)
                    get_logger(Component.LLM).warning("%s", error)
                raise

        return background().start(self, work)

    def _replace(self, snapshot: Snapshot) -> None:
        self._considered = snapshot.fetched
        self._source, self._listings = snapshot, {}  # It stays in memory if it cannot be saved.
        with background().whole_step():
            self._store.save(snapshot)
        self._source, self._failed = self._store, NEVER


@lru_cache(maxsize=64)
def cache_in(folder: Path) -> Cache:
    return Cache(folder)


def within(seconds: float, then: float, now: float) -> bool:
    """Either way round, so that a clock that was once wrong cannot keep something fresh."""
    return abs(now - then) < seconds
