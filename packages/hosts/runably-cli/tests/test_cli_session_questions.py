"""Approvals and questions in the interactive session."""

import asyncio

import pytest
from cli_screen import CTRL_C, ENTER, Screen, said, session
from cli_server import call, edit
from cli_support import RUNABLY
from cli_support import cli as cli

from runably_cli._interactive._asking import Asking
from runably_sdk import (
    Agent,
    Answer,
    Approval,
    Command,
    Question,
    Remember,
    RetryChoice,
    SqliteStorage,
    Wait,
    tool,
)


def test_one_key_allows_once_and_another_allows_from_then_on(cli):
    cli.server.reply(edit("Helo", "one"), call("write", path="new", content="x"))
    cli.server.reply(edit("one", "two")).reply(edit("two", "three")).reply("Done.")
    screen = session(cli, "Go.")
    screen.expect("Allow?  Press a key. 1 more after this")
    assert (screen.colour_of("-1 Helo"), screen.colour_of("+1 one")) == ("red", "green")
    for key in "yYa":
        screen.press(key)
    screen.expect("Done.")
    assert (cli.readme.read_text(), (cli.project / "new").read_text()) == ("three\n", "x")
    assert "  │ +1 two\n  ╰ allowed from now on\n\n✓ edit README.md  +1 -1\n✓ edit" in screen.text
    assert (screen.text.count("+1 one"), screen.text.count("+1 three")) == (1, 1)


@pytest.mark.parametrize("key", ["n", None])
def test_a_refusal_can_say_why_even_in_words_that_begin_like_a_yes(cli, key):
    cli.server.reply(edit()).reply("As you say.")
    screen = session(cli, "Go.")
    screen.expect("Press a key")
    if key:
        screen.press(key)
    screen.say("ask me later", then="As you say.")
    assert (cli.readme.read_text(), "╰ denied: ask me later" in screen.text) == ("Helo\n", True)
    assert "ask me later" in cli.server.tool_results()[0]


def test_what_was_typed_ahead_is_a_message_and_never_an_answer(cli):
    cli.server.reply("Wait.", gate := cli.server.gate(), edit()).reply("Done.")
    screen = session(cli, "Go.")
    screen.expect("Wait.")
    screen.type("y")
    screen.expect("» y\n")
    gate.set()
    screen.expect("First send or clear what you were typing")
    screen.say("", then="queued: y")
    screen.press("n")
    screen.say("", then="Done.")
    assert (cli.readme.read_text(), said(cli)) == ("Helo\n", ["Go.", "y"])


def test_a_waiting_conversation_is_reopened_at_its_question(cli):
    cli.server.reply(call("agent", agent="worker", prompt="Do it.")).reply("A typo.", edit())
    cli.server.reply("Edited.").reply("Done.")
    assert cli.run().status == 3
    screen = Screen(cli, "-c", "c")
    screen.expect("  [worker]   │ +1 Hello\n")
    assert "» Fix the typo.\n" in screen.text
    screen.press("y")
    screen.expect("Done.")
    assert cli.readme.read_text() == "Hello\n"


def test_a_question_can_be_left_open_asked_again_and_overtaken(cli):
    cli.server.reply(edit()).reply("Very well.")
    screen = session(cli, "Go.")
    for times, line in enumerate(["/resume", "Forget it."], 1):
        screen.expect("Press a key")
        screen.type(CTRL_C)
        screen.expect("Left open.", times)
        screen.until(lambda: "Allow?" not in screen.text)
        screen.say(line)
    screen.expect("Very well.")
    assert (cli.readme.read_text(), said(cli)) == ("Helo\n", ["Go.", "Forget it."])


def test_a_mode_that_is_chosen_during_a_question_holds_after_it(cli):
    cli.server.reply(edit()).reply(edit("Hello", "Hi")).reply("Done.")
    screen = session(cli, "Go.")
    screen.expect("Press a key")
    screen.say("/mode accept-edits")
    screen.until(lambda: "Press a key" in screen.text.partition("The mode is")[2])
    screen.press("y")
    screen.expect("Done.")
    assert cli.readme.read_text() == "Hi\n"


def test_an_answer_that_another_process_gave_first_stands(cli):
    cli.server.reply(edit()).reply("Done.")
    screen = session(cli, "Go.")
    screen.expect("Press a key")
    assert cli("answer", "c", "--allow-all").status == 0
    screen.say("no", then="answered already")
    assert (screen.leave(), cli.readme.read_text()) == (0, "Hello\n")


def test_the_agents_own_question_takes_any_text(cli):
    cli.server.reply(call("ask_user", question="Which?", options=["x", "y"])).reply("Done.")
    screen = session(cli, "Go.")
    screen.expect("Your answer?  Enter sends it")
    screen.say(ENTER + "y", then="Done.")
    assert cli.server.tool_results() == ["y"]


def test_an_applications_conversation_needs_no_workspace(cli):
    @tool(approval=True)
    def pay(amount: int) -> str:
        """Pay."""
        raise AssertionError

    async def begin():
        options = {"storage": SqliteStorage(cli.home / "runably.db"), "conversation": "c"}
        async with Agent(cli.model[1], base_url=cli.server.url, tools=[pay], **options) as agent:
            await agent.prompt("Pay.")

    cli.server.reply(call("pay", amount=5)).reply("Not paid.")
    asyncio.run(begin())
    screen = Screen(cli, "-c", "c")
    screen.expect("Press a key")
    assert "no workspace" in screen.text
    screen.say("no", then="Not paid.")


class Keyboard:
    """Types at a question. Time passes only when a test says so."""

    def __init__(self, monkeypatch, request):
        self.text, self.answers, self._timers = "", [], []
        monkeypatch.setattr(asyncio, "get_running_loop", lambda: self)
        self.asking = Asking(
            [Wait("w", "c", "p", "bash", {}, request)],
            self,
            lambda given: self.answers.extend(given.answers),
        )

    def call_later(self, _, act):
        self._timers.append(act)
        return self

    def cancel(self):
        self._timers.clear()

    def clear(self):
        self.text = ""

    def redraw(self):
        pass

    def play(self, script):
        """`!` shows the question, `.` is a pause, `<` is Backspace, and `$` is Enter."""
        for key in script:
            if key == "!":
                self.asking.shown()
            elif key == ".":
                due, self._timers = self._timers, []
                for act in due:
                    act()
            else:
                self.asking.disturb()
                self._type(key)
        return self.answers

    def _type(self, key):
        if key == "$":
            self.asking.enter(self.text)
            self.clear()
        elif key == "<":
            self.text = self.text[:-1]
        else:
            self.text += key
            if self.text == key:
                self.asking.typed_first(key)


ONCE, ALWAYS = Answer.allow("w"), Answer.allow("w", remember=Remember.SESSION)


@pytest.mark.parametrize(
    ("script", "answers"),
    [
        ("!.y.", [ONCE]),
        ("!.a.", [ALWAYS]),
        ("!.yes$", [ONCE]),
        ("!y.<.y.", [ONCE]),
        ("!.n.y.$", [Answer.deny("w", "y")]),
        ("..y.$", []),
        ("y!...$", []),
        ("!y...$", []),
        ("!y$y$y$a$..", []),
        ("!.yy..", []),
        ("!.an<..", []),
        ("!.x.$", [Answer.deny("w", "x")]),
        ("!.$.", []),
    ],
)
def test_only_a_key_that_stands_alone_after_the_question_allows(monkeypatch, script, answers):
    assert Keyboard(monkeypatch, Approval("code", Command("ls"))).play(script) == answers


@pytest.mark.parametrize(
    ("asked", "script", "answers", "heading"),
    [
        (Approval("code", Command("ls"), reason="A rule."), "!.a.$", [], "Allow?"),
        (RetryChoice("Down.", ("other",)), "!.other$", [Answer.reply("w", "other")], "Try again?"),
        (RetryChoice("Down."), "!.y.", [ONCE], "Try again?"),
        (Question("Which?"), "!.y.", [], "Your answer?"),
    ],
)
def test_each_kind_of_wait_has_its_own_keys(monkeypatch, asked, script, answers, heading):
    keyboard = Keyboard(monkeypatch, asked)
    assert keyboard.play(script) == answers
    drawn = "\n".join(line.plain for line in keyboard.asking.draw())
    assert (drawn.startswith(heading), "always" in drawn) == (True, False)


def rename(cli, old, new):
    """As a model does it: it looks, edits three files in two replies, and runs the tests."""
    cli.server.reply(call("bash", command=f"grep -rn {old} . | head"))
    cli.server.reply(*(edit(old, new, name) for name in ("bill.py", "report.py")))
    test = call("bash", command=f"python -m unittest -k test_{new} 2>&1 | tail -3")
    cli.server.reply(edit(f"bill.{old}", f"bill.{new}", "test_bill.py"), test).reply("Renamed.")


def test_a_rename_takes_two_answers_and_the_next_takes_none(cli):
    cli.env["PATH"] = f"{RUNABLY.parent}:{cli.env['PATH']}"
    cli.settings('[[hooks]]\non = "edit"\nrun = "echo >>../edits"')
    cli.write("bill.py", "def split(): ...")
    cli.write("report.py", "from bill import split")
    cli.write(
        "test_bill.py",
        "import unittest, bill, report\nclass T(unittest.TestCase):\n"
        "    def test_shares(self): bill.split()\n    test_parts = test_shares",
    )
    rename(cli, "split", "shares")
    first = Screen(cli, "Rename it.", *cli.model)
    first.expect("e  allow all edits in this session")
    first.press("e")
    first.expect("p  always allow `python -m unittest …` in this project")
    first.press("p")
    first.expect("Renamed.")
    assert (first.text.count("╰"), "│ OK" in first.text) == (2, True)
    first.say("/permissions", then="write(**)                    allowed in this session")

    rename(cli, "shares", "parts")
    second = Screen(cli, "Once more.", *cli.model, "--mode", "accept-edits")
    second.expect("Renamed.")
    assert ("╰" in second.text, "│ OK" in second.text) == (False, True)
    assert (cli.folder / "edits").read_text() == "\n" * 6
    second.say("/permissions", then="command(python -m unittest)  allowed in this project")
    assert "write(**)" not in second.text
    second.say("/permissions command(python -m unittest)", then="No answer of yours")
