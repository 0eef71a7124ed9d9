"""Stores written by earlier releases open in this one. Never regenerate a fixture: add one."""

from pathlib import Path

import pytest
from sqlite_support import TTL, marks, opened, outsider, sql, with_chat

import runably_models as m
from runably_storage import QueuedInput, Record, attachment_digest
from runably_storage_sqlite._schema import MIGRATIONS

FIXTURES = Path(__file__).parent / "fixtures"

TEXT = "NUL \0, quote ', é and 😀"
DATA = m.ToolData("diff", {"lines": [1, 2.5, None, True]})
ERROR = m.ErrorInfo(m.ErrorKind.RATE_LIMIT, "Slow down.")
IMAGE = m.ImagePart("image/png", b"\x89PNG\0")
FILE = m.FilePart("a.pdf", "application/pdf", b"%PDF")
DIGEST = attachment_digest(b"\0\xff")
SET_ASIDE = (m.ImagePart("image/png", b"", DIGEST), m.FilePart("b.bin", "font/ttf", b"", DIGEST))
USAGE = m.Usage(50, 40, 30, 20, 10)
SPENT = m.Spent(2, 90, 0.25, unmetered=True)
RESOURCES = [
    m.ReadPath("/repo/a"),
    m.WritePath("/repo/b"),
    m.Command("ls"),
    m.Url("https://example.com"),
    m.Mcp("server", "tool"),
    m.Custom("deploy", always_ask=True),
]
REQUESTS = [
    m.Approval("code", None, "Edit a", m.Preview("-a +b", DATA, "basis"), "It writes."),
    m.RetryChoice("Timed out.", ("longer",)),
    m.Question("Which?", ("this", "that")),
    m.Delegation("conv_2", "Look around."),
    *(m.Approval("code", resource) for resource in RESOURCES),
]
WAITS = [
    m.Wait(f"wait_{n}", "conv_1", "part_1", "edit", {"n": n}, request)
    for n, request in enumerate(REQUESTS)
]
ANSWER = m.Answer.allow("wait_0", arguments={"path": "b"}, remember=m.Remember.WORKSPACE)
CALL = m.ToolPart(
    "part_1",
    "call_1",
    "edit",
    {"path": "a"},
    result=m.ToolSuccess("Done."),
    early_actions=(
        m.Ignore(),
        m.SetDisplay("Edit a"),
        m.CaptureSnapshot("/repo/a"),
        m.Reject("No."),
        m.RequestInput(m.Question("Sure?")),
    ),
    repeats="part_0",
    started=True,
    wait=WAITS[1],
    answered=(m.AnsweredWait(WAITS[2], m.Answer.reply("wait_2", "this")),),
    child="conv_2",
)
SEGMENTS = (m.TextPart(TEXT), IMAGE, FILE)
SUMMARY = m.Message("msg_5", m.Role.ASSISTANT, SET_ASIDE, model="a/b", cost=0.5)
ENTRIES = [
    m.RunOpened("run_1", "msg_1"),
    m.MessageAdded(m.Message("msg_1", m.Role.USER, SEGMENTS, 4.5, key="key", synthetic=True)),
    m.MessageAdded(m.Message("msg_2", m.Role.ASSISTANT, finish=m.FinishReason.STOP, usage=USAGE)),
    m.PartAdded(m.ReasoningPart("Hmm.", m.Opaque("anthropic", "claude", {"signature": "abc"}))),
    m.PartAdded(CALL),
    m.PartAdded(m.ErrorPart(ERROR)),
    m.ReplyFinished(m.FinishReason.TOOL_CALLS, USAGE, 0.5),
    m.CallParked(WAITS[0]),
    m.CallAnswered(ANSWER),
    m.CallAnswered(m.Answer.deny("wait_1", "Leave it.")),
    m.CallStarted("part_1"),
    m.CallSettled("part_1", m.ToolSuccess(TEXT, DATA, (IMAGE, FILE))),
    m.CallSettled("part_2", m.ToolFailure("No.", DATA, recoverable=True, retry_options=("force",))),
    m.CallSettled("part_3", m.ToolAborted("Unknown.", reason=m.AbortReason.OUTCOME_UNKNOWN)),
    m.CallAnswered(m.Answer("wait_3", m.Verdict.REPLY, result=m.ToolSuccess("Seen."), spent=SPENT)),
    m.UsageAdded(USAGE, 0.125),
    m.HistoryReplaced((SUMMARY,), SPENT, ("key",), (CALL,)),
    m.RunClosed(m.ExitReason.ERROR, ERROR),
]
WORKSPACE = m.Workspace("ws_1", "/repo", "Repo", 1.5)
SESSIONS = [
    m.Session("ses_1", "ws_1", TEXT, m.PermissionMode.ACCEPT_EDITS, "deny", {"owner": "ann"}, 2.5),
    m.Session("ses_2", credential="ann", agents=("code",)),
]
POLICY = m.ToolPolicy(allow=("read",), deny=("bash",), read_only=True)
CONVERSATIONS = [
    m.Conversation(
        "conv_1", "ses_1", "code", m.ModelRef("ollama", "qwen3", "http://localhost/v1"), "Fix", 3.5
    ),
    m.Conversation(
        "conv_2",
        "ses_2",
        m.AgentDefinition("mine", "Be brief.", "Mine", "a/b", POLICY, ("code",)),
        parent=m.Parent("conv_1", "part_1", 1),
    ),
]
QUEUE = [
    QueuedInput("msg_3", "conv_1", "steer", SEGMENTS),
    QueuedInput("msg_4", "conv_1", "follow_up", (), synthetic=True),
]


@pytest.fixture
def version_1(tmp_path):
    with outsider(tmp_path / "a.db") as connection:
        connection.executescript((FIXTURES / "version_1.sql").read_text(encoding="utf-8"))
    return tmp_path / "a.db"


async def test_a_version_1_store_is_read_whole(version_1):
    async with opened(version_1) as store:
        assert await store.list_workspaces() == [WORKSPACE]
        assert await store.list_sessions() == SESSIONS
        assert (
            await store.list_sessions(workspace="ws_1", metadata={"owner": "ann"}) == SESSIONS[:1]
        )
        assert await store.list_conversations() == CONVERSATIONS
        assert await store.get_status("conv_1") is m.ConversationStatus.WAITING
        assert await store.get_status("conv_2") is m.ConversationStatus.IDLE
        assert await store.read_entries("conv_1") == ENTRIES
        assert await store.list_waits() == WAITS
        assert await store.list_queued("conv_1") == QUEUE
        assert await store.get_attachment("conv_1", DIGEST) == b"\0\xff"
        assert await store.list_records("rules") == [Record("ses_1/edit", b"\0allow", 1)]


async def test_a_version_1_store_carries_on(version_1):
    async with opened(version_1) as store:
        lease = await store.acquire_lease("conv_1", TTL)
        assert lease.token > 2
        await store.append(lease, marks("more"))
        assert await store.read_entries("conv_1", len(ENTRIES)) == marks("more")
        assert await store.put_record("rules", "deleted", b"", expected=0) > 2


async def test_an_old_store_ends_up_with_the_schema_of_a_new_one(version_1, tmp_path):
    schemas = []
    for path in (version_1, tmp_path / "new.db"):
        async with opened(path) as store:
            await store.list_sessions()
        schemas.append(sql(path, "SELECT name, sql FROM sqlite_master ORDER BY name"))
    assert schemas[0] == schemas[1]


def test_every_earlier_version_has_a_fixture():
    expected = {f"version_{number}.sql" for number in range(1, len(MIGRATIONS))}
    assert {file.name for file in FIXTURES.iterdir()} == expected


@pytest.fixture
def migrations():
    released = list(MIGRATIONS)
    yield MIGRATIONS
    MIGRATIONS[:] = released


async def test_a_migration_runs_once_and_may_rebuild_a_parent_table(version_1, migrations):
    migrations.append(
        (
            "CREATE TABLE new (seq INTEGER PRIMARY KEY, id TEXT UNIQUE, body TEXT, extra)",
            "INSERT INTO new SELECT seq, id, body, 1 FROM workspaces",
            "DROP TABLE workspaces",
            "ALTER TABLE new RENAME TO workspaces",
            "CREATE TABLE only_once (id)",
        )
    )
    for _ in range(2):
        async with opened(version_1) as store:
            assert await store.read_entries("conv_1") == ENTRIES
    assert sql(version_1, "SELECT id, extra FROM workspaces") == [("ws_1", 1)]
    assert sql(version_1, "PRAGMA user_version") == [(len(migrations),)]


async def test_migrations_that_fail_change_nothing(version_1, migrations):
    migrations += [("DELETE FROM entries",), ("DROP TABLE absent",)]
    async with opened(version_1) as store:
        with pytest.raises(m.StorageError, match="no such table: absent"):
            await with_chat(store)
    assert sql(version_1, "SELECT count(*) FROM entries") == [(len(ENTRIES),)]
    assert sql(version_1, "PRAGMA user_version") == [(1,)]
