"""One look for all of a store's watchers, now and then.

Commits that NOTIFY take turns across the whole server, flush included, and a pooler loses LISTEN.
So no write announces itself.
"""

import asyncio
import time

from runably_models import StorageError
from runably_storage import Watchers
from runably_storage_postgres._pool import Pool

_POLL_SECONDS = 0.05
_LONGEST_PAUSE = 1.0
_REST = 10  # With very many watchers, the pause is this many times as long as the look.

_CHANGED = """
    SELECT true, key FROM unnest($1::bytea[], $2::bigint[]) AS watched (key, seen)
    WHERE coalesce((SELECT length > seen FROM conversations WHERE id = key), true)
    UNION ALL
    SELECT false, watched.key FROM unnest($3::bytea[], $4::bigint[]) AS watched (key, seen)
    WHERE (SELECT version > seen FROM records WHERE address = watched.key)"""


class Feed:
    def __init__(self) -> None:
        self.journals = Watchers[bytes]()
        self.records = Watchers[bytes]()

    async def follow(self, pool: Pool) -> None:
        """Until nobody watches, wake those whose journal or record has changed or is gone."""
        pause = _POLL_SECONDS
        while True:
            await asyncio.sleep(pause)
            journals, records = self.journals.watched(), self.records.watched()
            if not (journals or records):
                return
            started = time.monotonic()
            watched = [*journals], [*journals.values()], [*records], [*records.values()]
            try:
                for is_journal, key in await pool.read(_CHANGED, watched):
                    (self.journals if is_journal else self.records).wake(key)
            except StorageError:
                self.wake_all()  # Each meets the error for itself.
            pause = min(max(_POLL_SECONDS, _REST * (time.monotonic() - started)), _LONGEST_PAUSE)

    def wake_all(self) -> None:
        self.journals.wake_all()
        self.records.wake_all()
