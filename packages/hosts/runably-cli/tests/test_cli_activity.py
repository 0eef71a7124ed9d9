"""How subagents, the shell, the web and questions read."""

import pytest
from cli_server import call, scripted
from cli_support import cli as cli
from cli_support import finish, read_until

from runably_cli._activity import Activity
from runably_cli._drawing import draw_call
from runably_cli._questions import decision_for, standing_approval
from runably_cli._screen import Screen
from runably_cli._speakers import Speaker
from runably_cli._streams import Streams
from runably_sdk import (
    Approval,
    Custom,
    Mcp,
    Preview,
    ReadPath,
    ToolData,
    ToolsMissing,
    ToolSuccess,
    Wait,
    WritePath,
)


def delegate(agent, prompt):
    return call("agent", agent=agent, prompt=prompt)


def test_subagents_are_indented_and_named_and_only_the_root_is_on_standard_output(cli):
    cli.server.reply("I'll ask.", delegate("general", "Find out.\nBe quick."))
    cli.server.reply("Not this.", delegate("search", "Look."))
    cli.server.reply(call("list")).reply("One file.").reply("Just one.")
    cli.server.reply(delegate("general", "Again.")).reply(401, "Wrong key.").reply("One, I hear.")
    done = cli.run()
    assert (done.status, done.out) == (0, "One, I hear.")
    *lines, failed, told, _, tokens = done.err.splitlines()
    assert lines == [
        "openai-compatible/tiny · c",
        "I'll ask.",
        "  [general] → Find out.…",
        "    [search] → Look.",
        "    [search] ✓ list .  1 entry",
        "    [search] ← One file.",
        "  [general] ✓ agent search",
        "  [general] ← Just one.",
        "✓ agent general",
        "  [general 2] → Again.",
    ]
    assert failed.startswith("  [general 2] Failed (auth): ")
    assert told.startswith("✗ agent general  The agent did not finish.")
    assert tokens.startswith("700 tokens in")


def test_a_subagents_approval_says_who_asks_and_is_answered_on_the_root(cli):
    cli.server.reply(delegate("worker", "Do it.")).reply(call("bash", command="echo hi >made"))
    cli.server.reply("Made.").reply("Done.")
    first = cli.run()
    assert "  [worker] ? bash\n  [worker]   │ echo hi >made\n" in first.err
    assert (first.status, first.commands[0][:3]) == (3, ["answer", "c", "--allow"])
    assert "  [worker] ? bash\n" in cli("resume", "c").err

    second = cli(*first.commands[0])
    assert (second.status, second.out, (cli.project / "made").read_text()) == (0, "Done.", "hi\n")
    assert "  [worker] ▸ bash echo hi >made\n  [worker]   ✓ Exit code 0.\n" in second.err


def test_an_interrupt_keeps_what_subagents_have_used(cli):
    cli.server.reply(delegate("explore", "Look.")).reply(call("list"))
    cli.server.reply("Half", cli.server.gate())
    process = cli.start(*cli.task("--json"))
    early = read_until(process, "Half")
    process.terminate()
    result = finish(process, early).result
    assert (result["exit"], result["usage"]["input_tokens"]) == ("interrupted", 200)


def test_a_command_shows_its_start_the_end_of_its_output_and_its_exit(cli):
    cli.server.reply(call("bash", command="seq 7"), call("bash", command=r"printf '\033c'; exit 3"))
    cli.server.reply("Done.")
    assert cli.run("--mode", "bypass").err.splitlines()[1:-2] == [
        "▸ bash seq 7",
        *(f"  │ {line}" for line in "…34567"),
        "  ✓ Exit code 0.",
        r"▸ bash printf '\033c'; exit 3",
        "  ✗ Exit code 3.",
    ]


def test_an_approval_shows_the_whole_command_and_its_options(cli):
    long = f"echo {'x' * 200} middle {'x' * 200}"
    cli.server.reply(call("bash", command=f"{long}\necho \x1bc", background=True))
    assert f'? bash  {{"background": true}}\n  │ {long}\n  │ echo \\x1bc\n' in cli.run().err


def test_always_says_what_it_covers_and_covers_that(cli):
    here, other = cli.server.origin, cli.another_server().origin
    cli.server.reply(*(call("fetch", url=url) for url in (f"{here}/a", f"{here}/b", other)))
    cli.server.reply(call("fetch", url=f"{here}/c"), call("bash", command="true"))
    cli.server.reply(call("bash", command="true"), call("bash", command="true again"))
    terminal = cli.on_terminal(*cli.task())
    for subject, extent, typed in [
        (f"GET {here}/a", f"every URL on {here}", "a"),
        (f"GET {other}", f"every URL on {other}", "n"),
        ("│ true\n", "exactly this command", "a"),
        ("│ true again\n", "exactly this command", "\x04"),
    ]:
        terminal.expect(subject)
        terminal.expect(f'"Always" allows {extent}, for every agent in this session.\n')
        terminal.answer(typed)
    assert (terminal.wait(), terminal.text.count("Allow?")) == (3, 4)


@pytest.mark.parametrize(
    ("resource", "reason", "words"),
    [
        (ReadPath("/a"), "", "reading exactly this path"),
        (Mcp("files", "move"), "", "the tool move of files, with any arguments"),
        (Custom("pay"), "", "pay, with any arguments"),
        (ReadPath("/a"), "The rule read(/a) asks for approval.", None),
    ],
)
def test_the_extent_of_always(resource, reason, words):
    wait = Wait("w", "c", "p", "tool", {}, Approval("code", resource, reason=reason))
    assert standing_approval(wait) == (words and (resource, words))


@pytest.mark.parametrize("line", ["always", "edits"])
def test_a_wide_answer_approves_no_unseen_diff_that_replaces_a_file(line):
    def waiting(name, tool, basis):
        preview = Preview("", basis=basis)
        request = Approval("code", WritePath("/a"), preview=preview, rules=("write(**)",))
        return Wait(name, "c", "p", tool, {}, request)

    later = [waiting("new", "write", "absent"), waiting("old", "write", "1")]
    later.append(waiting("part", "edit", "1"))
    decision = decision_for(waiting("shown", "write", "1"), later, line)
    assert [answer.wait for answer in decision.answers] == ["shown", "new", "part"]


def test_a_question_and_its_answer(cli):
    model = cli.scenario(turns=[[scripted("ask_user", question="Which?", options=["a"])], "Done."])
    terminal = cli.on_terminal("run", "Hi", *model)
    terminal.expect("? ask_user\n  │ Which?\n  │ - a\n")
    terminal.answer("neither", "Your answer: ")
    assert (terminal.wait(), "✓ ask_user  neither\n" in terminal.text) == (0, True)


@pytest.mark.parametrize(
    ("data", "detail"),
    [
        (ToolData("page", {"media_type": "text/html"}), "text/html, 5 characters"),
        (
            ToolData("redirect", {"url": "elsewhere"}),
            "redirects to elsewhere, which was not fetched",
        ),
    ],
)
def test_a_fetched_page(data, detail):
    assert draw_call("fetch", "URL", ToolSuccess("Hello", data)).plain == f"✓ fetch URL  {detail}"


def test_missing_tools_are_mentioned(capsys):
    with Streams(on_broken=pytest.fail) as streams:
        Activity(Screen(streams)).show(ToolsMissing("c", "The server is down."), Speaker())
    assert capsys.readouterr().err == "The server is down.\n"


def test_an_answer_that_names_the_subagent_still_prints_the_roots_text(cli):
    cli.server.reply(delegate("worker", "Do it.")).reply(call("bash", command="true"))
    cli.server.reply("Made.").reply("Done.")
    [child] = {event["conversation"] for event in cli.run("--json").events} - {"c"}
    done = cli("answer", child, "--allow-all")
    assert (done.status, done.out, "  [worker] ← Made.\n" in done.err) == (0, "Done.", True)
