"""`run`, `answer` and `resume` as a script uses them."""

import stat

import pytest
from cli_server import call, edit, scripted
from cli_support import cli as cli

from runably_sdk import PermissionMode

NO_USAGE = {
    "input_tokens": 0,
    "output_tokens": 0,
    "cache_read_tokens": 0,
    "cache_write_tokens": 0,
    "reasoning_tokens": 0,
}


def usage(replies):
    return dict(zip(NO_USAGE, (replies * each for each in (100, 10, 40, 0, 3)), strict=True))


def test_a_write_waits_for_the_printed_command_from_another_process(cli):
    cli.server.reply(call("read", path="README.md")).reply("A typo.", edit()).reply("Fi", "xed.")

    first = cli("run", "Fix the typo.", *cli.model, "--json")
    conversation, wait = first.result["conversation"], first.result["waits"][0]["id"]
    assert (first.status, cli.readme.read_text()) == (3, "Helo\n")
    assert first.result == {
        "type": "result",
        "conversation": conversation,
        "exit": "waiting_for_input",
        "text": "A typo.",
        "sources": [],
        "error": None,
        "usage": usage(2),
        "cost": None,
        "waits": [{"id": wait, "kind": "permission", "tool": "edit", "arguments": edit()[1]}],
        "denied": [],
    }
    assert first.commands == [
        ["answer", conversation, "--allow", wait],
        ["answer", conversation, "--deny", wait],
    ]
    kinds = [event["type"] for event in first.events]
    assert (kinds[0], kinds[-3:]) == ("run_started", ["wait_opened", "run_ended", "result"])

    second = cli(*first.commands[0], "--json", cwd=cli.folder)
    assert (second.status, second.err, cli.readme.read_text()) == (0, "", "Hello\n")
    changes = {"exit": "completed", "text": "Fixed.", "usage": usage(1), "waits": []}
    assert second.result == first.result | changes
    assert stat.S_IMODE((cli.home / "runably.db").stat().st_mode) == 0o600

    again = cli(*first.commands[0], "--json")
    assert (again.status, again.result["error"]["kind"]) == (4, "wait_not_open")
    assert len(cli.server.requests) == 3


def test_a_batch_is_answered_in_parts(cli):
    cli.server.reply(*(call("write", path=name, content="x") for name in "abc")).reply("Done.")
    first = cli.run("--json")
    a, b, c = (wait["id"] for wait in first.result["waits"])
    assert first.commands[-1] == ["answer", "c", "--allow-all"]

    second = cli("answer", "c", "--allow", a, "--allow", a, "--json")
    assert (second.status, [wait["id"] for wait in second.result["waits"]]) == (3, [b, c])

    assert cli("answer", "c", "--allow-all", "--deny", b).status == 0
    assert sorted(file.name for file in cli.project.iterdir()) == ["README.md", "a", "c"]

    late = cli("answer", "c", "--allow-all", "--json")
    assert (late.status, late.result["error"]["kind"]) == (4, "wait_not_open")


def test_a_wrong_set_of_answers_takes_none(cli):
    cli.server.reply(edit())
    waits = cli.run("--json").result["waits"]
    wait = waits[0]["id"]
    for answers, status, words in [
        ([], 2, "Give an answer"),
        (["--allow", wait, "--deny", wait], 2, "two different answers"),
        (["--reply", wait, "yes"], 2, "takes `allow` or `deny`"),
        (["--allow-all", "--deny", "other"], 4, "'other' is not open"),
    ]:
        done = cli("answer", "c", *answers, "--json")
        assert done.status == status
        assert words in done.result["error"]["message"]

    still = cli("resume", "c", "--json")
    assert (still.status, still.result["waits"], cli.readme.read_text()) == (3, waits, "Helo\n")


@pytest.mark.parametrize(
    ("mode", "status", "content"),
    [
        (PermissionMode.DEFAULT, 3, "Helo\n"),
        (PermissionMode.ACCEPT_EDITS, 0, "Hello\n"),
        (PermissionMode.READ_ONLY, 0, "Helo\n"),
        (PermissionMode.BYPASS, 0, "Hello\n"),
    ],
)
def test_modes(cli, mode, status, content):
    cli.server.reply(edit()).reply("Done.")
    assert (cli.run("--mode", mode).status, cli.readme.read_text()) == (status, content)


def test_a_conversation_keeps_its_workspace_model_and_mode_whatever_the_settings_say(cli):
    other = cli.another_server()
    cli.server.reply("Hello.").reply(edit()).reply("Done.")
    cli.run("-C", "project", "-a", "code", "--mode", "accept-edits", cwd=cli.folder)
    cli.settings(
        f'model = "openai-compatible/other"\nbase_url = "{other.url}"\n'
        'mode = "read-only"\nagent = "nobody"'
    )

    assert cli("run", "Go on.", "-c", "c", cwd=cli.home).status == 0
    assert cli.readme.read_text() == "Hello\n"
    assert [request["model"] for request in cli.server.requests] == ["tiny"] * 3
    history = [message["content"] for message in cli.server.requests[1]["messages"][1:]]
    assert history == ["Fix the typo.", "Hello.", "Go on."]


def test_a_mode_that_is_given_replaces_the_remembered_one(cli):
    cli.server.reply("Hello.").reply(edit())
    cli.run("--mode", "bypass")
    assert cli("run", "Go on.", "-c", "c", "--mode", "default").status == 3


def test_a_refused_start_leaves_no_mode_behind(cli):
    assert cli.run("--mode", "bypass", "-a", "nobody").status == 2
    cli.server.reply(edit())
    assert cli.run().status == 3


def test_a_base_url_is_kept_only_with_its_provider(cli):
    other = cli.another_server().reply("Moved.")
    cli.server.reply("One.").reply("Two.")
    cli("run", "Hi", "-c", "c", "-m", "lmstudio/first", "--base-url", cli.server.url)

    assert cli("run", "Hi", "-c", "c", "-m", "LMStudio/second").out == "Two."
    assert cli("run", "Hi", "-c", "c", "--base-url", other.url).out == "Moved."
    assert other.requests[0]["model"] == "second"

    switched = cli("run", "Hi", "-c", "c", "-m", "openai-compatible/third")
    assert (switched.status, len(other.requests)) == (2, 1)
    assert "has no address" in switched.err


def test_with_no_model_it_uses_the_provider_whose_key_is_set_and_stores_no_key(cli):
    cli.env["GROQ_API_KEY"] = "a-made-up-key"
    cli.server.reply("Hello.")
    done = cli("run", "Hi", "--base-url", cli.server.url)
    assert (done.status, cli.server.keys) == (0, ["Bearer a-made-up-key"])
    assert done.err.startswith(f"groq/{cli.server.requests[0]['model']} · conv_")
    assert not any(
        b"made-up" in file.read_bytes() for file in cli.home.rglob("*") if file.is_file()
    )


def test_with_no_model_and_no_key_it_says_how_to_get_one(cli):
    done = cli("run", "Hi")
    assert (done.status, done.out) == (2, "")
    for way in ("OPENAI_API_KEY", "-m ollama/", str(cli.home / "settings.toml"), "runably demo"):
        assert way in done.err


def test_a_run_that_hit_its_limit_resumes(cli):
    cli.server.reply(call("list")).reply("Done.")
    stopped = cli.run("--max-turns", "1")
    assert (stopped.status, stopped.commands) == (1, [["resume", "c"]])
    assert "limit of turns" in stopped.err

    for _ in range(2):  # The second time it only says how the conversation ended.
        done = cli("resume", "c")
        assert (done.status, done.out, len(cli.server.requests)) == (0, "Done.", 2)


@pytest.mark.parametrize("retries", [0, 2])
def test_a_provider_error_is_retried_as_often_as_asked(cli, retries):
    for _ in range(4):
        cli.server.reply(503, "Overloaded.")
    done = cli.run("--max-retries", str(retries), "--json")
    assert (done.status, len(cli.server.requests)) == (1, retries + 1)
    assert (done.result["exit"], done.result["error"]["kind"]) == ("error", "server")
    assert "Overloaded." in done.result["error"]["message"]


@pytest.mark.parametrize(
    ("arguments", "kind", "words"),
    [
        (["run", " "], "invalid_input", "prompt is empty"),
        (["run", "Hi", "-m", "tiny"], "invalid_input", "PROVIDER/MODEL"),
        (["run", "Hi", "-m", "nowhere/tiny"], "configuration", "no provider 'nowhere'"),
        (["run", "Hi", "-a", "nobody"], "configuration", "no agent 'nobody'"),
        (["run", "Hi", "-C", "missing"], "invalid_input", "'missing' is not a folder"),
        (["run", "Hi", "--max-turns", "0"], "invalid_input", "max_turns"),
        (["run", "Hi", "--max-retries", "-1"], "invalid_input", "max_retries"),
        (["resume", "c"], "not_found", "no conversation 'c'"),
        (["answer", "c", "--allow-all"], "not_found", "no conversation 'c'"),
    ],
)
def test_a_refusal_is_a_result_too(cli, arguments, kind, words):
    cli.settings(f'model = "openai-compatible/tiny"\nbase_url = "{cli.server.url}"')
    done = cli(*arguments, "--json")
    message = done.result["error"]["message"]
    assert done.events == [
        {
            "type": "result",
            "conversation": done.result["conversation"],
            "exit": "error",
            "text": "",
            "sources": [],
            "error": {"kind": kind, "message": message},
            "usage": NO_USAGE,
            "cost": 0,
            "waits": [],
            "denied": [],
        }
    ]
    assert words in message
    assert (done.status, done.err, cli.server.requests) == (2, f"runably: {message}\n", [])


def test_a_damaged_store_is_a_failure(cli):
    cli.home.mkdir()
    (cli.home / "runably.db").write_text("This is no database. " * 50)
    done = cli.run("--json")
    assert (done.status, done.result["error"]["kind"]) == (1, "storage")


def test_a_working_folder_that_is_gone_gives_no_traceback(cli):
    (gone := cli.folder / "gone").mkdir()
    done = cli.run(
        "--json", shell='rmdir "$PWD"; exec env -u COVERAGE_PROCESS_CONFIG "$@"', cwd=gone
    )
    assert (done.status > 0, done.result["exit"]) == (True, "error")


@pytest.mark.parametrize(
    "arguments",
    [
        ["sessions", "-n", "0"],
        ["show", "c", "--json", "--html"],
        ["--json"],
        ["-C", ".", "doctor"],
        ["run", "Hi", "--mode", "all"],
        ["run", "Hi", "--js"],
        ["models", "--ability", "flying"],
        ["login", "openai", "--api-key", "--client-id", "mine"],
        ["run", "Hi", "-c", ""],
        ["run", "Hi", "-C", ""],
        ["run", "Hi", "-c=-x"],
        ["resume", "two\nlines"],
    ],
)
def test_bad_usage(cli, arguments):
    done = cli(*arguments)
    assert (done.status, done.out, cli.home.exists()) == (2, "", False)
    assert done.err.startswith("usage: runably")


def test_only_what_is_needed_is_loaded(cli):
    cli.env["PYTHONPROFILEIMPORTTIME"] = "1"
    cli.server.reply("Hello.")

    def loaded(done):
        assert done.status == 0
        return {line.rpartition("|")[2].strip() for line in done.err.splitlines()}

    helped = cli("run", "--help")
    assert ",".join(PermissionMode) in helped.out
    assert "argparse" in loaded(helped)
    assert not {"rich", "runably_sdk"} & loaded(helped)
    assert {"rich", "runably_sdk"} & loaded(cli.run("--json")) == {"runably_sdk"}


def test_the_collector_runs_but_passes_over_the_loaded_code(cli):
    report = "print(gc.isenabled(), gc.get_freeze_count() > len(gc.get_objects()), file=sys.stderr)"
    cli.preload(f"import atexit, gc, sys; atexit.register(lambda: {report})")
    assert cli("sessions").err.endswith("True True\n")


def test_a_scenario_file_is_found_again_from_any_folder(cli):
    cli.scenario(turns=[[scripted("write", path="new", content="x")], "Done."])
    assert cli("run", "Hi", "-c", "c", "-m", "test/../scenario.json").status == 3
    assert cli("answer", "c", "--allow-all", cwd=cli.folder).out == "Done."


def test_an_agents_own_model_comes_after_the_option_and_before_the_settings(cli):
    cli.settings(f'model = "openai-compatible/usual"\nbase_url = "{cli.server.url}"')
    _, own = cli.scenario(default="Mine.")
    (cli.home / "agents").mkdir()
    (cli.home / "agents/smart.md").write_text(f"---\nmodel: {own}\n---\nThink.")
    cli.server.reply("Theirs.")
    assert cli("run", "Hi", "-a", "smart").out == "Mine."
    assert cli.run("-a", "smart").out == "Theirs."
