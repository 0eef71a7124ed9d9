"""Leases, which run out by the database's clock."""

import asyncio

from runably_models import BusyError, ConversationId, LeaseLostError, NotFoundError
from runably_storage import Lease
from runably_storage_postgres._columns import utf8
from runably_storage_postgres._database import PostgresRole
from runably_storage_postgres._owner import RETURN_SECONDS

_HOLDER_IS_GONE = -2


class Leases(PostgresRole):
    async def acquire_lease(self, conversation: ConversationId, ttl: float) -> Lease:
        async def acquire(*, take_over: bool) -> int:
            return await self._database.hold(
                "acquire_lease",
                key,
                ttl,
                take_over,
                leasing=key,
                # A lease that its cancelled caller never saw would keep everyone out for its time.
                undo=lambda token: self.release_lease(Lease(conversation, token)),
            )

        key = utf8(conversation)
        if (token := await acquire(take_over=False)) == _HOLDER_IS_GONE:
            await asyncio.sleep(RETURN_SECONDS)  # It may only have lost its connection.
            token = await acquire(take_over=True)
        if not token:
            raise NotFoundError("conversation", conversation)
        if token < 0:
            raise BusyError(conversation)
        return Lease(conversation, token)

    async def renew_lease(self, lease: Lease, ttl: float) -> None:
        if not await self._database.hold("renew_lease", *fence(lease), ttl):
            raise LeaseLostError(lease.conversation)

    async def release_lease(self, lease: Lease) -> None:
        held = fence(lease)
        try:
            await self._database.write("release_lease", *held)
        except BaseException:
            self._database.loose_ends.leases.add(held)
            raise


def fence(lease: Lease) -> tuple[bytes, int]:
    """The first arguments of each write that needs a lease."""
    return utf8(lease.conversation), lease.token
