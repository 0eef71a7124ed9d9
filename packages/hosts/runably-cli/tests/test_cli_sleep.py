"""Waits that need no person, and a run that an application's guardrail has blocked."""

import json
import time

from cli_screen import session
from cli_server import call
from cli_support import cli as cli

from runably_sdk import Agent, NoHooks, SqliteStorage, tool


def test_a_command_stays_for_a_short_sleep_and_says_how_to_wake_a_long_one(cli):
    cli.server.reply(call("sleep", seconds=0.2)).reply(call("sleep", seconds=3600)).reply("Up.")
    asleep = cli.run()
    assert (asleep.status, cli.server.tool_results()) == (3, ["The time has passed."])
    assert "--allow wakes it now" in asleep.err
    wake, _, later = asleep.commands
    still = cli(*later, "--json")
    assert (still.status, still.result["waits"][0]["until"] > time.time()) == (3, True)
    assert cli(*wake).out == "Up."


def test_a_workflows_step_is_woken_too(cli):
    cli.server.reply(call("sleep", seconds=0.2)).reply("Up.")
    task = json.dumps({"task": "Do {input}.", "inputs": ["a"]})
    done = cli("workflow", "fanout", "--input", task, *cli.model)
    assert (done.status, "Up." in done.out) == (0, True)


def test_a_session_wakes_by_itself_or_for_a_message_and_asks_nothing(cli):
    cli.server.reply(call("sleep", seconds=0.2)).reply("Rested.", call("sleep", seconds=3600))
    cli.server.reply("Up again.")
    screen = session(cli, "Go.")
    screen.until(lambda: "a message wakes it now." in screen.text.partition("Rested.")[2])
    screen.say("Wake up.", then="Up again.")
    assert "Allow?" not in screen.text


def test_a_blocked_run_shows_its_refusal_and_offers_no_resume(cli):
    class Guard(NoHooks):
        def on_reply(self, state):
            state.refusal = "Ask a colleague."

    cli.server.reply("Secret.")
    options = {"storage": SqliteStorage(cli.home / "runably.db"), "base_url": cli.server.url}
    Agent("openai-compatible/tiny", hooks=[Guard()], conversation="c", **options).prompt_sync("Go.")
    blocked = cli("resume", "c")
    assert (blocked.status, blocked.commands, "Ask a colleague." in blocked.err) == (1, [], True)


def test_a_call_that_runs_elsewhere_can_only_be_denied(cli):
    @tool(external=True)
    def locate() -> str: ...

    cli.server.reply(call("locate"))
    options = {"storage": SqliteStorage(cli.home / "runably.db"), "base_url": cli.server.url}
    agent = Agent("openai-compatible/tiny", tools=[locate], conversation="c", **options)
    [wait] = agent.prompt_sync("Go.").waits
    waiting = cli("resume", "c")
    assert (waiting.status, "It runs elsewhere" in waiting.err) == (3, True)
    assert [command[-2:] for command in waiting.commands] == [["--deny", wait.id]]
