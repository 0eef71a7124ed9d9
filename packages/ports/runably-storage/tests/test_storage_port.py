import asyncio
import os
import subprocess
import sys
from pathlib import Path
from typing import get_args

import pytest

import runably_models as m
from runably_storage import ENTRY_CODEC, SESSION_CODEC, NoAttachments, Watchers, check_count
from runably_storage.conformance._samples import every_entry
from runably_storage.conformance._suite import expect_refusal

EXAMPLE = Path(__file__).parents[4] / "docs/examples/storage-adapter"


def nested(depth):
    value = {}
    for _ in range(depth):
        value = {"inner": value}
    return value


@pytest.mark.parametrize("value", [object(), "\ud800", {(1, 2): 3}, nested(100_000)], ids=range(4))
def test_what_json_cannot_hold_is_refused(value):
    entry = m.CallAnswered(m.Answer.allow("wait", arguments={"value": value}))
    with pytest.raises(m.InvalidInputError, match="This journal entry cannot be stored"):
        ENTRY_CODEC.encode(entry)


def test_a_value_of_the_wrong_type_is_refused_by_its_path():
    with pytest.raises(m.InvalidInputError, match=r"got `int` - at `\$.metadata"):
        SESSION_CODEC.encode(m.Session("session", metadata={"owner": 7}))


@pytest.mark.parametrize(
    "data", [b"", b'{"type":"later"}', b'{"type":"run_opened","run":"\xff"}', 7]
)
def test_foreign_data_is_a_storage_error(data):
    with pytest.raises(m.StorageError, match="A stored journal entry cannot be read"):
        ENTRY_CODEC.decode(data)


def test_a_count_fits_a_database_integer():
    check_count("after", 2**63 - 1)
    with pytest.raises(m.InvalidInputError, match="`after` is 9223372036854775808"):
        check_count("after", 2**63)


async def test_no_attachments_keeps_none():
    with pytest.raises(m.ConfigurationError, match="keeps no attachments"):
        await NoAttachments().put_attachment("chat", b"data")
    with pytest.raises(m.NotFoundError):
        await NoAttachments().get_attachment("chat", "digest")


async def empty():
    return 0


async def test_watchers_leave_nothing_behind():
    watchers = Watchers()
    tasks = [asyncio.create_task(watchers.wait("chat", after, empty)) for after in (5, 2)]
    await asyncio.sleep(0)
    assert watchers.watched() == {"chat": 2}
    for task in tasks:
        task.cancel()
    await asyncio.wait(tasks)
    assert not watchers


def test_a_watcher_on_a_closed_loop_does_not_fail_the_writer():
    watchers = Watchers()
    waiting = watchers.wait("chat", 0, empty)

    async def begin():
        waiting.send(None)

    asyncio.run(begin())
    watchers.wake("chat")
    assert watchers.watched() == {"chat": 0}
    waiting.close()


def test_the_suite_stores_every_kind_of_value():
    entries = every_entry()
    parts = [entry.part for entry in entries if isinstance(entry, m.PartAdded)]
    parts += [p for e in entries if isinstance(e, m.MessageAdded) for p in e.message.parts]
    results = [entry.result for entry in entries if isinstance(entry, m.CallSettled)]
    requests = [entry.wait.request for entry in entries if isinstance(entry, m.CallParked)]
    found = {m.Entry: entries, m.Part: parts, m.ToolResult: results, m.WaitRequest: requests}
    for union, values in found.items():
        assert set(map(type, values)) == set(get_args(union))


def test_the_suite_needs_only_the_port():
    script = (
        "import sys; before = set(sys.modules); import runably_storage.conformance;"
        "print(*{name.partition('.')[0] for name in set(sys.modules) - before})"
    )
    loaded = set(subprocess.check_output([sys.executable, "-c", script], text=True).split())
    assert {"runably_models", "runably_storage"} == {n for n in loaded if n.startswith("runably")}
    assert "pytest" not in loaded


def test_the_example_adapter_passes_with_no_plugin():
    run = subprocess.run(
        [sys.executable, "-m", "pytest", "-Werror", "-pno:cacheprovider", "-opythonpath=src"],
        cwd=EXAMPLE,
        env=os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"},
        capture_output=True,
        text=True,
    )
    assert run.returncode == 0, run.stdout + run.stderr


async def test_a_store_without_attachments_lists_none():
    assert await NoAttachments().list_attachments("chat") == ()


async def test_a_conflict_that_is_given_a_message_for_its_id_fails_the_suite():
    async def acquire(argument):
        raise m.BusyError(argument)

    await expect_refusal(acquire("chat"), m.BusyError, "It is held.", about="chat")
    with pytest.raises(AssertionError, match="BusyError takes an id, and not a message"):
        await expect_refusal(acquire("It is busy."), m.BusyError, "It is held.", about="chat")
