"""The interactive session: its replies, its calls, steering, interrupts and history."""

import json
import signal
import stat
import termios

import pytest
from cli_screen import CTRL_C, CTRL_D, ENTER, UP, Screen, said, session
from cli_server import call, edit
from cli_support import cli as cli
from cli_support import eventually, finish, read_until


def piece(arguments, name=None):
    """Part of a call, so that a test can hold the model up in the middle of it."""
    start = {"id": "call_0"} if name else {}
    return {
        "tool_calls": [{"index": 0, "function": {"name": name, "arguments": arguments}} | start]
    }


def test_markdown_is_drawn_as_it_streams_and_stays_on_the_page(cli):
    thought, gate = cli.server.gate(), cli.server.gate()
    cli.server.reply(
        {"reasoning_content": "Hm."}, thought, "# Plan\n\n- use **`sed`**", gate, "\n- check"
    )
    screen = session(cli)
    screen.say("Hello", then="Thinking")
    thought.set()
    screen.expect("Plan\n\n • use sed\n")
    assert screen.colour_of("sed") == "cyan"
    gate.set()
    screen.expect("100 in · 10 out · cost unknown")
    screen.idle()
    assert screen.is_raw
    assert screen.leave() == 0
    assert screen.text.splitlines()[2:] == [
        *("", "» Hello", "", "Plan", "", " • use sed", " • check", ""),
        "To go on: runably -c c",
        "100 tokens in (40% cached), 10 out, cost unknown",
    ]
    assert not screen.is_raw


def test_a_reply_far_taller_than_the_screen_is_in_the_scrollback_once(cli):
    lines, gate = [f"x{number} = {number}" for number in range(200)], cli.server.gate()
    cli.server.reply(
        "```python\n",
        *(f"{line}\n" for line in lines[:50]),
        gate,
        *(f"{line}\n" for line in lines[50:]),
        "```",
    )
    screen = session(cli, "Go.", rows=12)
    screen.expect("x49 = 49")
    gate.set()
    screen.expect("100 in")
    screen.idle()
    assert screen.leave() == 0
    assert screen.lines[5:205] == lines
    assert "\x1b[?1049h" not in screen.terminal.raw


def test_a_calls_line_fills_in_as_its_arguments_stream_and_then_shows_the_diff(cli):
    named, written = cli.server.gate(), cli.server.gate()
    content = json.dumps("".join(f"line {number} {'.' * 80}\n" for number in range(60)))
    cli.server.reply(
        *(piece("", "write"), named, piece('{"path": "notes.txt", "content": ')),
        *(piece(content[:-1]), written, piece('"}')),
    )
    cli.server.reply("Done.")
    screen = session(cli, "Go.", "--mode", "accept-edits", rows=60)
    screen.expect("○ write\n")
    named.set()
    screen.expect("○ write notes.txt  5,")
    written.set()
    screen.expect("Done.")
    assert "✓ write notes.txt  +60 -0\n" in screen.text
    assert "  │ … 20 more lines\n" in screen.text
    assert ("○" not in screen.text, screen.colour_of("+31 line 30")) == (True, "green")


def test_a_command_shows_its_output_while_it_runs_and_ctrl_c_stops_only_the_run(cli):
    cli.server.reply(call("bash", command="echo $((6 * 7)); sleep 600")).reply("Stopped, then.")
    screen = session(cli, "Go.", "--mode", "bypass")
    screen.expect("  │ 42\n")
    screen.say("Too late", then="queued: Too late")
    screen.say("/fork", then="queued: /fork")
    screen.type("Half" + CTRL_C)
    screen.expect("Interrupted.  /resume carries on.\n\n» Too late\n  /fork\n  Half\n")
    screen.type(CTRL_C + CTRL_C)
    screen.expect("Ctrl-D leaves.")
    screen.say("/resume", then="Stopped, then.")
    assert said(cli) == ["Go."]


def test_what_is_typed_during_a_run_steers_it(cli):
    cli.server.reply("Looking.", gate := cli.server.gate(), call("list")).reply("As you say.")
    screen = session(cli, "Go.")
    screen.expect("Looking.")
    screen.say("Be brief.", then="queued: Be brief.")
    eventually(lambda: b"Be brief." in (cli.home / "runably.db-wal").read_bytes())
    gate.set()
    screen.expect("✓ list .  1 entry\n\n» Be brief.\n\nAs you say.")
    assert (said(cli), len(cli.server.requests)) == (["Go.", "Be brief."], 2)
    assert "queued" not in screen.text


def test_subagents_and_retries_are_shown_under_their_names(cli):
    cli.server.reply(call("agent", agent="explore", prompt="Look.")).reply(503, "Busy.")
    cli.server.reply(call("list")).reply("One file.").reply("Done.")
    screen = session(cli, "Go.")
    screen.expect("Done.")
    assert "  [explore] ✓ list .  1 entry\n  [explore] ← One file.\n✓ agent explore" in screen.text
    assert "Trying again in" in screen.text


def test_control_sequences_are_shown_and_not_obeyed(cli):
    hostile = "\x1b]0;title\x07\x1b[2J"
    command = r"printf '\033[2Jlive\n'; until [ -e go ]; do sleep 0.05; done"
    cli.server.reply(f"a{hostile} <http://x/%1b[2J> &#x202e;", call("bash", command=command))
    cli.server.reply(call(hostile, path=hostile)).reply("Done.")
    screen = session(cli, f"Go{hostile}", "--mode", "bypass")
    screen.expect(r"│ \x1b[2Jlive")
    cli.write("go", "")
    screen.expect("Done.")
    assert r"a\x1b]0;title\x07\x1b[2J" in screen.text
    assert not any(each in screen.terminal.raw for each in ("\x1b]", "\x07", "\x1b[2J", "\u202e"))


def test_no_color(cli):
    cli.env["NO_COLOR"] = "1"
    cli.server.reply("`code`", edit()).reply("Done.")
    screen = session(cli, "Go.")
    screen.press("y")
    screen.expect("Done.")
    assert {screen.colour_of(text) for text in ("code", "+1 Hello", "»", "✓")} == {"default"}


def test_history_is_private_and_outlives_the_session(cli):
    cli.server.reply("One.").reply("Two.")
    first = session(cli)
    first.say("Remember\\\rthis\x1b\rwell", then="One.")
    assert first.leave("x\x01" + CTRL_D + CTRL_D) == 0
    assert stat.S_IMODE((cli.home / "history").stat().st_mode) == 0o600

    second = Screen(cli, *cli.model)
    second.type(UP)
    second.expect("» Remember\n  this\n  well\n")
    second.say("", then="Two.")
    assert said(cli) == ["Remember\nthis\nwell"]


def test_a_paste_is_one_message_and_a_history_that_cannot_be_kept_loses_nothing(cli):
    (cli.home / "history").mkdir(parents=True)
    cli.server.reply("Seen.")
    screen = session(cli)
    screen.say(ENTER + "\x1a\x1b[200~/etc/hosts\r\nis wrong\x1b[201~", then="Seen.")
    assert said(cli) == ["/etc/hosts\nis wrong"]


def test_with_no_model_it_says_what_to_do_and_keeps_the_message(cli):
    cli.server.reply("Hello.")
    screen = Screen(cli)
    assert "runably login PROVIDER" in screen.text
    assert "no model" in screen.footer
    screen.say("Hi")
    screen.expect("No model is set up", times=2)
    screen.expect("\n» Hi\n")
    screen.say(CTRL_C + "/model anthropic/claude", then="Set ANTHROPIC_API_KEY")
    screen.say(f"/model openai-compatible/tiny {cli.server.url}", then=f"at {cli.server.url}.")
    screen.say("Hi", then="Hello.")


def test_a_failed_run_is_reported_and_the_session_goes_on(cli):
    cli.server.reply(401, "Wrong key.").reply("Better.")
    screen = session(cli, "Go.")
    screen.expect("Failed (auth)")
    screen.say("Again.", then="Better.")


@pytest.mark.parametrize(("ending", "status"), [(CTRL_D, 0), (signal.SIGHUP, 130)])
def test_leaving_during_a_run_interrupts_it_and_it_can_be_reopened(cli, ending, status):
    cli.server.reply("Half a", cli.server.gate()).reply("Whole.")
    first = session(cli, "Go.")
    first.expect("Half a")
    if isinstance(ending, str):
        first.type(ending)
    else:
        first.terminal.process.send_signal(ending)
    assert (first.wait(), first.is_raw) == (status, False)
    assert first.text.endswith("» Go.\n\nHalf a\n\nTo go on: runably -c c")

    second = Screen(cli, "-c", "c")
    assert "» Go.\n\nHalf a\n\nThe last run was stopped." in second.text
    second.say("/resume", then="Whole.")


def test_a_conversation_that_another_process_runs_is_not_disturbed(cli):
    cli.server.reply("Half", gate := cli.server.gate())
    other = cli.start(*cli.task("--json"))
    early = read_until(other, "Half")
    screen = session(cli)
    assert "Another process is running" in screen.text
    screen.say("Me too")
    screen.until(lambda: "Wait for that run" in screen.text and "\n» Me too\n" in screen.text)
    gate.set()
    assert finish(other, early).status == 0


def test_only_the_end_of_a_long_conversation_is_recalled(cli):
    cli.server.replies += [(call("read", path=f"{number}"),) for number in range(31)]
    cli.server.reply("Done.")
    assert cli.run().status == 0
    screen = Screen(cli, "-c", "c", "-C", ".")
    assert "… earlier messages: runably show c\n\n✗ read 2 " in screen.text


def test_a_folder_that_is_not_trusted_is_mentioned_once(cli):
    cli.write(".runably/settings.toml", '[permissions]\nallow = ["command(ls)"]')
    cli.server.reply("Done.")
    screen = session(cli, "Go.")
    screen.expect("Done.")
    assert screen.text.count("only ask and deny rules count") == 1


@pytest.mark.parametrize(
    ("options", "problem"),
    [
        (["-a", "nobody"], "There is no agent 'nobody'"),
        (["-m", "bare"], "does not name a model"),
        (["-c", "c", "-C", ".."], "was not started in that workspace"),
    ],
)
def test_options_that_cannot_work_are_refused_at_once(cli, options, problem):
    cli.server.reply("Done.")
    assert "-c" not in options or cli.run().status == 0
    terminal = cli.on_terminal(*options)
    assert (terminal.wait(), problem in terminal.text) == (2, True)


def test_a_terminal_that_cannot_be_drawn_on_gets_a_plain_run(cli):
    cli.env["TERM"] = "dumb"
    cli.server.reply("Done.")
    terminal = cli.on_terminal("chat", "Go.", *cli.model)
    assert (terminal.wait(), "\nDone.\n" in terminal.raw, "\x1b" in terminal.raw) == (
        0,
        True,
        False,
    )


def test_a_fault_in_drawing_ends_the_session_and_gives_the_terminal_back(cli):
    cli.preload(
        "from runably_cli._interactive import _feed\n"
        "_feed.draw_markdown = lambda source, _: source and 1 / 0"
    )
    cli.server.reply("Half", cli.server.gate())
    terminal = cli.on_terminal("chat", "Go.", *cli.model)
    while terminal.read():
        assert terminal.text.count("ZeroDivisionError") < 5
    assert (terminal.process.wait(), "ZeroDivisionError" in terminal.text) == (1, True)
    assert terminal.local_modes & termios.ICANON
    assert terminal.raw.rfind("\x1b[?2004l") > terminal.raw.rfind("\x1b[?2004h")  # Paste mode.
