"""Background jobs, and what a command leaves behind."""

import asyncio
from contextlib import asynccontextmanager

import pytest
from shell_support import (  # noqa: F401
    FOREVER,
    Shell,
    held,
    make_shell_fixture,
    shell_fixture,
    until,
)

from runably_models import ToolFailure, ToolSuccess
from runably_tool import ToolContext
from runably_tool.conformance import ToolSuite
from runably_tools_shell import _bash, _jobs, shell_tools


class TestJobOutput(ToolSuite):
    examples = ({"job": "00000000"},)
    position = 1

    @asynccontextmanager
    async def open_tool(self, root):
        tools = shell_tools()
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(_bash.os, "urandom", bytes)
            arguments = {"command": FOREVER, "background": True}
            await tools[0].invoke(arguments, ToolContext(context=None, root=root))
        yield tools[self.position]
        await tools[0].aclose()


class TestJobStop(TestJobOutput):
    position = 2


async def test_a_job_is_read_a_piece_at_a_time_and_its_end_is_news_once(shell):
    command = f"{held('a')}; echo one; {held('b')}; echo two; exit 4"
    started = await shell.run(command, background=True)
    job = started.data.value["job"]
    running = f"[It is running as job {job}.]"
    assert started.text == f"[It is running as job {job}. You will be told when it ends.]"
    shell.release("a")
    while (text := (await shell.call("job_output", job=job, wait=0.02)).text) == running:
        pass
    assert text == f"one\n{running}"
    assert shell.news() == []
    shell.release("b")
    assert await until(shell.news) == [
        f"Background job {job} ({command}): Exit code 4. Use job_output to read what it printed."
    ]
    assert shell.news() == []
    assert (await shell.call("job_output", job=f" {job.upper()}")).text == "two\n[Exit code 4.]"
    assert (await shell.call("job_stop", job=job)).text == "[Exit code 4.]"
    assert shell.progress == []


async def test_an_end_that_the_model_has_seen_is_no_news(shell):
    job = await shell.start(f"{held()}; echo done")
    shell.release()
    assert (await shell.call("job_output", job=job, wait=60)).text == "done\n[Exit code 0.]"
    assert shell.news() == []


async def test_stopping_lets_a_job_clean_up(shell):
    job = await shell.start(f"trap 'echo bye; exit' TERM; {FOREVER} & touch up; wait")
    await shell.created("up")
    assert (await shell.call("job_stop", job=job)).text == "bye\n[It was stopped.]"
    assert shell.processes() == []
    assert shell.news() == []


async def test_cancelling_a_wait_leaves_the_job_running(shell):
    job = await shell.start(held())
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(shell.call("job_output", job=job, wait=60), 0.01)
    shell.release()
    assert (await shell.call("job_output", job=job, wait=60)).text == "[Exit code 0.]"


async def test_a_job_has_only_the_timeout_that_it_asks_for(make_shell):
    shell = make_shell(timeout=0.01)
    unlimited = await shell.start(FOREVER)
    limited = await shell.start(FOREVER, timeout=0.5)
    assert "timed out after 0.5 s" in (await shell.call("job_output", job=limited, wait=60)).text
    assert (await shell.call("job_output", job=unlimited)).data.value["running"]


async def test_a_conversation_has_only_its_own_jobs(shell):
    first = await shell.start(FOREVER)
    shell.change(conversation="second")
    second = await shell.start(FOREVER)
    for tool in ("job_output", "job_stop"):
        outcome = await shell.call(tool, job=first)
        assert isinstance(outcome, ToolFailure)
        assert outcome.text.endswith(f"Running now: {second} ({FOREVER}).")
    await shell.close("second")
    assert (await shell.call("job_output", job=second)).text.endswith("Running now: none.")
    shell.change(conversation="first")
    assert (await shell.call("job_output", job=first)).data.value["running"]


async def test_a_child_that_holds_the_pipe_becomes_a_job(shell):
    outcome = await shell.run(f"({held()}; echo late) & echo early")
    job = outcome.data.value["job"]
    assert isinstance(outcome, ToolSuccess)
    assert outcome.text == f"early\n[Exit code 0. It left processes running, as job {job}.]"
    assert shell.news() == []
    shell.release()
    assert (await shell.call("job_output", job=job, wait=60)).text == "late\n[Exit code 0.]"
    assert shell.progress == ["early\n"]


async def test_a_job_that_leaves_a_daemon_is_news_when_its_shell_exits(shell):
    await shell.start(f"{held()}; setsid {FOREVER} & exit 2")
    shell.release()
    assert "Exit code 2. It left processes running" in (await until(shell.news))[0]


async def test_only_so_many_jobs_run_at_once(shell, monkeypatch):
    monkeypatch.setattr(_bash, "MAX_RUNNING", 1)
    job = await shell.start(f"touch up; exec {FOREVER}")
    await shell.created("up")
    assert f"job_stop. Running now: {job}" in await shell.failure("true", background=True)
    assert await shell.output("echo fine") == "fine\n"
    assert "exited with code 0 and left processes" in await shell.failure(f"{FOREVER} &")
    assert len(shell.processes()) == 2
    await shell.call("job_stop", job=job)
    assert await shell.start("true")


async def test_only_the_latest_ended_jobs_are_remembered(shell, monkeypatch):
    monkeypatch.setattr(_jobs, "_MAX_ENDED", 1)
    jobs = []
    for _ in range(3):
        jobs.append(await shell.start("true"))
        await shell.call("job_output", job=jobs[-1], wait=60)
    known = [isinstance(await shell.call("job_output", job=job), ToolSuccess) for job in jobs]
    assert known == [False, True, True]


def test_a_job_outlives_the_event_loop_that_started_it(tmp_path):
    shell = Shell(tmp_path)
    job = asyncio.run(shell.start(f"{held()}; echo done"))
    asyncio.run(shell.call("job_output", job=job, wait=0.01))
    shell.release()
    assert asyncio.run(shell.call("job_output", job=job, wait=60)).text == "done\n[Exit code 0.]"
