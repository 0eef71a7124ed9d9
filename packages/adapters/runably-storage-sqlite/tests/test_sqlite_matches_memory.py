"""The two built-in stores answer any sequence of calls alike, errors included."""

import asyncio
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sqlite_support import opened

import runably_models as m
from runably_storage import Lease, QueuedInput, attachment_digest
from runably_storage.conformance._samples import said
from runably_storage_memory import MemoryStorage

pytestmark = pytest.mark.slow

ids = st.sampled_from(["a"] * 6 + ["a\0", "a\0", "", "\ud800"])
counts = st.sampled_from([0, 0, 1, 1, 2, 3, -1, 2**63 - 1, 2**63])
ttls = st.sampled_from([0, 3600])
statuses = st.none() | st.sampled_from(m.ConversationStatus)
pairs = st.dictionaries(ids, ids, max_size=2)
blobs = st.sampled_from([b"", b"\0\xff"])
leases = st.just(Lease("a", 1)) | st.builds(Lease, ids, st.integers(1, 3))
workspaces = st.builds(m.Workspace, ids, ids)
sessions = st.builds(m.Session, ids, st.none() | ids, metadata=pairs)
conversations = st.builds(m.Conversation, ids, ids, name=ids)
waits = st.lists(ids.map(lambda id: m.Wait(id, "a", id, "tool", {}, m.Question("?"))), max_size=3)
prompts = st.builds(said, ids, st.integers(0, 2))
page = {"after": st.none() | ids, "limit": st.none() | counts}


def call(name, *arguments, **keywords):
    return st.tuples(st.just(name), st.tuples(*arguments), st.fixed_dictionaries(keywords))


calls = st.one_of(
    *(
        each
        for kind, values in [
            ("workspace", workspaces),
            ("session", sessions),
            ("conversation", conversations),
        ]
        for each in (
            call(f"create_{kind}", values),
            call(f"update_{kind}", values),
            call(f"get_{kind}", ids),
            call(f"delete_{kind}", ids),
        )
    ),
    call("list_workspaces", **page),
    call("list_sessions", workspace=st.none() | ids, metadata=pairs, **page),
    call("list_conversations", session=st.none() | ids, status=statuses, **page),
    call("get_status", ids),
    call("acquire_lease", ids, ttls),
    call("renew_lease", leases, ttls),
    call("release_lease", leases),
    call(
        "append",
        leases,
        st.lists(ids.map(m.RunOpened), max_size=2),
        status=statuses,
        waits=st.none() | waits,
    ),
    call("append", leases, st.lists(prompts, max_size=2)),
    call("read_entries", ids, counts, st.none() | counts),
    call("find_message", ids, st.none() | ids, back=counts),
    call("list_recent", ids, **page),
    call("search", ids, ids, conversation=st.none() | ids, limit=st.none() | counts),
    call("list_waits", st.none() | ids),
    call("enqueue", st.builds(QueuedInput, ids, ids, st.just("steer"), st.just(()))),
    call("list_queued", ids),
    call("dequeue", ids, ids),
    call("put_attachment", ids, blobs),
    call("get_attachment", ids, ids | blobs.map(attachment_digest)),
    call("get_record", ids, ids),
    call("list_records", ids, ids),
    call("put_record", ids, ids, blobs, expected=counts),
    call("delete_record", ids, ids, expected=counts),
    call("aclose"),
)
SETUP = [
    ("create_workspace", [m.Workspace("a", "/")], {}),
    ("create_session", [m.Session("a", "a")], {}),
    ("create_conversation", [m.Conversation("a", "a")], {}),
    ("acquire_lease", ["a", 0], {}),
]


async def outcome(store, name, arguments, keywords):
    try:
        return await getattr(store, name)(*arguments, **keywords)
    except m.RunablyError as error:
        return type(error)


@settings(max_examples=60)
@given(st.lists(calls, min_size=30, max_size=60))
def test_both_stores_answer_alike(script):
    async def compare(path):
        memory = MemoryStorage()
        async with opened(path) as sqlite:
            for step in SETUP + script:
                assert await outcome(sqlite, *step) == await outcome(memory, *step), step

    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(compare(Path(folder, "a.db")))
