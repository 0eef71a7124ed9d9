"""PostgreSQL answers any sequence of calls as SQLite does, refusals included."""

import random
from collections import Counter
from contextlib import aclosing

import pytest
from postgres_support import HOUR, marks, wait
from postgres_support import stores as stores

import runably_models as m
from runably_storage import Lease, QueuedInput, attachment_digest
from runably_storage.conformance._samples import said
from runably_storage_sqlite import SqliteStorage

LONG = random.Random(0).randbytes(5000).hex()  # Too long for a B-tree, even when compressed.
TEXTS = ["a"] * 9 + ["a\0", "a\0", "", "\\x61", "é😀", LONG, LONG + "a", "\ud800"]
COUNTS = [0, 0, 0, 1, 1, 2, 3, -1, 2**63 - 1, 2**63]
BLOBS = [b"", b"\0\xff"]


class Dice(random.Random):
    def text(self):
        return self.choice(TEXTS)

    def maybe(self, value):
        return self.choice([None, None, value])

    def few(self, make):
        return [make(self.text()) for _ in range(self.randrange(3))]

    def call(self):
        """A lease or a version is a function of what that store has given out."""
        a, b, count, blob = self.text(), self.text(), self.choice(COUNTS), self.choice(BLOBS)
        ttl, status = self.choice([0, HOUR]), self.maybe(self.choice([*m.ConversationStatus]))
        page = {"after": self.maybe(self.text()), "limit": self.maybe(count)}
        pairs = dict(self.few(lambda key: (key, self.text())))
        values = {
            "workspace": m.Workspace(a, b),
            "session": m.Session(a, self.maybe(b), metadata=pairs),
            "conversation": m.Conversation(a, b, name=self.text()),
        }
        kind, age = self.choice([*values]), self.choice([-1, -1, -1, 0])

        def lease(given):
            return given.get(("acquire_lease", a), [Lease(a, 0)])[age]

        def version(given):
            return given.get(("put_record", a, b), [0])[age] if count == 0 else -count

        return self.choice(
            [
                *[(f"create_{kind}", [values[kind]], {})] * 8,
                *[(f"update_{kind}", [values[kind]], {})] * 2,
                (f"get_{kind}", [a], {}),
                (f"delete_{kind}", [self.choice(sorted(set(TEXTS)))], {}),
                ("list_workspaces", [], page),
                ("list_sessions", [], {"workspace": self.maybe(a), "metadata": pairs, **page}),
                ("list_conversations", [], {"session": self.maybe(a), "status": status, **page}),
                ("get_status", [a], {}),
                ("acquire_lease", [a, ttl], {}),
                ("renew_lease", [lease, ttl], {}),
                ("release_lease", [lease], {}),
                ("append", [lease, marks(*self.few(str))], {"status": status}),
                ("append", [lease, []], {"waits": self.few(wait)}),
                ("append", [lease, [said(b, self.randrange(3))]], {}),
                ("read_entries", [a, count, page["limit"]], {}),
                ("find_message", [a, self.maybe(b)], {"back": count}),
                ("list_recent", [a], page),
                ("search", [a, b], {"conversation": page["after"], "limit": page["limit"]}),
                ("list_waits", [self.maybe(a)], {}),
                ("enqueue", [QueuedInput(b, a, "steer", ())], {}),
                ("list_queued", [a], {}),
                ("dequeue", [a, b], {}),
                ("put_attachment", [a, blob], {}),
                ("get_attachment", [a, self.choice([b, attachment_digest(blob)])], {}),
                ("list_attachments", [a], {}),
                ("get_record", [a, b], {}),
                ("list_records", [a, b], {}),
                ("list_namespaces", [], {}),
                *[("put_record", [a, b, blob], {"expected": version})] * 2,
                ("delete_record", [a, b], {"expected": version}),
            ]
        )


async def outcome(store, given, name, arguments, keywords):
    """Tokens and versions need only grow, so their values are left out."""
    arguments = [each(given) if callable(each) else each for each in arguments]
    keywords = {key: each(given) if callable(each) else each for key, each in keywords.items()}
    try:
        result = await getattr(store, name)(*arguments, **keywords)
    except m.InvalidInputError:
        return "invalid", None  # Of two faults in the arguments, either may be named.
    except m.RunablyError as error:
        return "refused", type(error), str(error)
    match name:
        case "acquire_lease":
            given.setdefault((name, arguments[0]), []).append(result)
            result = result.conversation
        case "put_record":
            given.setdefault((name, *arguments[:2]), []).append(result)
            result = None
        case "get_record":
            result = result and (result.key, result.value)
        case "list_records":
            result = [(record.key, record.value) for record in result]
    return "done", result


@pytest.mark.parametrize("seed", range(2))
async def test_both_stores_answer_alike(seed, stores, tmp_path):
    dice, postgres, given, done = Dice(seed), stores(), ({}, {}), Counter()
    async with aclosing(SqliteStorage(tmp_path / "a.db")) as sqlite:
        for _ in range(2000):
            call = dice.call()
            expected = await outcome(sqlite, given[0], *call)
            assert await outcome(postgres, given[1], *call) == expected, call
            done[call[0]] += expected[0] == "done"
    assert all(done.values()), "Each method must also have succeeded."
