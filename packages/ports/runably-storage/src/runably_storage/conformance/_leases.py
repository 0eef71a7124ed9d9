"""One driver per conversation."""

import asyncio

from runably_models import BusyError, LeaseLostError, NotFoundError
from runably_storage._roles import Storage
from runably_storage._values import Lease
from runably_storage.conformance._samples import CHAT, LONG_TTL, OTHER_CHAT
from runably_storage.conformance._suite import Suite, case, expect, expect_refusal

_ROUNDS = 5


class LeaseStoreSuite(Suite):
    @case
    async def test_a_live_lease_keeps_others_out(self, store: Storage) -> None:
        missing = store.acquire_lease(CHAT, LONG_TTL)
        await expect_refusal(missing, NotFoundError, "A lease needs a conversation.")
        lease = await self._leased(store)
        expect(lease.conversation, CHAT, "A lease names its conversation.")
        await self._leased(store, OTHER_CHAT)
        await _expect_busy(store, "A lease is not re-entrant.")
        async with self.open_peer(store) as peer:
            await _expect_busy(peer, "A live lease keeps out other handles too.")

    @case
    async def test_a_released_lease_is_lost(self, store: Storage) -> None:
        first = await self._leased(store)
        await store.release_lease(first)
        renewal = store.renew_lease(first, LONG_TTL)
        await expect_refusal(renewal, LeaseLostError, "A released lease cannot be renewed.")
        second = await store.acquire_lease(CHAT, LONG_TTL)
        _expect_newer(second, first)
        await store.release_lease(first)
        await _expect_busy(store, "Releasing a lost lease leaves the next one alone.")

    @case
    async def test_a_lease_that_runs_out_is_taken_over(self, store: Storage) -> None:
        await self.given_conversation(store, CHAT)
        first = await store.acquire_lease(CHAT, 0.05)
        await asyncio.sleep(0.25)
        _expect_newer(await store.acquire_lease(CHAT, LONG_TTL), first)
        renewal = store.renew_lease(first, 0)
        await expect_refusal(renewal, LeaseLostError, "A lease that was taken over is lost.")
        await _expect_busy(store, "A refused renewal leaves the next lease alone.")

    @case
    async def test_a_renewal_counts_from_now(self, store: Storage) -> None:
        await self.given_conversation(store, CHAT)
        first = await store.acquire_lease(CHAT, 0)
        await store.renew_lease(first, LONG_TTL)
        await _expect_busy(store, "A lease that merely ran out can be renewed.")
        await store.renew_lease(first, 0)
        _expect_newer(await store.acquire_lease(CHAT, LONG_TTL), first)

    @case
    async def test_one_of_many_takes_a_lease(self, store: Storage) -> None:
        await self.given_conversation(store, CHAT)
        for round_number in range(_ROUNDS):
            winners = await self._race(
                store, lambda h, _: h.acquire_lease(CHAT, LONG_TTL), BusyError
            )
            expect(len(winners), 1, "Of those who ask for a free conversation, one gets it.")
            [lease] = winners.values()
            await (store.release_lease(lease) if round_number % 2 else store.renew_lease(lease, 0))


async def _expect_busy(store: Storage, rule: str) -> None:
    await expect_refusal(store.acquire_lease(CHAT, LONG_TTL), BusyError, rule, about=CHAT)


def _expect_newer(later: Lease, earlier: Lease) -> None:
    expect(later.token > earlier.token, True, f"{later} needs a greater token than {earlier}.")
