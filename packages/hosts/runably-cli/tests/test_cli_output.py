"""What people read, and what happens when the reader goes away."""

import os
import re
from pathlib import Path

import pytest
from cli_server import BREAK_OFF, call, edit
from cli_support import cli as cli
from cli_support import eventually, finish, read_until
from hypothesis import given
from hypothesis import strategies as st

from runably_cli._failures import report
from runably_cli._streams import Streams
from runably_cli._text import one_line, visible

CONTROLS = "\x1b]0;title\x07\x1b[2J\x9b1m\r\x08\x7f\u202e\u2028"
SHOWN = r"\x1b]0;title\x07\x1b[2J\x9b1m\r\x08\x7f\u202e\u2028"


def test_the_answer_is_on_standard_output_and_all_else_on_standard_error(cli):
    thought = {"reasoning_content": "Hm."}
    cli.server.reply(
        thought,
        thought,
        "Let me ",
        "look.",
        call("list"),
        call("read", path="README.md"),
        call("search", pattern="l"),
        call("search", pattern="absent"),
        call("read", path="missing"),
        edit(),
    ).reply(503, "Overloaded.").reply("It is [bold]fixed[/] :smile:\n")

    done = cli.run("--mode", "accept-edits")
    assert (done.status, done.out) == (0, "It is [bold]fixed[/] :smile:\n")
    *lines, retry, tokens = done.err.splitlines()
    assert lines == [
        "openai-compatible/tiny · c",
        "Thinking…",
        "Let me look.",
        "✓ list .  1 entry",
        "✓ read README.md  1 line",
        "✓ search l  1 match",
        "✓ search absent  0 matches",
        "✗ read missing  missing does not exist. Use list to see what does.",
        "✓ edit README.md  +1 -1",
    ]
    assert re.search(r"Overloaded\..* Trying again in 0\.0 s\.", retry)
    assert tokens == "200 tokens in (40% cached), 20 out, cost unknown"


def test_text_is_shown_as_it_comes(cli):
    cli.server.reply("First", gate := cli.server.gate(), " second")
    terminal = cli.on_terminal(*cli.task())
    terminal.expect("First")
    gate.set()
    terminal.expect(" second\n")
    assert terminal.wait() == 0


def test_a_remark_in_the_middle_of_a_line_gets_a_line_of_its_own(cli):
    cli.server.reply("One", {"reasoning_content": "Hm."}, " line.")
    terminal = cli.on_terminal(*cli.task())
    assert (terminal.wait(), "One\nThinking…\n line.\n" in terminal.text) == (0, True)


def test_a_failure_says_why_and_how_to_go_on(cli):
    cli.server.reply("Half", BREAK_OFF)
    done = cli.run("--max-retries", "0", "-c", "it's mine")
    assert (done.status, done.out, done.commands) == (1, "", [["resume", "it's mine"]])
    assert "Half\nFailed (network): " in done.err


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_with_nobody_to_ask_it_shows_the_diff_and_the_commands(cli, newline):
    cli.readme.write_text("Title\nHelo\n", newline=newline)
    cli.server.reply(edit()).reply("As you wish.")
    done = cli.run(shell='echo y | "$@"')
    wait = done.commands[0][-1]
    assert done.status == 3
    assert done.err.splitlines()[1:-1] == [
        f"? edit README.md  {cli.readme}",
        "  │  1 Title",
        "  │ -2 Helo",
        "  │ +2 Hello",
        f"  ╰ {wait}",
        "Waiting for input.",
        "To go on:",
        f"  runably answer c --allow {wait}",
        f"  runably answer c --deny {wait}",
    ]
    denied = cli(*done.commands[1])
    assert (denied.status, cli.readme.read_text()) == (0, "Title\nHelo\n")
    assert "⊘ edit README.md  This call was denied by the user" in denied.err


def test_an_approval_shows_what_the_call_really_does(cli):
    (outside := cli.folder / "outside.txt").write_text("Helo\n")
    (cli.project / "link").symlink_to(outside)
    (cli.project / "crlf").write_bytes(b"a\r\n")
    cli.server.reply(
        call("read", path="link"),
        edit(path="link"),
        call("write", path="crlf", content="a\r\nb\n"),
        call("write", path="README.md", content="Helo\n"),
    )
    shown = cli.run().err
    assert f'? read link  {outside}\n  │ {{"path": "link"}}\n' in shown
    assert "  │ +1 Hello\n  │ Only the old and new text are shown." in shown
    assert "  │  1 a\\r\n  │ +2 b\n" in shown
    assert "  │ No lines change.\n" in shown


def test_a_long_error_is_cut_and_says_so(cli):
    cli.server.reply(call("read", path="x" * 250)).reply("Done.")
    assert f"  {'x' * 200}…\n" in cli.run().err


def test_control_sequences_are_shown_and_never_obeyed(cli):
    (folder := cli.folder / f"odd\n{CONTROLS}").mkdir()
    cli.server.reply(
        *f"text {CONTROLS}",
        call(f"tool{CONTROLS}"),
        call("read", path=f"path{CONTROLS}"),
        call("write", path="new", content=f"diff {CONTROLS}.\n"),
    ).reply(400, f"error {CONTROLS}")
    terminal = cli.on_terminal(*cli.task("-C", folder))
    terminal.answer("y")
    assert terminal.wait() == 1
    for place in ("text ", "odd\\n", "+1 diff "):
        assert place + SHOWN in terminal.text
    assert terminal.text.replace("\n", "").isprintable()
    assert (folder / "new").read_bytes() == f"diff {CONTROLS}.\n".encode()


def test_json_is_exact_and_plain_ascii(cli):
    cli.server.reply(text := f"é😀\x85{CONTROLS}")
    done = cli.run("--json")
    assert done.result["text"] == text
    assert re.fullmatch("[ -~\n]*", done.out)


@given(st.text(st.characters(exclude_categories=[])), st.integers(0, 20))
def test_shown_text_has_no_controls_wherever_it_is_cut(text, cut):
    assert visible(text[:cut]) + visible(text[cut:]) == visible(text)
    assert not re.search(b"[\x00-\x08\x0a-\x1f\x7f]|\xc2[\x80-\x9f]", one_line(text).encode())


def test_a_redirected_answer_is_exact_whatever_the_locale(cli):
    cli.env["PYTHONIOENCODING"] = "ascii"
    answer = f"\n café,1\r\n\x0c{CONTROLS}\t"
    cli.server.reply("Before.", call("list"), "After.").reply(answer)
    done = cli.run()
    assert (done.out, "Before.\nAfter.\n" in done.err) == (answer, True)


def test_a_closed_pipe_interrupts_the_run_quietly(cli):
    cli.server.reply("First", gate := cli.server.gate(), " second", cli.server.gate())
    process = cli.start(*cli.task("--json"))
    read_until(process, "First")
    process.stdout.close()
    gate.set()
    assert process.wait() == 130
    assert b"Error" not in process.stderr.read()

    cli.server.reply("Whole.")
    assert cli("resume", "c", "--json").result["text"] == "Whole."


def test_help_into_a_closed_pipe_is_quiet(cli):
    reader, writer = os.pipe()
    os.close(reader)
    done = cli("--help", stdout=writer)
    os.close(writer)
    assert (done.status, done.err) == (0, "")


def test_output_that_cannot_be_saved_is_a_failure(cli, require):
    require(Path("/dev/full").exists(), "needs /dev/full")
    cli.server.reply("Hello.")
    done = cli.run(shell='exec "$@" >/dev/full')
    assert done.status == 1
    assert "runably: Cannot write the output: No space left on device." in done.err


def test_it_works_with_every_stream_closed(cli):
    cli.server.reply("Fixing.", edit()).reply("Done.")
    done = cli.run("--mode", "accept-edits", shell='exec "$@" <&- >&- 2>&-')
    assert (done.status, cli.readme.read_text()) == (0, "Hello\n")


def test_a_reader_that_stalls_does_not_hold_up_the_run(cli):
    cli.server.reply(*["x" * 100_000] * 10, edit()).reply("Done.")
    process = cli.start(*cli.task("--mode", "accept-edits"))
    eventually(lambda: cli.readme.read_text() == "Hello\n")
    assert finish(process).out == "Done."


def test_a_fault_in_the_program_itself_keeps_its_traceback(capsys):
    with pytest.raises(KeyError) as fault:
        {}["missing"]
    with Streams(on_broken=pytest.fail) as streams:
        failure = report(fault.value, streams)
    assert (failure.status, failure.kind) == (1, "internal")
    assert capsys.readouterr().err.startswith("runably: Traceback")


def test_a_result_with_nothing_to_count_still_gets_its_line(cli):
    (cli.project / "dot.gif").write_bytes(
        b"GIF89a\1\0\1\0\x80\0\0\0\0\0\xff\xff\xff,\0\0\0\0\1\0\1\0\0\2\2D\1\0;"
    )
    cli.server.reply(call("read", path="dot.gif")).reply("A dot.")
    assert "\n✓ read dot.gif\n" in cli.run().err


def test_text_that_broke_off_is_withdrawn_and_is_no_part_of_the_answer(cli):
    cli.server.reply("Half", BREAK_OFF).reply("Whole.")
    done = cli.run()
    assert (done.out, "Half\nThe last words broke off" in done.err) == ("Whole.", True)
