"""What the SQLite store's tests share."""

import sqlite3
import subprocess
import sys
import textwrap
import threading
from contextlib import aclosing, closing, contextmanager

from runably_models import Conversation, RunOpened, Session, SystemClock
from runably_storage_sqlite import SqliteStorage

TTL = 3600

_PRELUDE = """\
import asyncio, os, signal, sys
from runably_models import *
from runably_storage_sqlite import SqliteStorage
store, run = SqliteStorage(sys.argv[1]), asyncio.run
"""


def opened(path, **options):
    return aclosing(SqliteStorage(path, **options))


async def with_chat(store):
    await store.create_session(Session("session"))
    await store.create_conversation(Conversation("chat", "session"))


async def leased(store):
    await with_chat(store)
    return await store.acquire_lease("chat", TTL)


def marks(*names):
    return [RunOpened(str(name)) for name in names]


def outsider(path):
    """A connection that goes around the store."""
    return closing(sqlite3.connect(path, isolation_level=None, check_same_thread=False))


def sql(path, statement):
    with outsider(path) as connection:
        return connection.execute(statement).fetchall()


@contextmanager
def program(path, source, *, prefix=()):
    """Another process, in which `store` is the store at `path`. It is killed afterwards."""
    command = [*prefix, sys.executable, "-c", _PRELUDE + textwrap.dedent(source), str(path)]
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen(command, text=True, **pipes) as process:
        try:
            yield process
        finally:
            process.kill()


def say(process, line=""):
    print(line, file=process.stdin, flush=True)


def hear(process):
    return (process.stdout.readline() or process.stderr.read()).strip()


class Gate(SystemClock):
    """A clock that can hold the store's thread inside a job, so that later jobs queue up."""

    def __init__(self):
        self._open = threading.Event()
        self._open.set()
        self.reached = threading.Event()

    def now(self):
        self.reached.set()
        if threading.current_thread() is not threading.main_thread():
            self._open.wait()
        return super().now()

    @contextmanager
    def shut(self):
        self.reached.clear()
        self._open.clear()
        try:
            yield
        finally:
            self._open.set()
