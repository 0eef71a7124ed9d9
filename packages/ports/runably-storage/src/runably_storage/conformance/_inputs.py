"""What people send to a conversation: answers to its waits, and queued messages."""

import runably_models as m
from runably_storage._roles import Storage
from runably_storage._values import Write
from runably_storage.conformance._samples import (
    CHAT,
    LOOKALIKES,
    OTHER_CHAT,
    marks,
    queued,
    wait,
)
from runably_storage.conformance._suite import Suite, case, expect, expect_list, expect_refusal


class WaitStoreSuite(Suite):
    """Also uses `LeaseStore` and `MessageWriter`."""

    @case
    async def test_an_append_replaces_the_waits_only_if_given(self, store: Storage) -> None:
        expect_list(await store.list_waits(CHAT), [], "Nothing has no waits.")
        lease = await self._leased(store)
        waits = [wait(name) for name in LOOKALIKES]
        await store.append(lease, [], waits=waits)
        await store.append(lease, marks("more"))
        expect_list(await store.list_waits(CHAT), waits, "Waits stay, in the order given.")
        await store.append(lease, [], waits=waits[2::-1])
        expect_list(await store.list_waits(CHAT), waits[2::-1], "New waits replace the old.")
        await store.append(lease, [], waits=[])
        expect_list(await store.list_waits(CHAT), [], "An empty list closes every wait.")

    @case
    async def test_waits_belong_to_the_leased_conversation(self, store: Storage) -> None:
        lease, other = await self._leased(store), await self._leased(store, OTHER_CHAT)
        await store.append(other, [], waits=[wait("both"), wait("other")])
        await store.append(lease, [], waits=[wait("both")])
        rule = "Without a filter, conversations take turns in order of creation."
        expect_list(await store.list_waits(), [wait("both"), wait("both"), wait("other")], rule)
        await store.append(lease, [], waits=[])
        rule = "Closing one conversation's waits leaves the others alone."
        expect_list(await store.list_waits(OTHER_CHAT), [wait("both"), wait("other")], rule)

    @case
    async def test_a_refused_write_closes_no_wait(self, store: Storage) -> None:
        lease, lost = await self._leased(store), await self._leased(store, OTHER_CHAT)
        for each in (lease, lost):
            await store.append(each, [], waits=[wait("a")])
        await store.release_lease(lost)
        rewrite = store.append(lost, [], waits=[])
        await expect_refusal(rewrite, m.LeaseLostError, "Replacing the waits is fenced.")
        answers = store.append_all(
            [Write(each, marks("answer"), waits=[]) for each in (lease, lost)]
        )
        await expect_refusal(answers, m.LeaseLostError, "Answers are taken all or nothing.")
        expect_list(await store.list_waits(), [wait("a")] * 2, "A refusal closes no wait.")


class InputQueueSuite(Suite):
    @case
    async def test_a_queue_keeps_its_order(self, store: Storage) -> None:
        await self.given_conversation(store, CHAT)
        items = [queued(name) for name in LOOKALIKES]
        for item in items:
            await store.enqueue(item)
        await expect_refusal(store.enqueue(items[0]), m.AlreadyExistsError, "An id is queued once.")
        expect_list(await store.list_queued(CHAT), items, "A queue is in order of arrival.")
        rule = "A list can begin with any item."
        expect_list(await store.list_queued(CHAT, since=items[1].id), items[1:], rule)
        expect_list(await store.list_queued(CHAT, since=items[1].id, limit=1), items[1:2], rule)
        expect_list(await store.list_queued(CHAT, limit=2), items[:2], "The oldest come first.")
        rule = "Nothing follows an item that is not queued."
        expect_list(await store.list_queued(CHAT, since=m.MessageId("gone")), [], rule)
        expect(await store.dequeue(CHAT, items[1].id), True, "Removing an item says so.")
        expect(await store.dequeue(CHAT, items[1].id), False, "An item is removed once.")
        await store.enqueue(items[1])
        rule = "An item that is queued again comes last."
        expect_list(await store.list_queued(CHAT), [items[0], *items[2:], items[1]], rule)

    @case
    async def test_each_conversation_has_its_own_queue(self, store: Storage) -> None:
        item, other = queued("same"), queued("same", OTHER_CHAT)
        await expect_refusal(store.enqueue(item), m.NotFoundError, "A queue needs a conversation.")
        expect_list(await store.list_queued(CHAT), [], "Nothing has no queue.")
        expect(await store.dequeue(CHAT, item.id), False, "Nothing has no item to remove.")
        for each in (item, other):
            await self.given_conversation(store, each.conversation)
            await store.enqueue(each)
        await store.dequeue(CHAT, item.id)
        expect_list(await store.list_queued(CHAT), [], "A removed item is gone.")
        expect_list(await store.list_queued(OTHER_CHAT), [other], "Other queues are left alone.")

    @case
    async def test_one_of_many_queues_and_removes_an_item(self, store: Storage) -> None:
        await self.given_conversation(store, CHAT)
        item = queued("item")
        winners = await self._race(store, lambda h, _: h.enqueue(item), m.AlreadyExistsError)
        expect(len(winners), 1, "Of those who queue one id, one succeeds.")
        removed = await self._race(store, lambda handle, _: handle.dequeue(CHAT, item.id))
        expect(sum(removed.values()), 1, "Of those who remove one item, one is told that it did.")
