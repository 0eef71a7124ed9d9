"""Piped input, and output that fits a schema."""

import json
import sys
from subprocess import PIPE

import pytest
from cli_screen import said
from cli_server import call, edit
from cli_support import PATIENCE, finish
from cli_support import cli as cli

SCHEMA = {"type": "object", "properties": {"typos": {"type": "integer"}}, "required": ["typos"]}


@pytest.mark.parametrize(
    ("words", "content", "prompt"),
    [
        (["run", "Explain."], "\ufeffé\n".encode(), "Explain.\n\né\n"),
        (["run", "Explain."], b" \r\n", "Explain."),
        (["run"], b"Explain.", "Explain."),
        ([], b"Explain.", "Explain."),
    ],
)
def test_piped_input_joins_the_prompt(cli, words, content, prompt):
    cli.server.reply("Done.")
    done = cli.pipe(content, *words, *cli.model)
    assert (done.status, done.out, said(cli)) == (0, "Done.", [prompt])


@pytest.mark.parametrize(
    ("content", "problem"),
    [
        (b"", "The prompt is empty"),
        ("é".encode("utf-16"), "not UTF-8"),
        ("Hi".encode("utf-16-le"), "not UTF-8"),
        (b"x" * 2**23, "has over"),
    ],
    ids=["empty", "utf-16", "utf-16 without a BOM", "huge"],
)
def test_input_that_cannot_be_a_prompt_is_refused(cli, content, problem):
    done = cli.pipe(content, "run", *cli.model)
    assert (done.status, problem in done.err, cli.server.requests) == (2, True, [])


def impatient(cli):
    cli.preload("from runably_cli import _prompt; _prompt._QUIET_SECONDS = 0.05")


def test_a_pipe_that_stays_open_and_silent_fails_the_command(cli):
    cli.preload("from runably_cli import _prompt; _prompt._PATIENCE_SECONDS = 0.05")
    process = cli.start(*cli.task(), stdin=PIPE)
    assert (process.wait(PATIENCE), cli.server.requests) == (2, [])
    assert "nothing came on it" in finish(process).err


def test_a_slow_command_in_a_pipeline_is_waited_for(cli, require):
    require(sys.platform == "linux", "Only Linux says who writes to a pipe.")
    impatient(cli)
    cli.server.reply("Done.")
    process = cli.start(*cli.task(), shell='cat | "$@"', stdin=PIPE)
    assert b"Waiting for standard input" in process.stderr.readline()
    assert (finish(process, input=b"Late.").status, said(cli)) == (0, ["Fix the typo.\n\nLate."])


@pytest.mark.parametrize(("prompt", "first", "sent"), [("-", b"", "b"), ("Go.", b"a", "Go.\n\nab")])
def test_input_that_is_asked_for_or_has_begun_is_waited_for(cli, prompt, first, sent):
    impatient(cli)
    cli.server.reply("Done.")
    process = cli.start("run", prompt, *cli.model, stdin=PIPE)
    process.stdin.write(first)
    assert b"Waiting for standard input" in process.stderr.readline()
    assert (finish(process, input=b"b").status, said(cli)) == (0, [sent])


@pytest.mark.parametrize("redirection", ["0>/dev/null", "<&-"], ids=["as by nohup", "closed"])
def test_input_that_cannot_be_read_is_no_input(cli, redirection):
    cli.server.reply("Done.")
    assert (cli.run(shell=f'"$@" {redirection}').status, said(cli)) == (0, ["Fix the typo."])


def test_only_checked_json_reaches_standard_output(cli):
    file = cli.write("schema.json", "\ufeff" + json.dumps(SCHEMA))
    cli.server.reply("Looking.", call("list")).reply('{"typos": "one"}')
    cli.server.reply('```json\n{"typos": 1}\n```')
    done = cli.run("--output-schema", file)
    assert (done.status, done.out) == (0, '{"typos": 1}\n')
    assert "does not fit the schema" in said(cli)[-1]


def test_an_answer_that_never_fits_fails_with_no_output(cli):
    cli.server.replies += [("One typo.",)] * 9
    done = cli.run("--output-schema", cli.write("schema.json", json.dumps(SCHEMA)))
    assert (done.status, done.out, "Failed (invalid_output)" in done.err) == (1, "", True)


def test_the_schema_holds_across_a_pause_and_ends_with_its_prompt(cli):
    file = cli.write("schema.json", '{"type": "array", "items": {"type": "string"}}')
    cli.server.reply(call("agent", agent="worker", prompt="Do it.")).reply(edit()).reply("Edited.")
    cli.server.reply("[1]").reply('{"value": ["Helo"]}').reply("Plain.")
    paused = cli.run("--output-schema", file, "--json")
    file.unlink()
    assert cli.run("-a", "nobody").status == 2
    [child] = {event["conversation"] for event in paused.events} - {"c"}
    assert cli("answer", child, "--allow-all", "--json").result["output"] == ["Helo"]
    assert cli("resume", "c").out == '["Helo"]\n'
    assert (cli.run().out, cli("resume", "c").out) == ("Plain.", "Plain.")


@pytest.mark.parametrize(
    ("content", "problem"),
    [
        (None, "cannot be read"),
        ("[]", "not a JSON object"),
        ('{"type": "thing"}', "chema"),
        pytest.param("{}" + " " * 2**20, "has over", id="huge"),
    ],
)
def test_a_schema_that_cannot_be_used_is_refused_before_any_request(cli, content, problem):
    if content:
        cli.write("it.json", content)
    done = cli.run("--output-schema", "it.json")
    assert (done.status, problem in done.err, cli.server.requests) == (2, True, [])


@pytest.mark.parametrize("words", [["--help"], ["run", "Hi", "--json"], ["run", "Hi"]])
def test_a_command_loads_only_the_libraries_that_it_draws_with(cli, words):
    cli.server.reply("Done.")
    cli.preload("import atexit, sys; atexit.register(lambda: print(*sys.modules, file=sys.stderr))")
    loaded = set(cli(*words, *cli.model).err.split())
    drawing = loaded & {"rich", "prompt_toolkit", "markdown_it", "pygments"}
    assert drawing == ({"rich"} if words[-1] == "Hi" else set())
