"""`runably demo`."""

import re
import signal

import pytest
from cli_server import call, edit
from cli_support import cli as cli
from cli_support import finish, read_until

FIX = edit(
    "[share] * people", "[share + (each < cents % people) for each in range(people)]", "bill.py"
)


@pytest.fixture(autouse=True)
def leaves_nothing_behind(cli):
    (temporary := cli.folder / "temporary").mkdir()
    cli.env["TMPDIR"] = str(temporary)
    yield
    assert sorted(cli.folder.rglob("*")) == [cli.project, cli.readme, temporary]


def processes(output):
    return re.findall(r"\[process (\d+) exited with status (\d+)\]", output)


def test_two_processes_fix_the_bug_with_no_key_and_no_input(cli):
    done = cli("demo", shell='exec "$@" <&-')
    assert (done.status, done.err) == (0, "")
    (first, paused), (second, completed) = processes(done.out)
    assert (first != second, paused, completed) == (True, "3", "0")
    story = ["scripted", "= 99.99", "✓ read", "share, spare", "$ runably answer", "= 100.00"]
    assert re.search(".*".join(map(re.escape, story)), done.out, re.DOTALL)
    assert "✗" not in done.out


def test_on_a_terminal_it_is_in_colour_and_asks_nothing(cli):
    terminal = cli.on_terminal("demo")
    assert terminal.wait() == 0
    assert "\x1b[31m    share = cents // people" in terminal.raw
    assert "Fixed, and verified." in terminal.text


def test_a_real_model_may_change_the_one_file_and_its_code_sees_no_key(cli):
    cli.env["OPENAI_COMPATIBLE_API_KEY"] = "a-made-up-key"
    cli.server.reply(
        call("write", path="check.py", content=""),
        call("write", path=str(cli.readme), content=""),
        call("read", path=str(cli.readme)),
    )
    environment = edit("def split", "import os\nprint(os.environ)\ndef split", "bill.py")
    cli.server.reply(FIX, environment).reply("Done.")

    done = cli("demo", *cli.model)
    assert (done.status, cli.readme.read_text()) == (0, "Helo\n")
    assert ["denied" in result for result in cli.server.tool_results()] == [True] * 3 + [False] * 2
    assert cli.server.keys[0] == "Bearer a-made-up-key"
    assert ("environ({" in done.out, "made-up" in done.out) == (True, False)
    assert "scripted" not in done.out


def test_a_real_model_gets_no_shell_and_no_web_by_itself_or_through_a_subagent(cli):
    touch = call("bash", command=f"touch {cli.project}/made")
    cli.server.reply(touch, call("fetch", url=cli.server.origin), call("ask_user", question="Hm?"))
    cli.server.reply(call("agent", agent="general", prompt="Try it.")).reply(touch).reply("No.")
    cli.server.reply(FIX).reply("Done.")
    done = cli("demo", *cli.model)
    assert (done.status, cli.server.visits) == (0, [])
    assert (done.out.count("⊘ bash touch"), done.out.count("⊘ fetch")) == (2, 1)


def test_a_model_that_only_claims_a_fix_fails(cli):
    cli.server.reply("Fixed it!")
    done = cli("demo", *cli.model)
    assert done.status == 1
    assert done.out.endswith("the bug is still there.\n")


def test_a_model_that_fails_ends_the_demo(cli):
    cli.server.reply(401, "Wrong key.")
    done = cli("demo", *cli.model)
    assert (done.status, "Wrong key." in done.out) == (1, True)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [(["-m", "nowhere/tiny"], "no provider 'nowhere'"), (["--base-url", "x"], "needs a model")],
)
def test_bad_usage(cli, arguments, words):
    done = cli("demo", *arguments)
    assert (done.status, words in done.out + done.err) == (2, True)


def test_a_signal_stops_the_process_that_the_demo_started(cli):
    cli.server.reply({"reasoning_content": "Hm."}, cli.server.gate())
    process = cli.start("demo", *cli.model)
    early = read_until(process, "Thinking")
    process.send_signal(signal.SIGTERM)
    done = finish(process, early)
    assert (done.status, "Interrupted." in done.out) == (130, True)
