"""Long, endless and malformed output."""

import re
import stat
import tracemalloc
from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st
from shell_support import held, make_shell_fixture, shell_fixture, until  # noqa: F401

from runably_tools_shell import _logs
from runably_tools_shell._logs import Log
from runably_tools_shell._output import Output


def numbers(first, last):
    return "".join(f"{number}\n" for number in range(first, last + 1))


def file_of(outcome):
    return Path(outcome.data.value["file"])


def sizes(shell):
    return {path.name: path.stat().st_size for path in shell.ctx.scratch.iterdir()}


async def test_long_output_is_its_head_and_tail_and_a_private_file_has_it_all(shell):
    outcome = await shell.run("seq 50000")
    whole, file = numbers(1, 50000), file_of(outcome)
    assert outcome.text == (
        f"{whole[:10_000]}\n[{len(whole) - 30_000:,} characters are left out here. The whole "
        f"output is in {file}: read it with offset=2222.]\n{whole[-20_000:]}[Exit code 0.]"
    )
    assert whole[:10_000].endswith("\n2221\n22")
    assert file.read_text() == whole
    assert file.parent == shell.ctx.scratch
    modes = [stat.S_IMODE(path.stat().st_mode) for path in (file, file.parent, shell.ctx.home)]
    assert modes == [0o600, 0o700, 0o700]


async def test_output_is_cut_only_past_the_limit(shell):
    assert await shell.output("printf %30000s") == " " * 30_000 + "\n"
    assert file_of(await shell.run("printf %30001s")).read_text() == " " * 30_001


async def test_the_offset_counts_what_was_read_before(shell):
    job = await shell.start(f"{held('a')}; seq 100; {held('b')}; seq 101 50000")
    shell.release("a")
    while "100\n" not in (await shell.call("job_output", job=job, wait=0.02)).text:
        pass
    shell.release("b")
    outcome = await shell.call("job_output", job=job, wait=60)
    last_whole, offset = re.search(r"(\d+)\n\d*\n\[.*offset=(\d+)", outcome.text).groups()
    assert int(offset) == int(last_whole) + 1
    assert file_of(outcome).read_text() == numbers(1, 50000)


async def test_a_flood_fills_neither_memory_nor_disk(shell):
    shell.change(progress=lambda text: shell.progress.append(len(text)))
    tracemalloc.start()
    try:
        outcome = await shell.run("yes | head -c 100000000; echo last")
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 5_000_000
    assert max(shell.progress) < 30_100
    assert list(sizes(shell).values()) == [10 * 1024 * 1024]
    assert "only up to line 5242881: a file may have 10,485,760 bytes" in outcome.text
    assert outcome.text.endswith("y\nlast\n[Exit code 0.]")


async def test_the_oldest_files_make_room_but_never_one_that_still_grows(shell, monkeypatch):
    monkeypatch.setattr(_logs, "MAX_FILE_BYTES", 100_000)
    monkeypatch.setattr(_logs, "MAX_FOLDER_BYTES", 300_000)
    job = await shell.start(f"printf %40000s; {held()}; printf %90000s")
    await until(lambda: shell.ctx.scratch.exists() and sizes(shell))
    (shell.ctx.scratch / "another tool's").touch()
    names = [file_of(await shell.run("printf %90000s")).name for _ in range(4)]
    shell.release()
    await shell.call("job_output", job=job, wait=60)
    assert sizes(shell) == {
        "another tool's": 0,
        f"bash-{job}.log": 100_000,
        names[2]: 90_000,
        names[3]: 90_000,
    }


async def test_a_command_runs_on_when_its_output_cannot_be_kept(shell):
    shell.ctx.home.touch()
    assert "could not be kept: file exists. To see more" in await shell.output("seq 50000")
    shell.change(scratch=None)
    assert "could not be kept: there is no folder" in await shell.output("seq 50000")


async def test_any_bytes_become_text_that_read_can_page(shell):
    outcome = await shell.run(r"printf 'a\0b\377c\r\n1%%\r2%%\n'; seq 50000; printf '\303'")
    assert outcome.text.startswith("a␀b�c\n2%\n1\n")
    assert file_of(outcome).read_bytes().decode() == f"a␀b�c\n2%\n{numbers(1, 50000)}�"


PIECES = [b"a", b"\r", b"\n", b"\0", b"\xc3", b"\xa9", b"\xf0\x9f", b"\x98\x80", b"x" * 9_999]


@given(st.lists(st.sampled_from(PIECES), max_size=40))
def test_where_the_chunks_end_changes_nothing(chunks):
    def excerpt(parts):
        output = Output(Log(None, "job", 0), None)
        for part in parts:
            output.add(part)
        output.close()
        return output.take()

    assert excerpt(chunks) == excerpt([b"".join(chunks)])
