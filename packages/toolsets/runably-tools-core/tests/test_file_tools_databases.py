"""No tool opens a SQLite database that is in use. A second process shows whether one did."""

import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest
from file_tools_support import workspace_fixture  # noqa: F401

FILES = ["agent.db", "agent.db-wal", "agent.db-shm"]
ARGUMENTS = {
    "read": {},
    "write": {"content": "new"},
    "edit": {"old_string": "old", "new_string": "new"},
    "search": {"pattern": "old"},
}
ELSEWHERE = """
import sqlite3, sys
connection = sqlite3.connect(sys.argv[1], timeout=0, isolation_level=None)
try:
    print(connection.execute(sys.argv[2]).fetchall())
except sqlite3.OperationalError as error:
    print(error)
connection.close()
"""


def elsewhere(ws, sql):
    command = [sys.executable, "-c", ELSEWHERE, ws / "agent.db", sql]
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout.strip()


def connect(ws, journal_mode):
    connection = sqlite3.connect(ws / "agent.db", isolation_level=None)
    connection.executescript(
        f"PRAGMA journal_mode = {journal_mode}; CREATE TABLE t (n); INSERT INTO t VALUES (1)"
    )
    return closing(connection)


def keeps_its_writes(ws, connection):
    """A visitor that finds no lock takes itself for the last user, and deletes the log."""
    elsewhere(ws, "SELECT n FROM t")
    connection.execute("INSERT INTO t VALUES (2)")
    return elsewhere(ws, "SELECT n FROM t") == "[(1,), (2,)]"


def test_opening_the_files_in_the_usual_way_does_lose_writes(ws):
    with connect(ws, "WAL") as connection:
        for name in FILES:
            (ws / name).read_bytes()
        assert not keeps_its_writes(ws, connection)


@pytest.mark.parametrize("tool", ARGUMENTS)
def test_a_call_or_preview_that_names_one_is_refused(ws, tool):
    with connect(ws, "WAL") as connection:
        (ws / "soft").symlink_to("agent.db")
        (ws / "hard").hardlink_to(ws / "agent.db")
        (ws / "hard-index").hardlink_to(ws / "agent.db-shm")
        for name in [*FILES, "soft", "hard", "hard-index"]:
            ws.preview(tool, path=name, **ARGUMENTS[tool])
            assert "SQLite database in use" in ws.failure(tool, path=name, **ARGUMENTS[tool])
        assert keeps_its_writes(ws, connection)


def test_a_walk_passes_over_one_and_counts_it(ws):
    ws.add({"a.txt": "old"})
    with connect(ws, "WAL") as connection:
        result = ws.ok("search", pattern="old")
        assert result.text.startswith("a.txt:1:old\n")
        assert (result.data.value["complete"], result.data.value["left_out"]) == (
            True,
            {"binary": 3},
        )
        assert ws.listed() == ["a.txt", *sorted(FILES)]
        assert keeps_its_writes(ws, connection)


def test_one_with_no_log_keeps_its_lock(ws):
    with connect(ws, "DELETE") as connection:
        connection.execute("BEGIN EXCLUSIVE")
        assert ws.listed() == ["agent.db"]
        ws.ok("search", pattern="old")
        ws.failure("read", path="agent.db")
        assert elsewhere(ws, "INSERT INTO t VALUES (2)") == "database is locked"


def test_a_companion_cannot_be_made(ws):
    with connect(ws, "DELETE"):
        assert "SQLite" in ws.failure("write", path="agent.db-journal", content="new")
        assert not (ws / "agent.db-journal").exists()


def test_files_that_only_look_like_one_are_read(ws):
    page = "old\n" * 128
    files = {"zone.db": page, "open.log": page, "dev": "old", "dev-journal": page, "a-wal": "old"}
    ws.add(files)
    with (ws / "open.log").open("a"), (ws / "zone.db").open():
        for name in files:
            assert ws.text("read", path=name).startswith("1\told")
