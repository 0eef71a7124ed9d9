"""However a command is ended, none of its processes is left."""

import asyncio
import os
import shutil
import signal
import sys
from pathlib import Path

import pytest
from shell_support import (  # noqa: F401
    FOREVER,
    alter_supervisor,
    make_shell_fixture,
    shell_fixture,
    until,
)

from runably_models import AbortReason
from runably_tool import CancelReason
from runably_tools_shell import _job

pytestmark = pytest.mark.slow

STUBBORN = f"""
    echo so far
    (trap '' TERM; touch deaf; {FOREVER}) &
    (setsid env -i sh -c 'touch orphan; exec {FOREVER}' > /dev/null 2>&1 &)
    wait
"""

HOST = """
import asyncio, os, pathlib, sys
from runably_tool import ToolContext
from runably_tools_shell import _job, shell_tools

root, command, sandbox, fork, *_job._SUPERVISOR = sys.argv[1:]
ctx = ToolContext(context=None, root=pathlib.Path(root))
bash = shell_tools(sandbox=bool(sandbox))[0]
asyncio.run(bash.invoke({"command": command, "background": True}, ctx))
if fork:
    os.fork()
(ctx.root / "ready").touch()
sys.stdin.read()
"""


@pytest.fixture(params=[False, True], ids=["plain", "sandbox"])
def sandbox(request, require):
    require(not request.param or shutil.which("bwrap"), "needs bubblewrap")
    return request.param


async def running(shell, command, *files):
    call = asyncio.create_task(shell.run(command))
    await shell.created(*files)
    return call


async def test_a_timeout_ends_the_whole_tree(make_shell, sandbox):
    shell = make_shell(sandbox=sandbox)
    timeout = 0.5
    while not all((shell.root / name).exists() for name in ("deaf", "orphan")):
        outcome = await shell.run(STUBBORN, timeout=timeout)
        timeout *= 2  # A busy machine may need longer to get that far.
    assert outcome.reason is AbortReason.TIMED_OUT
    assert outcome.text.startswith("so far\n")
    assert f"[It timed out after {timeout / 2:g} s and was stopped." in outcome.text
    assert shell.processes() == []


async def test_the_default_timeout(make_shell):
    assert "timed out after 0.05 s" in (await make_shell(timeout=0.05).run("yes")).text


async def test_a_cancel_ends_the_whole_tree_and_keeps_the_output(make_shell, sandbox):
    shell = make_shell(sandbox=sandbox)
    call = await running(shell, STUBBORN, "deaf", "orphan")
    assert len(shell.processes()) >= 4
    call.cancel()
    outcome = await call
    assert outcome.reason is AbortReason.INTERRUPTED
    assert outcome.text.startswith("so far\n")
    assert "[It was stopped. The call was interrupted." in outcome.text
    assert shell.processes() == []
    assert shell.news() == []


async def test_the_loops_own_time_limit_is_a_timeout(shell):
    call = await running(shell, f"touch up; {FOREVER}", "up")
    shell.ctx.cancellation.cancel(CancelReason.TIMEOUT)
    call.cancel()
    assert (await call).reason is AbortReason.TIMED_OUT


async def test_a_second_cancel_does_not_save_the_tree(shell):
    call = await running(shell, STUBBORN, "deaf", "orphan")
    call.cancel()
    await asyncio.sleep(0.01)
    call.cancel()
    await asyncio.wait([call])
    await until(lambda: not shell.processes())


async def test_a_command_that_is_cancelled_before_it_starts_never_runs(shell, monkeypatch):
    send = _job.Job._send_launch
    monkeypatch.setattr(_job.Job, "_send_launch", lambda job: (job.hang_up(), send(job)))
    assert (await shell.run("touch ran")).text == "[It was stopped.]"
    assert list(shell.root.iterdir()) == []


async def test_closing_ends_jobs_leftovers_and_calls(shell):
    await shell.start(STUBBORN)
    await shell.run(f"setsid {FOREVER} &")
    call = await running(shell, f"touch up; {FOREVER}", "up", "deaf", "orphan")
    await shell.close()
    assert shell.processes() == []
    assert (await call).reason is AbortReason.INTERRUPTED


@pytest.mark.parametrize("end", ["exit", "kill", "kill, leaving a fork"])
async def test_a_host_that_never_closes_leaves_nothing(shell, sandbox, end):
    flags = ["yes" if flag else "" for flag in (sandbox, "fork" in end)]
    reader, writer = os.pipe()
    host = await asyncio.create_subprocess_exec(
        sys.executable, "-c", HOST, shell.root, STUBBORN, *flags, *_job._SUPERVISOR, stdin=reader
    )
    os.close(reader)
    with os.fdopen(writer) as stdin:
        await shell.created("deaf", "orphan", "ready")
        if end == "exit":
            stdin.close()
        else:
            host.kill()
        assert await host.wait() == (0 if end == "exit" else -signal.SIGKILL)
        await until(lambda: not shell.processes())


async def test_a_supervisor_that_is_told_to_end_takes_the_tree_along(shell):
    assert (await shell.failure(f"setsid {FOREVER} & kill $PPID; wait")).endswith("code 143.]")
    assert shell.processes() == []


async def test_a_supervisor_that_is_killed_is_reported_and_its_group_ended(shell):
    job = await shell.start(f"echo $PPID > pid; mv pid supervisor; {FOREVER}; true")
    await shell.created("supervisor")
    supervisor = int((shell.root / "supervisor").read_text())
    assert FOREVER not in command_line(supervisor)
    os.kill(supervisor, signal.SIGKILL)
    text = (await shell.call("job_output", job=job, wait=60)).text
    assert text.endswith("no exit code. Some of its processes may still be running.]")
    await until(lambda: not shell.processes())


def command_line(pid):
    return Path(f"/proc/{pid}/cmdline").read_text()


async def test_a_process_that_cannot_be_signalled_is_reported(shell, monkeypatch):
    alter_supervisor(monkeypatch, "def refuse(*_): raise PermissionError\nos.kill = refuse")
    monkeypatch.setattr(_job, "_STOP_SECONDS", 0.01)
    job = await shell.start(f"exec {FOREVER}")
    assert (await shell.call("job_stop", job=job)).text == "[It was told to stop, and has not yet.]"
    assert "Some of its processes may still be running." in (await until(shell.news))[0]
    (survivor,) = shell.processes()
    os.kill(survivor, signal.SIGKILL)
    await until(lambda: not shell.processes())


async def test_a_process_that_ends_during_the_search_is_passed_over(shell, monkeypatch):
    alter_supervisor(monkeypatch, "ls = os.listdir\nos.listdir = lambda path: ['0', *ls(path)]")
    await shell.run(FOREVER, timeout=0.05)
    assert shell.processes() == []


@pytest.mark.parametrize("rest", ["", "wait"], ids=["exit", "timeout"])
async def test_other_systems_end_the_shells_group(shell, monkeypatch, rest):
    alter_supervisor(monkeypatch, "import ctypes; sys.platform = 'other'")
    await shell.run(f"trap '' TERM; {FOREVER} & {rest}", timeout=0.5)
    await until(lambda: not shell.processes())
