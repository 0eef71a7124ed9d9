"""The conformance suites catch the mistakes that a backend's author would really make."""

import asyncio
from contextlib import nullcontext, suppress

import msgspec
import pytest

from runably_models import ConversationStatus, NotFoundError, StaleRecordError
from runably_storage import ENTRY_CODEC, Lease
from runably_storage import conformance as suites
from runably_storage_memory import MemoryStorage


class ChecksTheVersionThenWrites(MemoryStorage):
    async def put_record(self, namespace, key, value, *, expected):
        self._expect(namespace, key, expected)
        await asyncio.sleep(0)
        current = await self.get_record(namespace, key)
        return await super().put_record(
            namespace, key, value, expected=current.version if current else 0
        )


class ChecksTheLeaseThenTakesIt(MemoryStorage):
    async def acquire_lease(self, conversation, ttl):
        if await self.get_status(conversation) is not ConversationStatus.RUNNING:
            await asyncio.sleep(0)
            self._conversations.get(conversation).lease = None
        return await super().acquire_lease(conversation, ttl)


class ChecksTheFenceThenWrites(MemoryStorage):
    async def append(self, lease, entries, **changes):
        row = self._fenced(lease)
        await asyncio.sleep(0)
        await super().append(row.lease, entries, **changes)


class ChecksTheQueueThenRemoves(MemoryStorage):
    async def dequeue(self, conversation, item):
        found = any(each.id == item for each in await self.list_queued(conversation))
        await asyncio.sleep(0)
        await super().dequeue(conversation, item)
        return found


class AppendsOneByOne(MemoryStorage):
    async def append(self, lease, entries, **changes):
        for entry in entries:
            await super().append(lease, [entry])
            await asyncio.sleep(0)
        await super().append(lease, [], **changes)


class WritesOneByOne(MemoryStorage):
    async def append_all(self, writes):
        for write in writes:
            await super().append_all([write])


class ReleasesAnyLease(MemoryStorage):
    async def release_lease(self, lease):
        self._conversations.get(lease.conversation).lease = None


class CountsTokensInTheConversation(MemoryStorage):
    async def acquire_lease(self, conversation, ttl):
        await super().acquire_lease(conversation, ttl)
        row = self._conversations.get(conversation)
        row.lease = Lease(conversation, 1 + len(row.journal))
        return row.lease


class RestartsVersionsAfterADelete(MemoryStorage):
    async def delete_record(self, namespace, key, *, expected):
        await super().delete_record(namespace, key, expected=expected)
        self._versions = iter(range(1, 100))


class MatchesPrefixesWithoutCase(MemoryStorage):
    async def list_records(self, namespace, prefix=""):
        records = await super().list_records(namespace)
        return [record for record in records if record.key.lower().startswith(prefix.lower())]


class LeaksItsDriversError(MemoryStorage):
    async def delete_record(self, namespace, key, *, expected):
        try:
            await super().delete_record(namespace, key, expected=expected)
        except StaleRecordError:
            raise KeyError(key) from None


class DropsNul(MemoryStorage):
    async def read_entries(self, *arguments):
        entries = await super().read_entries(*arguments)
        return [
            ENTRY_CODEC.decode(ENTRY_CODEC.encode(e).replace(b"a\\u0000", b"a")) for e in entries
        ]


class SortsJsonKeys(MemoryStorage):
    async def read_entries(self, *arguments):
        entries = await super().read_entries(*arguments)
        return [ENTRY_CODEC.decode(msgspec.json.encode(e, order="sorted")) for e in entries]


class ListsById(MemoryStorage):
    async def list_sessions(self, **filters):
        return sorted(await super().list_sessions(**filters), key=lambda session: session.id)


class TakesNoWaitsForNone(MemoryStorage):
    async def append(self, lease, entries, *, status=None, waits=None):
        await super().append(lease, entries, status=status, waits=waits or None)


class SharesAttachments(MemoryStorage):
    async def get_attachment(self, conversation, digest):
        for anyone in await self.list_conversations():
            with suppress(NotFoundError):
                return await super().get_attachment(anyone.id, digest)
        raise NotFoundError("attachment", digest)


class LeavesOrphans(MemoryStorage):
    def _drop_session(self, session):
        for conversation in self._sessions.rows.pop(session).conversations:
            row = self._conversations.rows.pop(conversation)
            self._conversations.rows[f"orphan of {conversation}"] = row
            self._watchers.wake(conversation)


class MissesAWakeUp(MemoryStorage):
    async def wait_for_entries(self, conversation, after):
        if len(await self.read_entries(conversation)) <= after:
            await asyncio.sleep(0)
            after = len(await self.read_entries(conversation))
        return await super().wait_for_entries(conversation, after)


def failures(suite, backend, **settings):
    members = {"open_store": lambda self: nullcontext(backend()), **settings}
    instance = type("Suite", (suite,), members)()
    for name in dir(instance):
        if name.startswith("test_"):
            try:
                getattr(instance, name)()
            except AssertionError as failure:
                yield str(failure)


@pytest.mark.parametrize(
    ("backend", "suite", "message"),
    [
        (ChecksTheVersionThenWrites, suites.RecordStoreSuite, "who write over one version"),
        (ChecksTheLeaseThenTakesIt, suites.LeaseStoreSuite, "who ask for a free conversation"),
        (ChecksTheFenceThenWrites, suites.JournalSuite, "checked in the same step as the write"),
        (ChecksTheQueueThenRemoves, suites.InputQueueSuite, "who remove one item"),
        (AppendsOneByOne, suites.JournalSuite, "A cancelled append lands whole"),
        (AppendsOneByOne, suites.JournalSuite, "split by another"),
        (WritesOneByOne, suites.WaitStoreSuite, "A refusal closes no wait"),
        (ReleasesAnyLease, suites.LeaseStoreSuite, "expected: BusyError\n       got: no error"),
        (CountsTokensInTheConversation, suites.StorageSuite, "The old lease stays lost"),
        (RestartsVersionsAfterADelete, suites.RecordStoreSuite, "Versions only grow"),
        (MatchesPrefixesWithoutCase, suites.RecordStoreSuite, "keys that start with 'a'"),
        (LeaksItsDriversError, suites.RecordStoreSuite, "got: KeyError('key')"),
        (DropsNul, suites.JournalSuite, "there for any reader. Item 1 differs"),
        (SortsJsonKeys, suites.JournalSuite, "Keys keep their order"),
        (ListsById, suites.SessionStoreSuite, "in order of creation"),
        (TakesNoWaitsForNone, suites.WaitStoreSuite, "An empty list closes every wait"),
        (SharesAttachments, suites.AttachmentStoreSuite, "nothing in another conversation"),
        (LeavesOrphans, suites.StorageSuite, "Children go with their parent"),
    ],
)
def test_a_mistake_is_caught_and_named(backend, suite, message):
    assert any(message in failure for failure in failures(suite, backend))


def test_a_missed_wake_up_is_reported_as_a_hang():
    found = failures(suites.ChangeFeedSuite, MissesAWakeUp, timeout=0.5)
    assert next(found).startswith("Still waiting for")


def test_a_hang_names_the_method_that_did_not_return():
    class Hangs(MemoryStorage):
        async def create_workspace(self, workspace):
            await asyncio.Future()

    found = failures(suites.WorkspaceStoreSuite, Hangs, timeout=0)
    assert next(found).startswith("Still waiting for create_workspace after 0 s. Set `timeout`")


def test_a_drivers_own_timeout_is_not_taken_for_a_hang():
    class TimesOut(MemoryStorage):
        async def create_workspace(self, workspace):
            raise TimeoutError("The driver gave up.")

    with pytest.raises(TimeoutError, match="The driver gave up"):
        next(failures(suites.WorkspaceStoreSuite, TimesOut))
