"""Leases between real processes."""

import asyncio
import os
import shutil
import signal
import subprocess

import pytest
from sqlite_support import TTL, hear, leased, marks, opened, program, say, with_chat

from runably_models import BusyError, Conversation, ConversationStatus, SystemClock
from runably_storage import Lease

HOLD = """
    lease = run(store.acquire_lease("chat", 3600))
    print("held", flush=True)
    input()
    try:
        run(store.append(lease, [RunOpened("late")]))
    except LeaseLostError:
        print("lost", flush=True)
"""


class Later(SystemClock):
    def now(self):
        return super().now() + TTL + 1


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a.db"


@pytest.fixture
async def store(path):
    async with opened(path) as store:
        await with_chat(store)
        yield store


def owners(path):
    return list(path.parent.glob("a.db-owners/*"))


def kill_without_reaping(process):
    process.kill()
    os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)


async def assert_busy(store):
    assert await store.get_status("chat") is ConversationStatus.RUNNING
    with pytest.raises(BusyError):
        await store.acquire_lease("chat", TTL)


async def assert_free(store):
    assert await store.get_status("chat") is ConversationStatus.IDLE
    assert await store.list_conversations(status=ConversationStatus.RUNNING) == []
    await store.acquire_lease("chat", TTL)


async def test_a_killed_owner_is_noticed_at_once_even_as_a_zombie(store, path):
    with program(path, HOLD) as owner:
        assert hear(owner) == "held"
        await assert_busy(store)
        kill_without_reaping(owner)
        await assert_free(store)


async def test_an_owner_that_exits_without_releasing_is_noticed(store, path):
    with program(path, HOLD) as owner:
        assert owner.communicate("\n") == ("held\n", "")
    await assert_free(store)


async def test_a_frozen_owner_holds_on_until_its_lease_runs_out(store, path):
    with program(path, HOLD) as owner:
        assert hear(owner) == "held"
        owner.send_signal(signal.SIGSTOP)
        await assert_busy(store)
        async with opened(path, clock=Later()) as later:
            await later.append(await later.acquire_lease("chat", TTL), marks("new"))
        owner.send_signal(signal.SIGCONT)
        say(owner)
        assert hear(owner) == "lost"
    assert await store.read_entries("chat") == marks("new")


def can_run(command):
    return shutil.which(command[0]) and not subprocess.run(command, capture_output=True).returncode


async def test_an_owner_in_another_pid_namespace_is_not_taken_for_dead(store, path, require):
    container = ["unshare", "--map-root-user", "--pid", "--kill-child"]
    require(can_run([*container, "true"]), "needs `unshare`, and leave to make namespaces")
    with program(path, "    print(os.getpid())" + HOLD, prefix=container) as owner:
        assert (hear(owner), hear(owner)) == ("1", "held")
        await assert_busy(store)
        owner.communicate("\n")
    await assert_free(store)


@pytest.mark.parametrize(
    "start_child",
    [
        "os.fork() or (print('child', flush=True), input(), os._exit(0))",
        "os.posix_spawn('/bin/sh', ['sh', '-c', 'echo child; read line'], {})",
    ],
)
async def test_a_child_does_not_keep_a_dead_owner_alive(store, path, start_child):
    source = f"run(store.acquire_lease('chat', 3600)); {start_child}; signal.pause()"
    with program(path, source) as owner:
        assert hear(owner) == "child"
        await assert_busy(store)
        kill_without_reaping(owner)
        await assert_free(store)


async def test_an_owner_out_of_sight_is_not_taken_for_dead(store, path):
    with program(path, HOLD) as owner:
        assert hear(owner) == "held"
        shutil.rmtree(f"{path}-owners")
        await assert_busy(store)


async def test_an_owner_is_found_through_a_link_to_the_file(store, path):
    link = path.with_name("link.db")
    link.symlink_to(path)
    with program(link, HOLD) as owner:
        assert hear(owner) == "held"
    await assert_free(store)


async def test_a_lease_outlasts_a_close_and_a_read_of_the_owners_file(store, path):
    await store.acquire_lease("chat", TTL)
    await store.aclose()
    assert [file.read_bytes() for file in owners(path)] == [b""]
    with program(path, "print(run(store.get_status('chat')))") as other:
        assert hear(other) == "running"


async def test_whoever_renews_a_lease_becomes_its_owner(store, path):
    with program(path, HOLD.replace('"held"', "lease.token")) as first:
        lease = Lease("chat", int(hear(first)))
        await store.renew_lease(lease, TTL)
    await assert_busy(store)


async def test_the_files_of_dead_owners_go_once_no_lease_needs_them(store, path):
    await store.create_conversation(Conversation("other", "session"))
    with program(path, HOLD) as owner:
        assert hear(owner) == "held"
    for conversation, files_left in [("other", 1), ("chat", 1), ("chat", 0)]:
        await store.release_lease(await store.acquire_lease(conversation, TTL))
        await store.aclose()
        assert len(owners(path)) == files_left


async def test_a_cancelled_caller_leaves_no_lease_behind(store):
    task = asyncio.create_task(store.acquire_lease("chat", TTL))
    await asyncio.sleep(0)
    task.cancel()
    await asyncio.wait([task])
    await assert_free(store)


async def test_a_cancelled_loser_leaves_the_winners_lease_alone(path):
    async with opened(path) as store:
        lease = await leased(store)
        task = asyncio.create_task(store.acquire_lease("chat", TTL))
        await asyncio.sleep(0)
        task.cancel()
        await asyncio.wait([task])
        await store.append(lease, marks("still held"))
        await assert_busy(store)
