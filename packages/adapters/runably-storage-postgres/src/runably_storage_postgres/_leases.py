"""Leases, which run out by the database's clock."""

from runably_models import BusyError, ConversationId, LeaseLostError, NotFoundError
from runably_storage import Lease
from runably_storage_postgres._columns import utf8
from runably_storage_postgres._database import PostgresRole


class Leases(PostgresRole):
    async def acquire_lease(self, conversation: ConversationId, ttl: float) -> Lease:
        token = await self._database.write(
            "acquire_lease",
            utf8(conversation),
            ttl,
            # A lease that its cancelled caller never saw would keep everyone out until it ran out.
            undo=lambda token: self.release_lease(Lease(conversation, token)),
        )
        if not token:
            raise NotFoundError("conversation", conversation)
        if token < 0:
            raise BusyError(conversation)
        return Lease(conversation, token)

    async def renew_lease(self, lease: Lease, ttl: float) -> None:
        if not await self._database.write("renew_lease", *fence(lease), ttl):
            raise LeaseLostError(lease.conversation)

    async def release_lease(self, lease: Lease) -> None:
        await self._database.write("release_lease", *fence(lease))


def fence(lease: Lease) -> tuple[bytes, int]:
    """The first arguments of each write that needs a lease."""
    return utf8(lease.conversation), lease.token
