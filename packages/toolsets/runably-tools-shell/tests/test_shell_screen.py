"""Output that redraws itself, waiting for a line, and what a host hears of jobs."""

import asyncio

import pyte
import pytest
from hypothesis import given
from hypothesis import strategies as st
from shell_support import FOREVER, held, make_shell_fixture, shell_fixture  # noqa: F401

from runably_models import ToolFailure
from runably_tools_shell import JobInfo, ShellJobs
from runably_tools_shell._logs import Log
from runably_tools_shell._output import Output
from runably_tools_shell._screen import Screen


def shown(*chunks):
    screen = Screen()
    return "".join(map(screen.feed, chunks)) + screen.close()


async def test_a_progress_bar_costs_its_last_frame(shell):
    command = r"for n in $(seq 3000); do printf '\r\033[32m%d%%\033[0m' $n; done; echo; echo ok"
    assert await shell.output(command) == "3000%\nok\n"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("\x1b]0;title\aa\x1b]8;;https://a.test\x1b\\b\x1b(B\x1b[?25l", "ab"),
        ("\x1b[Aa 1\nb 1\n" + "\x1b[2Aa 2\nb 2\n" * 100, "a 2\nb 2\n"),
        ("\x1b[Aa\nb\nc\x1b[2F\x1b[Jd\x1b[E", "d"),
        ("kept\n\x1b[2Jtoo", "kept\ntoo"),
        ("abc\r\x1b[2Cd", "abd"),
        ("abc\b\b\x1b[1K", " bc"),
        ("x" * 5000 + "\ry", "x" * 4096 + "y" + "x" * 903),
    ],
    ids=lambda text: ascii(text[:12]),
)
def test_escapes_are_obeyed_or_dropped_wherever_a_chunk_ends(text, expected):
    assert shown(text) == shown(*text) == expected


MOVES = [
    "a",
    "bcd",
    "\r",
    "\r\n",
    "\b",
    "\x1b[K",
    "\x1b[2K",
    "\x1b[3G",
    "\x1b[2C",
    "\x1b[D",
    "\x1b[A",
]


@given(st.lists(st.sampled_from([*MOVES, "\x1b[1m"]), max_size=25))
def test_it_shows_what_a_terminal_emulator_does(chunks):
    chunks, terminal = ["\x1b[A", *chunks], pyte.Screen(80, 30)
    pyte.Stream(terminal).feed("".join(chunks))
    ours, theirs = (
        "\n".join(line.rstrip() for line in lines).rstrip()
        for lines in (shown(*chunks).split("\n"), terminal.display)
    )
    assert ours == theirs


def test_an_open_line_is_read_again_only_if_it_was_redrawn():
    output, read = Output(Log(None, "job", 0), None), []
    for chunk in (b"one", b"", b" two\n10%", b"\r20%", b"\r99%\n"):
        output.add(chunk)
        read.append(output.take().text)
    assert read == ["one", "", " two\n10%", "20%", "99%\n"]


async def test_job_output_waits_for_a_line(shell):
    job = await shell.start(f"{held()}; echo loading; printf 'on port 8080'; {FOREVER}")
    early = await shell.call("job_output", job=job, pattern="port", wait=0)
    assert early.text.endswith("No new line matched the pattern.]")
    waiting = asyncio.create_task(shell.call("job_output", job=job, pattern=r"^on port \d{4}"))
    shell.release()
    assert (await waiting).text == (
        f"loading\non port 8080\n[It is running as job {job}. The pattern matched.]"
    )


async def test_the_wait_for_a_line_ends_with_the_job_and_needs_a_valid_pattern(shell):
    job = await shell.start("exit 3")
    assert isinstance(await shell.call("job_output", job=job, pattern="("), ToolFailure)
    outcome = await shell.call("job_output", job=job, pattern="ready", wait=3600)
    assert outcome.text == "[Exit code 3. No new line matched the pattern.]"


async def test_a_host_lists_the_jobs_and_hears_each_end(make_shell):
    ends = asyncio.Queue()
    jobs = ShellJobs(ends.put_nowait)
    shell = make_shell(jobs=jobs)
    await shell.output("true")
    first, second, third = [await shell.start(each) for each in (held(), FOREVER, FOREVER)]
    assert [job.id for job in jobs.running()] == [first, second, third]
    assert jobs.running("another") == []
    shell.release()
    assert await ends.get() == JobInfo(first, "first", held(), exit_code=0)
    await jobs.stop(second)
    assert [job.id for job in jobs.running("first")] == [third]
    await shell.close()
    ended = [await ends.get(), await ends.get()]
    assert [(job.id, job.stopped) for job in ended] == [(second, True), (third, True)]
    assert ends.empty()
