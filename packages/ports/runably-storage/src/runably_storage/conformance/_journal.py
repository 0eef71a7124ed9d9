"""Writing, reading and following a journal. These suites also use `LeaseStore`."""

import asyncio

import runably_models as m
from runably_storage._roles import Storage
from runably_storage._values import Lease, Write
from runably_storage.conformance._samples import (
    CHAT,
    LONG_TTL,
    LOOKALIKES,
    NOT_UNICODE,
    OTHER_CHAT,
    every_entry,
    marks,
    said,
)
from runably_storage.conformance._suite import (
    CONTENDERS,
    Suite,
    cancel_after,
    case,
    expect,
    expect_list,
    expect_refusal,
)


class JournalSuite(Suite):
    """For `MessageWriter` and `MessageReader`."""

    @case
    async def test_every_kind_of_entry_comes_back_exactly(self, store: Storage) -> None:
        entries = [*every_entry(), m.PartAdded(m.TextPart("long " * 400_000))]
        await store.append(await self._leased(store), entries)
        async with self.open_peer(store) as peer:
            stored = await peer.read_entries(CHAT)
        expect_list(stored, entries, "What was appended is there for any reader.")
        rule = "Keys keep their order and numbers their type, or providers' caches miss."
        expect_list([repr(entry) for entry in stored], [repr(entry) for entry in entries], rule)

    @case
    async def test_a_journal_is_read_in_order_from_any_point(self, store: Storage) -> None:
        await expect_refusal(store.read_entries(CHAT), m.NotFoundError, "Nothing has no journal.")
        lease, other = await self._leased(store), await self._leased(store, OTHER_CHAT)
        entries = marks(*range(1200), "same", "same")
        for batch in (entries[:1], [], entries[1:-1], entries[-1:]):
            await store.append(other, marks("other"))
            await store.append(lease, batch)
        for after in (0, 1, 1201, 1202, 5000):
            rule = f"Reading after {after} skips just so many of this conversation's entries."
            expect_list(await store.read_entries(CHAT, after), entries[after:], rule)
            expect_list(await store.read_entries(CHAT, after, 2), entries[after:][:2], rule)
        negative = store.read_entries(CHAT, -1)
        await expect_refusal(negative, m.InvalidInputError, "`after` is never negative.")

    @case
    async def test_a_message_is_found_by_its_id_or_from_the_end(self, store: Storage) -> None:
        await expect_refusal(store.find_message(CHAT), m.NotFoundError, "Nothing has no messages.")
        lease, other = await self._leased(store), await self._leased(store, OTHER_CHAT)
        expect(await store.find_message(CHAT, back=1), 0, "An empty journal is read from 0.")
        await store.append(other, [said("elsewhere")])
        for name in LOOKALIKES:
            await store.append(lease, [*marks("before"), said(name), *marks("after")])
        count, rule = len(LOOKALIKES), "The entries before the message are counted."
        for index, name in enumerate(map(m.MessageId, LOOKALIKES)):
            expect(await store.find_message(CHAT, name), 3 * index + 1, rule)
            expect(await store.find_message(CHAT, name, back=2), max(0, 3 * index - 5), rule)
        for back, start in ((0, 3 * count), (1, 3 * count - 2), (count, 1), (count + 1, 0)):
            expect(await store.find_message(CHAT, back=back), start, f"{back} from the end.")
        foreign = store.find_message(CHAT, m.MessageId("elsewhere"), back=1)
        await expect_refusal(foreign, m.NotFoundError, "A message must be in the conversation.")

    @case
    async def test_a_stored_entry_is_a_copy(self, store: Storage) -> None:
        def entry(arguments: m.JsonObject) -> m.Entry:
            return m.CallAnswered(m.Answer.allow("wait", arguments=arguments))

        arguments = {"path": "before"}
        await store.append(await self._leased(store), [entry(arguments)])
        arguments["path"] = "after"
        rule = "No caller shares an object with the store."
        expect_list(await store.read_entries(CHAT), [entry({"path": "before"})], rule)

    @case
    async def test_a_refused_append_stores_nothing(self, store: Storage) -> None:
        lease = await self._leased(store)
        bad_text = store.append(lease, marks("good", NOT_UNICODE))
        await expect_refusal(bad_text, m.InvalidInputError, "A lone surrogate is refused.")
        running = store.append(lease, marks("good"), status=m.ConversationStatus.RUNNING)
        await expect_refusal(running, m.InvalidInputError, "RUNNING is never written.")
        expect_list(await store.read_entries(CHAT), [], "An append is all or nothing.")

    @case
    async def test_only_the_latest_lease_writes(self, store: Storage) -> None:
        async def expect_fenced(lease: Lease, rule: str) -> None:
            for entries in (marks("stale"), marks()):
                write = store.append(lease, entries)
                await expect_refusal(write, m.LeaseLostError, rule, about=lease.conversation)

        await self.given_conversation(store, CHAT)
        first = await store.acquire_lease(CHAT, 0)
        await store.append(first, marks("ran out"))
        async with self.open_peer(store) as peer:
            second = await peer.acquire_lease(CHAT, LONG_TTL)
            await expect_fenced(first, "A lease that was taken over cannot write.")
            await peer.append(second, marks("took over"))
            await peer.release_lease(second)
        await expect_fenced(second, "A released lease cannot write.")
        await expect_fenced(first, "A lost lease stays lost when the next is released.")
        await expect_fenced(Lease(OTHER_CHAT, second.token), "Nothing cannot be written to.")
        stored = await store.read_entries(CHAT)
        expect_list(stored, marks("ran out", "took over"), "A fenced append stores nothing.")

    @case
    async def test_nothing_stale_lands_after_a_takeover(self, store: Storage) -> None:
        await self.given_conversation(store, CHAT)
        stale = await store.acquire_lease(CHAT, 0)

        async def attempt(handle: Storage, number: int) -> int:
            if number == CONTENDERS - 1:
                await handle.acquire_lease(CHAT, LONG_TTL)
                return len(await handle.read_entries(CHAT))
            await handle.append(stale, marks(number))
            return 0

        seen = max((await self._race(store, attempt, m.LeaseLostError)).values())
        rule = "The lease is checked in the same step as the write, so a new driver sees it all."
        expect(len(await store.read_entries(CHAT)), seen, rule)

    @case
    async def test_appends_made_together_stay_whole(self, store: Storage) -> None:
        lease = await self._leased(store)
        await self._race(store, lambda handle, n: handle.append(lease, marks(n, n, n)))
        stored = list(await store.read_entries(CHAT))
        batches = sorted((stored[at : at + 3] for at in range(0, len(stored), 3)), key=repr)
        rule = "No append is lost, or split by another."
        expect_list(batches, [marks(n, n, n) for n in range(CONTENDERS)], rule)

    @case
    async def test_a_cancelled_append_is_whole_and_in_order_or_absent(self, store: Storage) -> None:
        lease = await self._leased(store)
        expected: list[m.Entry] = []
        for steps in range(10):
            cancelled = marks(steps, steps, steps)
            await cancel_after(steps, store.append(lease, cancelled))
            await store.append(lease, marks("next"))
            stored = await store.read_entries(CHAT)
            expected += (cancelled if cancelled[0] in stored else []) + marks("next")
            expect_list(stored, expected, "A cancelled append lands whole and in turn, or never.")

    @case
    async def test_appends_to_several_journals_are_one_step(self, store: Storage) -> None:
        lease, other = await self._leased(store), await self._leased(store, OTHER_CHAT)
        await store.append_all([])
        writes = [Write(lease, marks(1)), Write(other, marks(2)), Write(lease, marks(3))]
        await store.append_all(writes)
        await store.release_lease(other)
        for refused in (writes, writes[1:]):
            rule = "Each write is fenced, and the error names the conversation that was lost."
            await expect_refusal(
                store.append_all(refused), m.LeaseLostError, rule, about=OTHER_CHAT
            )
        bad_text = store.append_all([writes[0], Write(lease, marks(NOT_UNICODE))])
        await expect_refusal(bad_text, m.InvalidInputError, "Each write is checked.")
        rule = "Writes are made in order, all or none."
        expect_list(await store.read_entries(CHAT), marks(1, 3), rule)
        expect_list(await store.read_entries(OTHER_CHAT), marks(2), rule)


class ChangeFeedSuite(Suite):
    """Also uses `MessageWriter`."""

    @case
    async def test_entries_already_there_need_no_wait(self, store: Storage) -> None:
        missing = store.wait_for_entries(CHAT, 0)
        await expect_refusal(missing, m.NotFoundError, "Nothing has no journal to wait for.")
        await store.append(await self._leased(store), marks(1, 2, 3))
        expect(await store.wait_for_entries(CHAT, 1), 3, "The journal's length is returned.")

    @case
    async def test_every_watcher_wakes_whoever_writes(self, store: Storage) -> None:
        lease, other = await self._leased(store), await self._leased(store, OTHER_CHAT)
        async with self.open_peer(store) as peer, asyncio.TaskGroup() as group:
            watchers = [group.create_task(h.wait_for_entries(CHAT, 1)) for h in (store, peer, peer)]
            await cancel_after(3, peer.wait_for_entries(CHAT, 1))
            await store.append(other, marks(1, 2))
            await store.append(lease, marks(1))
            await asyncio.wait(watchers, timeout=0.2)
            await store.append(lease, marks(2, 3))
        rule = "A watcher returns only when its own journal is longer than `after`."
        expect([watcher.result() for watcher in watchers], [3, 3, 3], rule)

    @case
    async def test_each_journal_of_one_step_wakes_its_watchers(self, store: Storage) -> None:
        leases = [await self._leased(store), await self._leased(store, OTHER_CHAT)]
        async with self.open_peer(store) as peer, asyncio.TaskGroup() as group:
            watchers = [
                group.create_task(handle.wait_for_entries(lease.conversation, 0))
                for handle in (store, peer)
                for lease in leases
            ]
            await asyncio.wait(watchers, timeout=0.1)
            await store.append_all([Write(lease, marks(1)) for lease in leases])
        expect([watcher.result() for watcher in watchers], [1] * 4, "Every watcher wakes.")

    @case
    async def test_a_record_wakes_its_watchers_whoever_writes(self, store: Storage) -> None:
        first = await store.put_record("space", "key", b"", expected=0)
        expect(await store.wait_for_record("space", "key", 0), first, "It is there already.")
        async with self.open_peer(store) as peer, asyncio.TaskGroup() as group:
            watchers = [
                group.create_task(h.wait_for_record("space", "key", first)) for h in (store, peer)
            ]
            await store.put_record("space", "other", b"", expected=0)
            await store.put_record("other", "key", b"", expected=0)
            await store.delete_record("space", "key", expected=first)
            await asyncio.wait(watchers, timeout=0.2)
            second = await store.put_record("space", "key", b"", expected=0)
        rule = "A watcher returns only when its own record has a version above `after`."
        expect([watcher.result() for watcher in watchers], [second, second], rule)

    @case
    async def test_a_write_just_as_a_watch_begins_is_seen(self, store: Storage) -> None:
        lease = await self._leased(store)
        async with self.open_peer(store) as peer:
            for steps in range(10):
                async with asyncio.TaskGroup() as group:
                    watcher = group.create_task(peer.wait_for_entries(CHAT, steps))
                    for _ in range(steps):
                        await asyncio.sleep(0)
                    await store.append(lease, marks(steps))
                expect(watcher.result(), steps + 1, "No wake-up is missed.")
