"""A whole backend: every role, and the rules that span them."""

import asyncio
from collections.abc import Awaitable, Callable

import runably_models as m
from runably_storage._roles import Storage
from runably_storage._values import Write
from runably_storage.conformance._blobs import AttachmentStoreSuite, RecordStoreSuite
from runably_storage.conformance._hierarchy import (
    ConversationStoreSuite,
    SessionStoreSuite,
    WorkspaceStoreSuite,
)
from runably_storage.conformance._inputs import InputQueueSuite, WaitStoreSuite
from runably_storage.conformance._journal import ChangeFeedSuite, JournalSuite
from runably_storage.conformance._leases import LeaseStoreSuite
from runably_storage.conformance._reports import ReportsSuite
from runably_storage.conformance._samples import (
    CHAT,
    LONG_TTL,
    LOOKALIKES,
    OTHER_CHAT,
    OTHER_SESSION,
    PART,
    SESSION,
    WORKSPACE,
    marks,
    queued,
    wait,
)
from runably_storage.conformance._suite import case, expect, expect_list, expect_refusal

Status = m.ConversationStatus


class StorageSuite(
    WorkspaceStoreSuite,
    SessionStoreSuite,
    ConversationStoreSuite,
    LeaseStoreSuite,
    JournalSuite,
    ChangeFeedSuite,
    WaitStoreSuite,
    ReportsSuite,
    InputQueueSuite,
    AttachmentStoreSuite,
    RecordStoreSuite,
):
    @case
    async def test_a_session_stays_in_its_workspace(self, store: Storage) -> None:
        session = m.Session(SESSION, WORKSPACE)
        await expect_refusal(
            store.create_session(session), m.NotFoundError, "It needs a workspace."
        )
        expect_list(await store.list_sessions(workspace=WORKSPACE), [], "Nothing has no children.")
        await store.create_workspace(m.Workspace(WORKSPACE, "/"))
        await store.create_session(m.Session(OTHER_SESSION))
        await store.create_session(session)
        moved = store.update_session(m.Session(SESSION))
        await expect_refusal(moved, m.InvalidInputError, "An update cannot change the workspace.")
        await store.update_workspace(m.Workspace(WORKSPACE, "/moved"))
        listed = await store.list_sessions(workspace=WORKSPACE)
        expect_list(listed, [session], "A workspace lists its own sessions, after an update too.")

    @case
    async def test_the_status_follows_the_lease_and_the_writes(self, store: Storage) -> None:
        async def expect_status(status: Status, rule: str) -> None:
            expect(await store.get_status(CHAT), status, rule)
            for each in Status:
                found = await store.list_conversations(status=each, after=OTHER_CHAT, limit=1)
                expect(len(found), int(each is status), f"Listing by {each} agrees. {rule}")

        await self.given_conversation(store, OTHER_CHAT)
        lease = await self._leased(store)
        await store.append(lease, [], status=Status.WAITING, waits=[wait("a"), wait("b")])
        await store.append(lease, marks("more"))
        await expect_status(Status.RUNNING, "A live lease shows as RUNNING.")
        await store.renew_lease(lease, 0)
        await expect_status(Status.WAITING, "With no live lease, the last status written shows.")
        await store.update_session(await store.get_session(SESSION))
        await store.update_conversation(await store.get_conversation(CHAT))
        await expect_status(Status.WAITING, "An update leaves the status alone.")
        await store.append(lease, [], status=Status.STOPPED)
        await store.release_lease(lease)
        await expect_status(Status.STOPPED, "The status outlasts the lease that wrote it.")

    @case
    async def test_what_is_due_is_listed_while_nobody_drives_it(self, store: Storage) -> None:
        async def expect_due(now: float, limit: int | None, ids: list[str], rule: str) -> None:
            expect([each.id for each in await store.list_due(now, limit)], ids, rule)

        late, early = await self._leased(store), await self._leased(store, OTHER_CHAT)
        child = m.Conversation(m.ConversationId("child"), SESSION, parent=m.Parent(CHAT, PART))
        await store.create_conversation(child)
        await store.append(await store.acquire_lease(child.id, 0), [], status=Status.IDLE, due_at=0)
        await store.append(late, [], status=Status.WAITING, due_at=20.5)
        await store.append_all([Write(early, [], Status.UNFINISHED, due_at=0)])
        await expect_due(99, None, [], "Neither a subagent nor a leased conversation is due.")
        for lease in (late, early):
            await store.renew_lease(lease, 0)
            await store.append(lease, marks("no status"), due_at=1000)
        await expect_due(20.5, None, [OTHER_CHAT, CHAT], "The longest due comes first.")
        await expect_due(20.5, 1, [OTHER_CHAT], "A limit counts what is listed.")
        await expect_due(20, None, [OTHER_CHAT], "Nothing is due before its time.")
        await store.append(early, [], status=Status.IDLE)
        await expect_due(99, None, [CHAT], "A status with no `due_at` leaves nothing due.")

    @case
    async def test_namespaces_are_listed_while_they_hold_a_record(self, store: Storage) -> None:
        for namespace in LOOKALIKES:
            await store.put_record(namespace, "one", b"", expected=0)
            await store.put_record(namespace, "two", b"", expected=0)
        version = await store.put_record("emptied", "key", b"", expected=0)
        await store.delete_record("emptied", "key", expected=version)
        rule = "Each namespace with a record is listed once, in order of code points."
        expect_list(await store.list_namespaces(), sorted(LOOKALIKES), rule)

    @case
    async def test_deleting_a_workspace_leaves_nothing(self, store: Storage) -> None:
        await self._check_deletion(store, lambda: store.delete_workspace(WORKSPACE))

    @case
    async def test_deleting_a_session_leaves_nothing(self, store: Storage) -> None:
        await self._check_deletion(store, lambda: store.delete_session(SESSION))

    @case
    async def test_deleting_a_conversation_leaves_nothing(self, store: Storage) -> None:
        await self._check_deletion(store, lambda: store.delete_conversation(CHAT))

    async def _check_deletion(self, store: Storage, delete: Callable[[], Awaitable[None]]) -> None:
        await store.create_session(m.Session(OTHER_SESSION))
        await store.create_conversation(m.Conversation(OTHER_CHAT, OTHER_SESSION))
        await store.create_workspace(m.Workspace(WORKSPACE, "/"))
        await store.create_session(m.Session(SESSION, WORKSPACE))
        lease = await self._leased(store)
        shared = await store.put_attachment(OTHER_CHAT, b"shared")
        await store.put_attachment(CHAT, b"shared")
        await store.append(lease, marks("old"), status=Status.WAITING, waits=[wait("a")])
        await store.enqueue(queued("a"))

        async with asyncio.TaskGroup() as group:
            rule = "Watching a conversation ends when it is deleted."
            watch = expect_refusal(store.wait_for_entries(CHAT, 1), m.NotFoundError, rule)
            await asyncio.wait([group.create_task(watch)], timeout=0.1)
            await delete()
        left = [conversation.id for conversation in await store.list_conversations()]
        expect(left, [OTHER_CHAT], "Children go with their parent, and nothing else does.")
        kept = await store.get_attachment(OTHER_CHAT, shared)
        expect(kept, b"shared", "Another conversation keeps its copy of an attachment.")
        orphan = store.put_attachment(CHAT, b"late")
        await expect_refusal(orphan, m.NotFoundError, "An attachment needs a conversation.")

        await self.given_conversation(store, CHAT)
        expect(await store.get_status(CHAT), Status.IDLE, "An id that is used again starts idle.")
        expect_list(await store.read_entries(CHAT), [], "The journal went with the conversation.")
        expect_list(await store.list_waits(), [], "The waits went with the conversation.")
        expect_list(await store.list_queued(CHAT), [], "The queue went with the conversation.")
        await store.acquire_lease(CHAT, LONG_TTL)
        stale = store.append(lease, marks("stale"))
        await expect_refusal(stale, m.LeaseLostError, "The old lease stays lost.")
        attachment = store.get_attachment(CHAT, shared)
        await expect_refusal(attachment, m.NotFoundError, "Attachments went with the conversation.")

    @case
    async def test_closing_loses_nothing(self, store: Storage) -> None:
        await store.aclose()
        lease = await self._leased(store)
        async with asyncio.TaskGroup() as group:
            watcher = group.create_task(store.wait_for_entries(CHAT, 1))
            group.create_task(store.append(lease, marks("during")))
            group.create_task(store.aclose())
            await asyncio.wait([watcher], timeout=0.1)
            await store.aclose()
            async with self.open_peer(store) as peer:
                expect(await peer.get_status(CHAT), Status.RUNNING, "A lease outlasts a close.")
                await peer.append(lease, marks("after"))
        expect(watcher.result(), 2, "Watching goes on through a close.")
        stored = await store.read_entries(CHAT)
        expect_list(stored, marks("during", "after"), "A close loses no write.")
