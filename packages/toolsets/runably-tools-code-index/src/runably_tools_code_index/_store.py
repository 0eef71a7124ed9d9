"""One workspace's index on disk. Each change is a transaction, so a kill loses only the last."""

import secrets
import sqlite3
import time
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

from msgspec import Struct

from runably_tools_code_index._chunks import Chunk
from runably_tools_code_index._errors import CodeIndexError
from runably_tools_code_index._files import Source, digest_of
from runably_tools_code_index._words import split_humps

# Raise the number with any change to the tables, or to how chunks and words are made.
_FILE = "index-1.sqlite"
_TABLES = (
    """CREATE TABLE files (
        id INTEGER PRIMARY KEY AUTOINCREMENT, path TEXT UNIQUE, stamp TEXT, digest BLOB,
        omission TEXT, embedded_by TEXT)""",
    """CREATE TABLE chunks (
        id INTEGER PRIMARY KEY AUTOINCREMENT, file INTEGER, key BLOB, first_line INTEGER,
        last_line INTEGER, name TEXT, text TEXT)""",
    "CREATE TABLE writes AS SELECT 0 AS count",
    "CREATE INDEX chunks_by_file ON chunks (file)",
    "CREATE INDEX chunks_by_key ON chunks (key, file)",
    "CREATE VIRTUAL TABLE words USING fts5 (heading, body, content='', tokenize=porter)",
    # By the digest of what was embedded, so that a chunk which only moves keeps its vector.
    """CREATE TABLE vectors (
        id INTEGER PRIMARY KEY, model TEXT, key BLOB, vector BLOB, UNIQUE (key, model))""",
)
_HEADING_WEIGHT = 4
_BUSY_SECONDS = 30


class DamagedError(CodeIndexError):
    pass


class File(Struct, frozen=True, gc=False):
    id: int
    """New whenever the file's text is."""
    path: str
    stamp: str
    digest: bytes
    omission: str | None
    embedded_by: str | None
    """The model that has a vector for each of its chunks."""


@contextmanager
def open_store(folder: Path) -> Generator["Store"]:
    """For one thread and one short job. A damaged index is deleted, as it can be made again."""
    try:
        database = sqlite3.connect(folder / _FILE, timeout=_BUSY_SECONDS, isolation_level=None)
        with closing(database):
            yield Store(database)
    except sqlite3.Error as error:
        if _code(error) not in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
            raise CodeIndexError(f"The index in {folder} cannot be used: {error}.") from error
        for suffix in "-wal", "-shm", "":
            (folder / f"{_FILE}{suffix}").unlink(missing_ok=True)
        raise DamagedError(f"The index in {folder} was damaged. Search again.") from error


class Store:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        self._run = database.execute
        self._run("PRAGMA synchronous = NORMAL")
        if not self.generation:
            self._create()

    @property
    def generation(self) -> int:
        """While it stays the same, vectors are only added."""
        return self._run("PRAGMA user_version").fetchone()[0]

    @property
    def version(self) -> tuple[int, int]:
        """While it stays the same, so does everything."""
        return self.generation, self._run("SELECT count FROM writes").fetchone()[0]

    def files(self) -> dict[str, File]:
        return {row[1]: File(*row) for row in self._run("SELECT * FROM files")}

    def file(self, path: str) -> File | None:
        row = self._run("SELECT * FROM files WHERE path = ?", [path]).fetchone()
        return File(*row) if row else None

    @contextmanager
    def writing(self) -> Generator[None]:
        with self._database:
            self._run("BEGIN IMMEDIATE")
            yield
            self._run("UPDATE writes SET count = count + 1")

    def restamp(self, path: str, source: Source) -> None:
        self._run(
            "UPDATE files SET stamp = ?, omission = ? WHERE path = ? AND digest = ?",
            [source.stamp, source.omission, path, source.digest],
        )

    def replace(self, path: str, source: Source, chunks: Iterable[Chunk]) -> None:
        self.remove(path)
        file = self._run(
            "INSERT INTO files (path, stamp, digest, omission) VALUES (?, ?, ?, ?)",
            [path, source.stamp, source.digest, source.omission],
        ).lastrowid
        for chunk in chunks:
            key = digest_of(_embedded_text(path, chunk.name, chunk.text))
            row = [file, key, chunk.first_line, chunk.last_line, chunk.name, chunk.text]
            added = self._run("INSERT INTO chunks VALUES (NULL, ?, ?, ?, ?, ?, ?)", row).lastrowid
            self._run(
                "INSERT INTO words (rowid, heading, body) VALUES (?, ?, ?)",
                [added, *_columns(path, chunk.name, chunk.text)],
            )

    def remove(self, path: str) -> None:
        if file := self.file(path):
            chunks = self._run("SELECT id, name, text FROM chunks WHERE file = ?", [file.id])
            # A table that keeps no text has to be told which words are going.
            self._database.executemany(
                "INSERT INTO words (words, rowid, heading, body) VALUES ('delete', ?, ?, ?)",
                [(chunk, *_columns(path, name, text)) for chunk, name, text in chunks],
            )
            self._run("DELETE FROM chunks WHERE file = ?", [file.id])
            self._run("DELETE FROM files WHERE id = ?", [file.id])

    def chunk(self, chunk: int) -> Chunk:
        query = "SELECT first_line, last_line, name, text FROM chunks WHERE id = ?"
        return Chunk(*self._run(query, [chunk]).fetchone())

    @contextmanager
    def snapshot(self) -> Generator[None]:
        """Reads within it all see the index as it was at the first."""
        with self._database:
            self._run("BEGIN")
            yield

    def matching(self, words: Iterable[str]) -> Iterator[tuple[int, float]]:
        """The chunks that have any of the words, with their BM25 scores, best first."""
        return self._run(
            f"SELECT rowid, -bm25(words, {_HEADING_WEIGHT}, 1) AS score FROM words "
            "WHERE words MATCH ? ORDER BY score DESC",
            [" OR ".join(f'"{word}"' for word in words)],
        )

    def place_of(self, chunk: int) -> tuple[int, bytes]:
        """A chunk's file and key."""
        return self._run("SELECT file, key FROM chunks WHERE id = ?", [chunk]).fetchone()

    def chunks_with(self, key: bytes) -> list[tuple[int, int]]:
        """Each chunk that has a key, and its file."""
        return self._run("SELECT id, file FROM chunks WHERE key = ?", [key]).fetchall()

    def unembedded(self, file: File, model: str, limit: int) -> dict[bytes, str]:
        rows = self._run(
            "SELECT key, name, text FROM chunks WHERE file = ? AND NOT EXISTS "
            "(SELECT 1 FROM vectors WHERE vectors.key = chunks.key AND model = ?) LIMIT ?",
            [file.id, model, limit],
        )
        return {key: _embedded_text(file.path, name, text) for key, name, text in rows}

    def add_vectors(self, model: str, vectors: Mapping[bytes, bytes]) -> None:
        self._database.executemany(
            "INSERT OR IGNORE INTO vectors VALUES (NULL, ?, ?, ?)",
            [(model, key, vector) for key, vector in vectors.items()],
        )

    def mark_embedded(self, file: File, model: str) -> None:
        self._run("UPDATE files SET embedded_by = ? WHERE id = ?", [model, file.id])

    def vectors_after(
        self, last: int, model: str, limit: int
    ) -> Sequence[tuple[int, bytes, bytes]]:
        query = "SELECT id, key, vector FROM vectors WHERE id > ? AND model = ? ORDER BY id LIMIT ?"
        return self._run(query, [last, model, limit]).fetchall()

    def prune_vectors(self) -> None:
        """Unused vectors make a return to another branch quick, so they go only once many."""
        count = "SELECT (SELECT count(*) FROM vectors) > 2 * (SELECT count(*) FROM chunks)"
        if self._run(count).fetchone()[0]:
            with self.writing():
                unused = "DELETE FROM vectors WHERE key NOT IN (SELECT key FROM chunks)"
                if self._run(unused).rowcount:
                    self._start_generation()

    def _create(self) -> None:
        # SQLite does not wait for a lock to change the mode, and another process may be here too.
        deadline = time.monotonic() + _BUSY_SECONDS
        while not self._switch_to_wal(may_wait=time.monotonic() < deadline):
            time.sleep(0.01)
        with self.writing():
            if not self.generation:
                for table in _TABLES:
                    self._run(table)
                self._start_generation()

    def _switch_to_wal(self, *, may_wait: bool) -> bool:
        try:
            self._run("PRAGMA journal_mode = WAL")
        except sqlite3.OperationalError as error:
            if may_wait and _code(error) == sqlite3.SQLITE_BUSY:
                return False
            raise
        return True

    def _start_generation(self) -> None:
        self._run(f"PRAGMA user_version = {secrets.randbits(30) + 1}")


def _code(error: sqlite3.Error) -> int:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF


def _columns(path: str, name: str, text: str) -> tuple[str, str]:
    return split_humps(f"{path} {name}"), split_humps(text)


def _embedded_text(path: str, name: str, text: str) -> str:
    return f"{path} {name}\n{text}"
