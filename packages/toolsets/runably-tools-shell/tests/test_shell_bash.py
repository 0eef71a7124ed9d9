"""One command: what it is given and what comes back."""

import asyncio
import os
import signal
import sys
from contextlib import asynccontextmanager

import pytest
from shell_support import held, make_shell_fixture, shell_fixture, until  # noqa: F401

from runably_models import (
    Command,
    ConfigurationError,
    Ignore,
    SetDisplay,
    ToolData,
    ToolFailure,
)
from runably_tool import Presentable
from runably_tool.conformance import ToolSuite
from runably_tools_shell import shell_tools


class TestBash(ToolSuite):
    examples = ({"command": "echo hi > file"}, {"command": "sleep 100", "background": True})

    @asynccontextmanager
    async def open_tool(self, root):
        bash = shell_tools()[0]
        yield bash
        await bash.aclose()


async def test_both_streams_come_in_order_and_then_the_exit_code(shell):
    outcome = await shell.run("echo one; echo two >&2; printf three; exit 3")
    job = outcome.data.value["job"]
    facts = {"job": job, "running": False, "exit_code": 3, "left_out": 0, "file": None}
    assert outcome == ToolFailure("one\ntwo\nthree\n[Exit code 3.]", ToolData("command", facts))
    assert not shell.ctx.home.exists()
    assert shell.news() == []


async def test_each_call_is_a_new_bash_in_the_root(shell):
    assert await shell.output("cd /; export KEPT=1") == ""
    assert await shell.output('[[ -z $KEPT ]] && echo "$PWD"') == f"{shell.root}\n"


async def test_null_is_the_same_as_leaving_an_argument_out(shell):
    assert (await shell.run("echo hi", timeout=None, background=None)).text == "hi\n[Exit code 0.]"


async def test_a_command_is_never_taken_for_an_option(shell):
    assert "--version: command not found" in await shell.failure("--version")


async def test_a_signal_gives_the_exit_code_that_a_shell_would(shell):
    assert await shell.failure("kill -KILL 0") == "[Exit code 137.]"


async def test_there_is_no_input_and_no_terminal(shell):
    assert await shell.output("cat; ls /proc/self/fd") == "0\n1\n2\n3\n"
    assert "No such device" in await shell.failure("read answer < /dev/tty")


async def test_signals_that_the_host_ignores_work_in_a_command(shell):
    assert await shell.output("yes | head -n 1") == "y\n"
    before = signal.signal(signal.SIGUSR1, signal.SIG_IGN)
    try:
        assert await shell.failure("kill -USR1 $$") == f"[Exit code {128 + signal.SIGUSR1}.]"
    finally:
        signal.signal(signal.SIGUSR1, before)


async def test_output_is_progress_while_the_command_runs(shell):
    call = asyncio.create_task(shell.output(f"echo one; sleep 0.01; echo two; {held()}; echo end"))
    await until(lambda: "".join(shell.progress) == "one\ntwo\n")
    shell.release()
    assert await call == "".join(shell.progress) == "one\ntwo\nend\n"


@pytest.mark.parametrize(
    ("command", "cause"),
    [(" \n", "empty"), ("touch ran\0", "NUL"), ("touch ran #" + "é" * 64_000, "128,000 bytes")],
    ids=["empty", "nul", "long"],
)
async def test_a_command_that_cannot_be_passed_on_is_refused(shell, command, cause):
    assert cause in await shell.failure(command)
    assert list(shell.root.iterdir()) == []


async def test_the_longest_command_runs(shell):
    assert await shell.output("echo hi #".ljust(128_000, "x")) == "hi\n"


@pytest.mark.parametrize("background", [False, True])
async def test_a_workspace_that_is_gone(shell, background):
    shell.root.rmdir()
    text = await shell.failure("true", background=background)
    assert text.endswith(f"No such file or directory: {shell.root!r}\n[It could not be started.]")


async def test_no_workspace(shell):
    shell.change(root=None)
    assert "needs a workspace" in await shell.failure("true")


async def test_a_missing_or_broken_bash(shell, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", f".:{tmp_path}")
    (tmp_path / "here").mkdir()
    (tmp_path / "here" / "bash").touch(0o755)
    monkeypatch.chdir(tmp_path / "here")
    assert "Install bash" in await shell.failure("true")
    (tmp_path / "bash").touch(0o755)
    text = await shell.failure("true")
    assert "Exec format error" in text
    assert text.endswith("[It could not be started.]")


async def test_a_host_whose_executable_is_not_python(shell, monkeypatch):
    monkeypatch.setattr(sys, "executable", "/bin/false")
    assert await shell.failure("true") == "[It could not be started.]"


async def test_calls_leave_no_descriptor_open(shell):
    await shell.output("true")
    before = set(os.listdir("/proc/self/fd"))  # noqa: PTH208
    await shell.output("seq 100000")
    assert len(os.listdir("/proc/self/fd")) <= len(before)  # noqa: PTH208


async def test_only_starting_a_command_needs_permission(shell):
    arguments = {"command": "git status", "job": "1"}
    traits = {
        name: (await tool.permission_resource(arguments, shell.ctx), tool.is_read_only(arguments))
        for name, tool in shell.tools.items()
    }
    assert traits == {
        "bash": (Command("git status"), False),
        "job_output": (None, True),
        "job_stop": (None, False),
    }
    assert all(tool.requires_workspace_root for tool in shell.tools.values())
    assert all(isinstance(tool, Presentable) for tool in shell.tools.values())


def test_a_label_is_one_short_line_of_text():
    bash = shell_tools()[0]
    assert bash.on_early_param("command", "ls -l") == SetDisplay("ls -l")
    assert bash.on_early_param("timeout", "5") == Ignore()
    assert bash.label({"command": "a\n\x1b[2Jb"}) == r'"a\n\u001b[2Jb"'
    assert bash.label({"command": "a" * 500 + "b" * 500}) == "a" * 100 + "…" + "b" * 100


@pytest.mark.parametrize("timeout", [0, -1, 3601, float("nan")])
def test_a_default_timeout_out_of_range(timeout):
    with pytest.raises(ConfigurationError, match="up to 3,600"):
        shell_tools(timeout=timeout)
