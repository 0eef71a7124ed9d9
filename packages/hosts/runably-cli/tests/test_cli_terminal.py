"""Approvals asked on the spot, on a real pseudo-terminal."""

from subprocess import DEVNULL

import pytest
from cli_server import call, edit
from cli_support import cli as cli

QUESTION = "Allow? [y]es, [n]o, [a]lways, [e]dits, or feedback: "


@pytest.mark.parametrize(
    ("typed", "content", "result"),
    [
        ("y", "Hello\n", "Edited README.md"),
        (" YES ", "Hello\n", "Edited README.md"),
        ("n", "Helo\n", "denied by the user"),
        ("yes, but say Hé", "Helo\n", "did not run. yes, but say Hé"),
    ],
)
def test_an_approval_is_asked_on_the_spot(cli, typed, content, result):
    cli.server.reply("A typo.", edit()).reply("Done.")
    terminal = cli.on_terminal(*cli.task())
    terminal.answer(typed, QUESTION)
    assert (terminal.wait(), cli.readme.read_text()) == (0, content)
    assert result in cli.server.tool_results()[0]
    assert "\x1b[31mHelo\x1b[0m" in terminal.raw
    assert "\x1b[32mHello\x1b[0m" in terminal.raw
    assert terminal.text.endswith("\nDone.\n200 tokens in (40% cached), 20 out, cost unknown\n")


def test_no_color(cli):
    cli.env["NO_COLOR"] = "1"
    cli.server.reply(edit()).reply("Done.")
    terminal = cli.on_terminal(*cli.task())
    terminal.answer("y")
    assert terminal.wait() == 0
    assert "\x1b" not in terminal.raw


def test_always_covers_that_file_from_then_on_and_no_other(cli):
    new = call("write", path="new", content="x")
    cli.server.reply(edit("Helo", "one"), new, edit("one", "two"))
    cli.server.reply(edit("two", "three")).reply("Done.")
    terminal = cli.on_terminal(*cli.task())
    terminal.answer("a")
    terminal.expect("? write new")
    terminal.answer("n")
    assert (terminal.wait(), terminal.text.count(QUESTION)) == (0, 2)
    assert (cli.readme.read_text(), (cli.project / "new").exists()) == ("three\n", False)

    cli.server.reply(edit("three", "four")).reply("Done.").reply(edit("four", "five"))
    assert (cli.run().status, cli.run("-c", "another").status) == (0, 3)


def test_neither_an_empty_line_nor_what_was_typed_ahead_is_an_answer(cli):
    cli.server.reply("Wait.", gate := cli.server.gate(), edit()).reply("Done.")
    terminal = cli.on_terminal(*cli.task())
    terminal.answer("y", "Wait.")
    terminal.expect("y\n")
    gate.set()
    terminal.answer("")
    terminal.answer("n")
    assert (terminal.wait(), cli.readme.read_text()) == (0, "Helo\n")


@pytest.mark.parametrize(("key", "status"), [("\x04", 3), ("y\x04", 3), ("\x03", 130)])
def test_leaving_a_question_keeps_it_open_and_keeps_earlier_answers(cli, key, status):
    cli.server.reply(call("write", path="new", content="x"), edit()).reply("Done.")
    terminal = cli.on_terminal(*cli.task())
    terminal.answer("y")
    terminal.expect(QUESTION)
    terminal.type(key)
    assert (terminal.wait(), (cli.project / "new").read_text()) == (status, "x")
    assert terminal.text.count("+1 Hello") == terminal.text.count("runably answer c --allow") == 1
    assert "\nWaiting for input.\n" in terminal.text

    later = cli.on_terminal("resume", "c")
    later.answer("y")
    assert (later.wait(), cli.readme.read_text()) == (0, "Hello\n")


def test_an_answer_that_another_process_gave_first_stands(cli):
    cli.server.reply(edit()).reply("Done.")
    terminal = cli.on_terminal(*cli.task())
    terminal.expect(QUESTION)
    assert cli("answer", "c", "--allow-all").status == 0
    terminal.type("n\n")
    assert (terminal.wait(), cli.readme.read_text()) == (4, "Hello\n")
    assert "answered already" in terminal.text


def test_the_limit_of_turns_holds_across_a_question(cli):
    cli.server.reply(edit())
    terminal = cli.on_terminal(*cli.task("--max-turns", "1"))
    terminal.answer("y")
    assert (terminal.wait(), len(cli.server.requests)) == (1, 1)


@pytest.mark.parametrize(
    ("flags", "streams"), [(["--json"], {}), ([], {"stdin": DEVNULL}), ([], {"stderr": DEVNULL})]
)
def test_it_asks_only_a_person_who_can_see_and_answer(cli, flags, streams):
    cli.server.reply("A typo.", edit())
    terminal = cli.on_terminal(*cli.task(*flags), **streams)
    terminal.expect("A typo.")
    assert terminal.wait() == 3
    assert "Allow?" not in terminal.text


def test_a_prefix_is_allowed_for_the_project_and_covers_no_other_command(cli):
    cli.server.reply(*(call("bash", command=each) for each in ("touch a", "touch b", "mkdir c")))
    cli.server.reply("Done.").reply(call("bash", command="touch d")).reply("Done.")
    terminal = cli.on_terminal(*cli.task())
    terminal.answer("p", "[p]refix, or feedback: ")
    terminal.expect("mkdir c")
    terminal.answer("n")
    assert (terminal.wait(), cli.run("-c", "another").status) == (0, 0)
    assert {path.name for path in cli.project.iterdir()} == {"README.md", "a", "b", "d"}


def test_an_answer_that_was_not_streamed_is_shown_and_not_obeyed(cli):
    cli.server.reply("Done.\x1b[2J")
    assert cli.run().status == 0
    terminal = cli.on_terminal("resume", "c")
    assert (terminal.wait(), "Done.\\x1b[2J\n" in terminal.text) == (0, True)
