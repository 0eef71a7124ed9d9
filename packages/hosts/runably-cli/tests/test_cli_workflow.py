"""`runably workflow`."""

import json
import subprocess

import pytest
from cli_server import call, edit
from cli_support import cli as cli
from cli_support import eventually, finish

TASK = json.dumps({"task": "Do {input}.", "inputs": ["a", "b"]})
FLOWS = """
from __future__ import annotations

import dataclasses, pathlib
from wording import ASK

@dataclasses.dataclass
class Topic:
    name: str

class Digest:
    name = "digest"

    async def execute(self, ctx, topic: Topic):
        print("Starting.")
        step = await ctx.invoke_agent(ASK + topic.name, agent="ask")
        return [step.text, topic, pathlib.PurePath("a/b"), float("nan")]

class Faulty:
    name = "faulty"

    async def execute(self, ctx, input):
        return 1 / input

instance = Faulty()
"""


def fanout(cli, *flags):
    return [
        "workflow",
        "fanout",
        "--input",
        TASK,
        "--id",
        "r",
        "--concurrency=1",
        *cli.model,
        *flags,
    ]


@pytest.fixture
def flows(cli):
    cli.write("mine/wording.py", "ASK = 'Explain '")
    cli.write("mine/flows.py", FLOWS)


def test_the_list(cli):
    assert [each["name"] for each in cli("workflow", "--json").events] == ["fanout", "review"]
    done = cli("workflow")
    assert done.out.startswith("fanout  Run one task over many inputs")
    assert (done.status, cli.home.exists()) == (0, False)


def test_a_finished_run_is_not_paid_for_again(cli):
    cli.server.reply("First.").reply("Second.")
    done = cli(*fanout(cli))
    assert (done.status, done.out) == (0, "## 1. a\n\nFirst.\n\n## 2. b\n\nSecond.")
    assert done.err.splitlines() == [
        "fanout · r",
        "[code] → Do a.",
        "[code] ← First.",
        "[code 2] → Do b.",
        "[code 2] ← Second.",
        "",
        "200 tokens in (40% cached), 20 out, cost unknown",
    ]

    again = cli("workflow", "--id", "r", "--json", cwd=cli.folder)
    assert again.events[0] == {"type": "workflow_started", "workflow": "fanout", "run": "r"}
    assert again.result == {
        "type": "result",
        "run": "r",
        "exit": "completed",
        "output": done.out,
        "error": None,
        "usage": dict.fromkeys(again.result["usage"], 0),
        "cost": 0,
        "waits": [],
        "denied": [],
    }
    assert len(cli.server.requests) == 2


@pytest.mark.parametrize("form", [[], ["--json"]])
def test_the_printed_commands_answer_a_subagent_of_a_step_and_carry_on(cli, form):
    cli.server.reply(call("agent", agent="worker", prompt="Fix it.")).reply(edit())
    cli.server.reply("Second.").reply("Fixed.").reply("First.")
    paused = cli(*fanout(cli, *form))
    allow, deny, carry_on = paused.commands
    assert (paused.status, deny[2], carry_on) == (3, "--deny", ["workflow", "--id", "r"])
    if form:
        (wait,) = paused.result["waits"]
        assert (wait["id"], wait["conversation"][:5]) == (allow[3], "conv_")
    else:
        assert "  [worker] ? edit README.md" in paused.err

    assert (cli(*allow, cwd=cli.folder).out, cli.readme.read_text()) == ("First.", "Hello\n")
    done = cli(*carry_on, cwd=cli.folder)
    assert (done.status, "First." in done.out, len(cli.server.requests)) == (0, True, 5)


def test_on_a_terminal_always_covers_every_step(cli):
    command = call("bash", command="true")
    cli.server.reply(command).reply(command).reply("One.").reply("Two.")
    terminal = cli.on_terminal(*fanout(cli))
    terminal.expect("[code] ? bash")
    terminal.answer("a")
    assert (terminal.wait(), terminal.text.count("Allow?")) == (0, 1)
    assert "## 2. b\n\nTwo." in terminal.text


@pytest.mark.parametrize(("stop", "status"), [("terminate", 130), ("kill", -9)])
def test_a_run_that_was_stopped_carries_on_by_its_id(cli, stop, status):
    cli.server.reply("First.").reply(cli.server.gate()).reply("Second.")
    process = cli.start("workflow", "fanout", "--input", TASK, "--concurrency=1", *cli.model)
    run = process.stderr.readline().decode().split()[-1]
    eventually(lambda: len(cli.server.requests) == 2)
    getattr(process, stop)()
    stopped = finish(process)
    assert stopped.status == status
    assert stopped.commands == ([["workflow", "--id", run]] if status == 130 else [])
    done = cli("workflow", "--id", run)
    assert (done.status, "First." in done.out, len(cli.server.requests)) == (0, True, 3)


def test_a_step_that_failed_is_tried_again(cli):
    cli.server.reply("First.").reply(401, "Wrong key.").reply("Second.")
    failed = cli(*fanout(cli))
    assert (failed.status, failed.out, "[code 2] Failed (auth)" in failed.err) == (1, "", True)
    assert cli(*failed.commands[0]).status == 0


def test_review_sees_the_changes(cli):
    subprocess.run(["git", "init", "-q"], cwd=cli.project, env=cli.env, check=True)
    cli.settings(f'model = "openai-compatible/tiny"\nbase_url = "{cli.server.url}"')
    cli.server.reply("A typo.")
    done = cli.pipe(
        '\ufeff{"focuses": ["Spelling"]}\r\n'.encode(), "workflow", "review", "--input=-"
    )
    assert (done.status, done.out) == (0, "## 1. Spelling\n\nA typo.")
    assert "+Helo" in cli.server.requests[0]["messages"][-1]["content"]


def test_what_a_users_file_leaves_in_a_cycle_is_finalized(cli):
    (cli.project / "late.py").write_text(
        "import os\n"
        "class Log:\n"
        "    def __del__(self, write=os.write): write(2, b'flushed')\n"
        "log = Log()\n"
        "log.itself = log\n"
    )
    assert cli("workflow", "late.py:Nothing", *cli.model).err.endswith("flushed")


def test_a_users_own_gets_typed_input_and_is_found_again_from_any_folder(cli, flows):
    cli.server.reply(401, "Wrong key.").reply("Wet.")
    own = ["workflow", "mine/flows.py:Digest", "--input", '{"name": "rain"}', "--id", "r"]
    failed = cli(*own, *cli.model, "--json")
    assert (failed.status, failed.result["error"]["kind"]) == (1, "auth")
    assert failed.err == f"Starting.\nFailed (auth): {failed.result['error']['message']}\n"

    done = cli("workflow", "--id", "r", cwd=cli.folder)
    assert json.loads(done.out) == ["Wet.", {"name": "rain"}, "a/b", None]
    assert cli.server.requests[-1]["messages"][1]["content"] == "Explain rain"


@pytest.mark.parametrize(
    ("name", "status", "place"),
    [("mine/flows.py:instance", 1, "return 1 / input"), ("README.md:Flow", 2, "Helo")],
)
def test_a_fault_in_a_users_code_shows_where_it_is(cli, flows, name, status, place):
    process = cli.start("workflow", name, "--input", "0", *cli.model)
    _, err = process.communicate()
    assert (process.returncode, f"    {place}\n".encode() in err) == (status, True)
    assert b"_workflow_files.py" not in err


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--input", "1"], "Name the workflow"),
        ([], "no workflow run 'r'"),
        (["nothing"], "The workflows are: fanout, review"),
        (["fanout", "--input", "{}"], "cannot take that input"),
        (["fanout", "--input", "plain"], "not JSON"),
        (["fanout", "--input", TASK, "--concurrency=-1"], "concurrency must be"),
        (["mine/flows.py"], "as in flows.py:Digest"),
        (["missing.py:Flow"], "There is no file"),
        (["mine/flows.py:Topics"], "It has: Digest, Faulty, instance."),
    ],
)
def test_a_refused_run_leaves_nothing_under_its_id(cli, flows, arguments, words):
    named = [] if arguments[:1] == ["--input"] else ["--id", "r"]
    done = cli("workflow", *arguments, *named, *cli.model, "--json")
    assert (done.status, words in done.result["error"]["message"]) == (2, True)
    assert "no workflow run" in cli("workflow", "--id", "r").err


def test_a_refused_change_leaves_a_run_as_it_was(cli):
    cli.server.reply(edit()).reply("Second.").reply(edit("Hello", "Hi"))
    paused = cli(*fanout(cli, "-C", "."))
    assert cli("workflow", "--id", "r", "--mode", "bypass", "--input", "1").status == 2
    assert "not started in that workspace" in cli("workflow", "--id", "r", "-C", cli.folder).err
    assert cli("workflow", "--id", "r", "-C", ".").commands == paused.commands
    assert cli(*paused.commands[0]).status == 3


def test_of_two_processes_that_start_one_id_the_second_is_refused(cli):
    cli.server.reply("First.").reply("Second.")
    # Its input comes late, so it has found no such run by the time that the other makes one.
    late = cli.start(*fanout(cli, "--input=-"), stdin=subprocess.PIPE)
    late.stdin.write(b" " * 2**20)
    assert cli(*fanout(cli)).status == 0
    refused = finish(late, input=TASK.encode())
    assert (refused.status, "Another process has just started" in refused.err) == (4, True)
    assert (cli("workflow", "--id", "r").status, len(cli.server.requests)) == (0, 2)


@pytest.mark.parametrize(
    ("error", "status", "why"),
    [
        ("asyncio.CancelledError", 130, "Interrupted."),
        (
            "runably_sdk.InvalidInputError('No such ticket.')",
            1,
            "Failed (workflow): No such ticket.",
        ),
    ],
)
def test_a_workflow_that_gives_up_can_be_carried_on(cli, error, status, why):
    body = f"name = 'flow'\n    async def execute(self, ctx, input): raise {error}"
    cli.write("flows.py", f"import asyncio, runably_sdk\nclass Flow:\n    {body}")
    done = cli("workflow", "flows.py:Flow", "--id", "r", *cli.model)
    assert done.status == status
    assert done.err.splitlines()[1:] == [why, "To go on:", "  runably workflow --id r"]
