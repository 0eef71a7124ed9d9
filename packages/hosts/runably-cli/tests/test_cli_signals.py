"""Interrupts, crashes and a second driver."""

import os
import signal

import pytest
from cli_server import edit
from cli_support import cli as cli
from cli_support import eventually, finish, read_until


def stalled_run(cli, *flags):
    cli.server.reply("Half", cli.server.gate())
    process = cli.start(*cli.task("--json", *flags))
    return process, read_until(process, "Half")


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_interrupts_the_run_and_resume_carries_on(cli, stop):
    # Under nohup the command would inherit that SIGHUP is ignored.
    cli.preload("import signal; signal.signal(signal.SIGHUP, signal.SIG_DFL)")
    cli.server.reply(edit())
    process, early = stalled_run(cli, "--mode", "accept-edits")
    process.send_signal(stop)
    done = finish(process, early)
    assert (done.status, done.err) == (130, "")
    assert (done.result["exit"], done.result["text"]) == ("interrupted", "Half")
    assert done.result["usage"]["input_tokens"] == 100

    cli.server.reply("Whole.")
    resumed = cli("resume", "c", "--json")
    assert (resumed.status, resumed.result["text"]) == (0, "Whole.")


def test_a_run_under_nohup_outlives_its_terminal(cli):
    cli.server.reply("Half", gate := cli.server.gate(), " and half.")
    process = cli.start(*cli.task("--json"), shell='trap "" HUP; exec "$@"')
    early = read_until(process, "Half")
    process.send_signal(signal.SIGHUP)
    gate.set()
    done = finish(process, early)
    assert (done.status, done.result["text"]) == (0, "Half and half.")


def test_ctrl_c_on_a_terminal_says_how_to_carry_on(cli):
    cli.server.reply("Half", cli.server.gate())
    terminal = cli.on_terminal(*cli.task())
    terminal.expect("Half")
    terminal.type("\x03")
    assert terminal.wait() == 130
    assert terminal.text.endswith("\nInterrupted.\nTo go on:\n  runably resume c\n")


def test_a_signal_before_the_run_starts_is_not_lost(cli):
    cli.home.mkdir()
    os.mkfifo(settings := cli.home / "settings.toml")
    process = cli.start(*cli.task("--json"))
    with settings.open("w"):  # This returns once the command is reading its settings.
        process.send_signal(signal.SIGINT)
    done = finish(process)
    assert (done.status, done.result["exit"], cli.server.requests) == (130, "interrupted", [])


def test_a_second_ctrl_c_exits_at_once(cli):
    cli.server.reply("Half", "x" * 1_000_000, cli.server.gate())
    process = cli.start(*cli.task("--json"))
    read_until(process, "xx")  # Nobody reads the rest, so a clean exit would never come.

    def interrupted():
        process.send_signal(signal.SIGINT)
        return process.poll() is not None

    eventually(interrupted)
    assert process.returncode == 130


def test_resume_carries_on_after_a_kill_and_repeats_no_effect(cli):
    cli.server.reply(edit("Helo", "Helo Helo"))
    process, _ = stalled_run(cli, "--mode", "accept-edits")
    process.kill()
    process.wait()

    cli.server.reply("Done.")
    assert cli("resume", "c").status == 0
    assert (cli.readme.read_text(), len(cli.server.tool_results())) == ("Helo Helo\n", 1)


def test_a_second_driver_is_refused(cli):
    stalled_run(cli)
    for arguments in (cli.task(), ["resume", "c"]):
        done = cli(*arguments, "--json")
        assert (done.status, done.result["error"]["kind"]) == (4, "busy")
    assert cli("answer", "c", "--allow", "any").status == 4
    assert len(cli.server.requests) == 1
