"""Attachments and records."""

import hashlib
from collections.abc import Awaitable
from itertools import product

from runably_models import ConversationId, InvalidInputError, NotFoundError, StaleRecordError
from runably_storage._roles import AttachmentStore, RecordStore
from runably_storage._values import Record
from runably_storage.conformance._samples import (
    CHAT,
    EVERY_BYTE,
    LOOKALIKES,
    NOT_UNICODE,
    OTHER_CHAT,
)
from runably_storage.conformance._suite import Suite, case, expect, expect_list, expect_refusal


class AttachmentStoreSuite(Suite):
    @case
    async def test_an_attachment_is_named_by_its_bytes(self, store: AttachmentStore) -> None:
        await self.given_conversation(store, CHAT)
        for data in (b"", EVERY_BYTE, EVERY_BYTE * 8192):
            digest = hashlib.sha256(data).hexdigest()
            digests = await self._race(store, lambda h, _, d=data: h.put_attachment(CHAT, d))
            expect(set(digests.values()), {digest}, "Each put returns the SHA-256, in hex.")
            expect(await store.get_attachment(CHAT, digest), data, "Bytes come back exactly.")

    @case
    async def test_an_attachment_belongs_to_its_conversation(self, store: AttachmentStore) -> None:
        digests: dict[ConversationId, str] = {}
        for chat in map(ConversationId, LOOKALIKES):
            await self.given_conversation(store, chat)
            digests[chat] = await store.put_attachment(chat, chat.encode())
        for chat, (owner, digest) in product(digests, digests.items()):
            read = store.get_attachment(chat, digest)
            if chat == owner:
                expect(await read, chat.encode(), "Any text will do as a conversation's id.")
            else:
                rule = "A digest opens nothing in another conversation."
                await expect_refusal(read, NotFoundError, rule)

    @case
    async def test_attachments_are_listed_by_digest(self, store: AttachmentStore) -> None:
        expect_list(await store.list_attachments(CHAT), [], "Nothing has no attachments.")
        await self.given_conversation(store, CHAT)
        await self.given_conversation(store, OTHER_CHAT)
        await store.put_attachment(OTHER_CHAT, b"other")
        digests = {await store.put_attachment(CHAT, data) for data in (b"a", b"b", b"c", b"a")}
        rule = "A conversation lists its own digests, once each and sorted."
        expect_list(await store.list_attachments(CHAT), sorted(digests), rule)

    @case
    async def test_only_its_digest_opens_an_attachment(self, store: AttachmentStore) -> None:
        await self.given_conversation(store, CHAT)
        digest = await store.put_attachment(CHAT, b"data")
        for wrong in ("", ".", "\0", digest.upper(), f"./{digest}", f"../{CHAT}/{digest}"):
            read = store.get_attachment(CHAT, wrong)
            await expect_refusal(read, NotFoundError, "A digest is exact, and is not a path.")
        read = store.get_attachment(CHAT, NOT_UNICODE)
        await expect_refusal(read, InvalidInputError, "A digest must be Unicode.")
        put = store.put_attachment(ConversationId(NOT_UNICODE), b"data")
        await expect_refusal(put, InvalidInputError, "An id must be Unicode.")


class RecordStoreSuite(Suite):
    @case
    async def test_a_record_changes_only_at_the_expected_version(self, store: RecordStore) -> None:
        expect(await store.get_record("space", "key"), None, "An absent record is None.")
        await _expect_stale(store.put_record("space", "key", b"", expected=1))
        await _expect_stale(store.delete_record("space", "key", expected=1))
        await store.delete_record("space", "key", expected=0)

        first = await store.put_record("space", "key", b"", expected=0)
        expect(await store.get_record("space", "key"), Record("key", b"", first), "A put is kept.")
        second = await store.put_record("space", "key", EVERY_BYTE, expected=first)
        for wrong in (0, first, second + 1):
            await _expect_stale(store.put_record("space", "key", b"lost", expected=wrong))
            await _expect_stale(store.delete_record("space", "key", expected=wrong))
        async with self.open_peer(store) as peer:
            stored = await peer.get_record("space", "key")
        expect(stored, Record("key", EVERY_BYTE, second), "A refused change leaves the record.")

        await store.delete_record("space", "key", expected=second)
        expect(await store.get_record("space", "key"), None, "A deleted record is absent.")
        expect_list(await store.list_records("space"), [], "A deleted record is not listed.")

    @case
    async def test_a_version_never_comes_back(self, store: RecordStore) -> None:
        versions = [0]
        for _ in range(3):
            versions.append(await store.put_record("space", "key", b"same", expected=0))
            versions.append(await store.put_record("space", "key", b"same", expected=versions[-1]))
            await store.delete_record("space", "key", expected=versions[-1])
        expect(versions, sorted(set(versions)), "Versions only grow, even past a delete.")

    @case
    async def test_records_are_listed_by_exact_prefix(self, store: RecordStore) -> None:
        keys = [*LOOKALIKES, "a%", "a_", "a*", "ab", "a\uffff", "a\U0010ffff", "a\U0010ffffz"]
        records = {
            key: Record(key, b"", await store.put_record("space", key, b"", expected=0))
            for key in keys
        }
        for prefix in (*keys, "absent"):
            expect_list(
                await store.list_records("space", prefix),
                [records[key] for key in sorted(keys) if key.startswith(prefix)],
                f"The keys that start with {prefix!r} are listed in order of code points.",
            )

    @case
    async def test_namespaces_are_apart(self, store: RecordStore) -> None:
        places = [(name, "key") for name in LOOKALIKES]
        places += [("p/q", "r"), ("p", "q/r"), ("x:y", "z"), ("x", "y:z")]
        for namespace, key in places:
            await store.put_record(namespace, key, namespace.encode(), expected=0)
        for namespace, key in places:
            found = [(record.key, record.value) for record in await store.list_records(namespace)]
            expect(found, [(key, namespace.encode())], "A namespace holds its own records alone.")
        bad_key = store.put_record("space", NOT_UNICODE, b"", expected=0)
        await expect_refusal(bad_key, InvalidInputError, "A key must be Unicode.")

    @case
    async def test_one_of_many_changes_a_record(self, store: RecordStore) -> None:
        version = 0
        for _ in range(3):
            winners = await self._race(
                store,
                lambda h, n, seen=version: h.put_record("space", "key", bytes([n]), expected=seen),
                StaleRecordError,
            )
            expect(len(winners), 1, "Of those who write over one version, one succeeds.")
            [(number, version)] = winners.items()
            stored = await store.get_record("space", "key")
            expect(stored, Record("key", bytes([number]), version), "The winner's value is kept.")


async def _expect_stale(change: Awaitable[object]) -> None:
    rule = "A change needs the current version, or 0."
    await expect_refusal(change, StaleRecordError, rule, about="key")
