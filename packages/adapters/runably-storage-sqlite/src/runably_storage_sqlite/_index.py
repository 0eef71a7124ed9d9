"""The rows that are kept beside a journal: where its messages start, and what it used."""

from sqlite3 import Connection

from runably_storage import Backfill, JournalIndex


def add_index(connection: Connection, conversation: int, start: int, index: JournalIndex) -> None:
    """`start` is how many entries came before those of `index`."""
    if index.messages:
        statement = "INSERT INTO messages VALUES (?, ?, ?)"
        connection.executemany(statement, [(conversation, start + n, m) for n, m in index.messages])
    if index.usage:
        statement = """INSERT INTO usage
            SELECT session, ?, ?, ?, ?, ?, ?, ? FROM conversations WHERE seq = ?"""
        connection.executemany(statement, [(*row, conversation) for row in index.usage])


def backfill(connection: Connection) -> None:
    """Work out for a file of format 1 what format 2 adds."""
    conversations = "SELECT seq, CAST(body AS BLOB), status FROM conversations"
    journal = "SELECT CAST(body AS BLOB) FROM entries WHERE conversation = ? ORDER BY position"
    for seq, body, status in connection.execute(conversations).fetchall():
        found = Backfill(body, status, (entry for (entry,) in connection.execute(journal, (seq,))))
        add_index(connection, seq, 0, found.index)
        connection.execute(
            "UPDATE conversations SET parent = ?, updated_at = ?, due_at = ? WHERE seq = ?",
            (found.parent, found.updated_at, found.due_at, seq),
        )
