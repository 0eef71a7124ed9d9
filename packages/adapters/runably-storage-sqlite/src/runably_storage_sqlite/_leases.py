"""Leases, and the fence that they put around a conversation.

A lease is not flushed to disk. A power cut ends every holder, since all are on this machine.
"""

from typing import cast

from runably_models import BusyError, ConversationId, ConversationStatus, LeaseLostError
from runably_storage import Lease, check_text
from runably_storage_sqlite._database import Database
from runably_storage_sqlite._role import SqliteRole

# The owners and tokens of leases that this process is done with, but may have failed to release.
_given_up: set[tuple[str | None, int]] = set()


class Leases(SqliteRole):
    async def acquire_lease(self, conversation: ConversationId, ttl: float) -> Lease:
        def acquire(db: Database) -> Lease:
            seq = db.get("conversation", conversation)
            now = self._clock.now()
            if is_running(db, seq, now):
                raise BusyError(conversation)
            taken = db.run(
                "REPLACE INTO leases (conversation, owner, expires_at) VALUES (?, ?, ?)",
                seq,
                db.own_name(),
                now + ttl,
            )
            return Lease(conversation, cast("int", taken.lastrowid))

        check_text(conversation)
        # A lease that its cancelled caller never saw would keep everyone out until it ran out.
        return await self._worker.write(acquire, undo=_release, flush=False)

    async def renew_lease(self, lease: Lease, ttl: float) -> None:
        def renew(db: Database) -> None:
            fenced(db, lease)
            db.run(
                "UPDATE leases SET owner = ?, expires_at = ? WHERE token = ?",
                db.own_name(),
                self._clock.now() + ttl,
                lease.token,
            )

        await self._worker.write(renew, flush=False)

    async def release_lease(self, lease: Lease) -> None:
        try:
            await self._worker.write(lambda db: _release(db, lease), flush=False)
        except BaseException:
            _given_up.add((self._worker.owner, lease.token))
            raise


def status_of(db: Database, conversation: int, written: str, now: float) -> ConversationStatus:
    running = is_running(db, conversation, now)
    return ConversationStatus.RUNNING if running else ConversationStatus(written)


def is_running(db: Database, conversation: int, now: float) -> bool:
    query = "SELECT owner, token FROM leases WHERE conversation = ? AND expires_at > ?"
    return any(
        (owner, token) not in _given_up and not db.has_died(owner)
        for owner, token in db.rows(query, conversation, now)
    )


def fenced(db: Database, lease: Lease) -> int:
    """The `seq` of the leased conversation, if the lease still holds it."""
    if (seq := _held_by(db, lease)) is None:
        raise LeaseLostError(lease.conversation)
    return seq


def _release(db: Database, lease: Lease) -> None:
    db.run("DELETE FROM leases WHERE conversation = ?", _held_by(db, lease))


def _held_by(db: Database, lease: Lease) -> int | None:
    check_text(lease.conversation)
    return db.value(
        "SELECT seq FROM leases JOIN conversations ON seq = conversation"
        " WHERE token = ? AND id = ?",
        lease.token,
        lease.conversation,
    )
