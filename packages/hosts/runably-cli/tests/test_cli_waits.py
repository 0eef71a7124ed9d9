"""The waits that no file tool opens. An application leaves them in the store that it shares."""

import asyncio

import pytest
from cli_server import call, edit
from cli_support import cli as cli

from runably_sdk import (
    Agent,
    Question,
    SqliteStorage,
    ToolFailure,
    ToolWait,
    Verdict,
    tool,
)


# Named as tools that the command has, since it takes no answer for one that it lacks.
@tool(name="ask_user")
def colour() -> ToolWait:
    """Ask."""
    return ToolWait(Question("Which colour?", ("red", "blue")))


@tool(name="fetch")
def download() -> ToolFailure:
    """Fail."""
    return ToolFailure("The mirror is down.", recoverable=True, retry_options=("other mirror",))


@tool(approval=True)
def pay(amount: int) -> str:
    """Pay."""
    return "Paid."


@pytest.fixture
def application(cli):
    def use(action):
        async def main():
            async with Agent(
                "openai-compatible/tiny",
                base_url=cli.server.url,
                tools=[colour, download, pay],
                storage=SqliteStorage(cli.home / "runably.db"),
                workspace=cli.project,
                conversation="c",
            ) as agent:
                return await action(agent)

        return asyncio.run(main())

    class Application:
        def pause_on(self, the_call):
            cli.server.reply(the_call).reply("Done.")
            (wait,) = use(lambda agent: agent.prompt("Go.")).waits
            return wait.id

        def answer_given(self):
            (given,) = use(Agent.state).messages[1].calls[0].answered
            return given.answer.verdict, given.answer.text

    return Application()


def test_a_question_takes_a_reply_and_allow_all_leaves_it_open(cli, application):
    wait = application.pause_on(call("ask_user"))
    still = cli("answer", "c", "--allow-all")
    assert still.status == 3
    assert "? ask_user\n  │ Which colour?\n  │ - red\n  │ - blue\n" in still.err
    assert [words[2:] for words in still.commands] == [["--reply", wait, "TEXT"], ["--deny", wait]]

    assert cli("answer", "c", "--reply", wait, "dark green").status == 0
    assert application.answer_given() == (Verdict.REPLY, "dark green")


def test_allow_all_covers_a_retry(cli, application):
    wait = application.pause_on(call("fetch"))
    still = cli("resume", "c", "--json")
    assert still.result["waits"][0]["kind"] == "retry"
    assert [words[2:] for words in still.commands] == [
        ["--allow", wait],
        ["--reply", wait, "other mirror"],
        ["--deny", wait],
    ]
    assert cli("answer", "c", "--allow-all").status == 0
    assert application.answer_given() == (Verdict.ALLOW, "")


@pytest.mark.parametrize(
    ("name", "question", "typed", "answer"),
    [
        ("ask_user", "Your answer: ", "no", (Verdict.REPLY, "no")),
        ("fetch", "an option, or feedback: ", "other mirror", (Verdict.REPLY, "other mirror")),
        ("fetch", "Try again? ", "y", (Verdict.ALLOW, "")),
    ],
)
def test_each_is_asked_on_a_terminal(cli, application, name, question, typed, answer):
    application.pause_on(call(name))
    terminal = cli.on_terminal("resume", "c")
    terminal.answer(typed, question)
    assert (terminal.wait(), application.answer_given()) == (0, answer)


@pytest.mark.parametrize(
    ("the_call", "question"),
    [
        (call("pay", amount=5), "Allow? [y]es, [n]o, or feedback: "),
        (call("fetch"), "feedback: "),
    ],
)
def test_always_is_no_answer_to_what_must_be_asked_each_time(cli, application, the_call, question):
    application.pause_on(the_call)
    terminal = cli.on_terminal("resume", "c")
    for typed in ("a", "n"):
        terminal.answer(typed, question)
    assert (terminal.wait(), application.answer_given()) == (0, (Verdict.DENY, ""))


def test_a_job_with_json_learns_what_was_denied_and_why_it_failed(cli):
    cli.settings('[permissions]\ndeny = ["write(README.md)"]')
    cli.server.reply(call("bash", command="make"), call("read", path="missing"), edit())
    done = cli.run("--on-ask", "deny", "--max-turns", "1", "--json")
    assert (done.status, done.err) == (1, "Stopped at the limit of turns.\n")
    unasked, forbidden = done.result["denied"]
    assert (unasked["tool"], unasked["label"]) == ("bash", "make")
    assert (forbidden["tool"], forbidden["label"]) == ("edit", "README.md")
    assert "nobody is here" in unasked["text"]
    assert "write(README.md)" in forbidden["text"]


def test_a_job_that_nobody_watches_denies_and_goes_on(cli):
    cli.write(".env", "KEY=1")
    read = [{"type": "tool_call", "name": "read", "arguments": {"path": ".env"}}]
    model = cli.scenario(turns=[read, "One.", read, "Two.", read])
    first = cli("run", "Go.", "-c", "c", "--on-ask", "deny", *model)
    assert (first.status, first.out) == (0, "One.")
    assert "nobody is here" in first.err
    assert cli("run", "Again.", "-c", "c").out == "Two."
    assert cli("run", "Again.", "-c", "c", "--on-ask", "pause").status == 3
