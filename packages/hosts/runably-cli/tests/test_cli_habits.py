"""Going on with a conversation, naming files, and the settings that shape each run."""

import pytest
from cli_screen import said
from cli_server import call, edit
from cli_support import cli as cli

from runably_cli._lookup import recent, whole_id
from runably_cli._settings import load_settings
from runably_sdk import ConfigurationError, InvalidInputError, MockLlmClient, RunablySDK


def test_continue_and_the_start_of_an_id(cli):
    cli.server.replies += [("Noted.",)] * 6
    assert "no conversation yet" in cli("--continue", "Go on.", *cli.model).err
    first = cli("run", "Zebras.", *cli.model, "--json").result["conversation"]
    assert cli("Elsewhere.", *cli.model, "-C", cli.folder).out == "Noted."
    assert (cli("--continue", "Owls.").out, said(cli)) == ("Noted.", ["Zebras.", "Owls."])
    assert cli("run", "Newer.", *cli.model).status == 0
    assert cli("run", "Lions.", "-c", first[:10], "--json").result["conversation"] == first
    assert cli("run", "--continue", "More.", "--json").result["conversation"] == first
    assert "Lions." in cli("show", first[:-1]).out


async def test_only_the_start_of_one_made_id_stands_for_it():
    one, two = (f"conv_abcd{digit * 20}" for digit in "12")
    async with RunablySDK.builder().with_model(MockLlmClient(default="Hi.")).build() as sdk:
        for name in (one, two, "job_12345", "conv_abcd22"):
            await sdk.send(await sdk.create_session(), "Hi.", conversation=name)
        assert await whole_id(sdk, "conv_abcd1") == one
        for whole in ("job_1234", "conv_abcd22", "conv_ffff", "conv_a"):
            assert await whole_id(sdk, whole) == whole
        with pytest.raises(InvalidInputError, match=f"{one}, {two}"):
            await whole_id(sdk, "conv_abcd")


def test_a_prompt_attaches_only_what_the_agent_could_read(cli):
    cli.settings('[permissions]\ndeny = ["read(secret.txt)"]')
    (cli.folder / "outside.png").write_text("Hidden.")
    (cli.project / "link").symlink_to(cli.folder / "outside.png")
    (cli.project / "binary").write_bytes(b"\xff")
    for name in ("secret.txt", "piped.txt", "example.com"):
        cli.write(name, "Hidden.")
    cli.server.reply("Done.")
    prompt = "(@README.md), @secret.txt @../outside.png @link @property me@example.com"
    done = cli.pipe(b"@piped.txt", "run", prompt, *cli.model)
    assert ("Helo" in str(said(cli)), "Hidden." in str(said(cli))) == (True, False)
    assert done.err.count("is not attached") == 3
    refused = cli("run", "@binary", *cli.model)
    assert (refused.status, "binary is not UTF-8 text" in refused.err) == (2, True)


def test_the_effort_and_each_agents_model(cli):
    cli.settings(
        f'model = "openai-compatible/usual"\nbase_url = "{cli.server.url}"\neffort = "Low"\n'
        '[agents.explore]\nmodel = "openai-compatible/cheap"\n'
    )
    cli.server.reply(call("agent", agent="explore", prompt="Look.")).reply("Seen.").reply("Done.")
    cli.server.reply("Done.")
    assert (cli("run", "Go.").status, cli("run", "Go.", "--effort", "high").status) == (0, 0)
    asked = [(each["model"], each["reasoning_effort"]) for each in cli.server.requests]
    assert asked == [("usual", "low"), ("cheap", "low"), ("usual", "low"), ("usual", "high")]
    assert "edit" not in [each["function"]["name"] for each in cli.server.requests[1]["tools"]]
    cli.settings('[agents.explorer]\nmodel = "ollama/qwen3"')
    assert "There is no agent 'explorer'" in cli.run().err


def test_an_effort_is_remembered_and_an_agent_keeps_its_own(cli):
    cli.settings('effort = "minimal"')
    (cli.home / "agents").mkdir()
    (cli.home / "agents/thrifty.md").write_text(
        "---\ndescription: Cheap.\neffort: low\n---\nBe brief."
    )
    cli.server.reply("One.").reply("Two.")
    cli.server.reply(call("agent", agent="thrifty", prompt="Look.")).reply("Seen.").reply("Three.")
    cli.run("-a", "thrifty")
    cli.run("--effort", "max")
    cli.run("-a", "code")
    asked = [each["reasoning_effort"] for each in cli.server.requests]
    assert asked == ["low", "max", "max", "low", "max"]


@pytest.mark.parametrize(
    ("content", "problem"),
    [
        ('effort = "hard"', "effort must be one of none, "),
        ('[agents.smart]\nmodel = "opus"', "agents must be tables"),
        ('[[hooks]]\non = "save"\nrun = "true"', "Each hook is a"),
        ('[hooks]\nedit = "true"', "Each hook is a"),
    ],
)
def test_a_wrong_setting_is_named(tmp_path, monkeypatch, content, problem):
    monkeypatch.setenv("RUNABLY_HOME", str(tmp_path))
    (tmp_path / "settings.toml").write_text(content)
    with pytest.raises(ConfigurationError, match=problem):
        load_settings()


HOOKS = """
[[hooks]]
on = "edit"
match = "*.py|*.md"
run = 'echo formatted >>"$FILE"'

[[hooks]]
on = "edit"
match = "odd*"
run = 'rm "$FILE"; echo Too odd.; false'

[[hooks]]
on = "call"
match = "bash"
run = 'echo "No $COMMAND"; false'

[[hooks]]
on = "stop"
run = 'test -e checked || { touch checked; echo Check it.; false; }'
"""


def test_hooks_format_refuse_and_send_back(cli):
    cli.settings(HOOKS)
    odd = "odd '$(touch made)'"
    cli.server.reply(
        edit(), call("write", path=odd, content=""), call("bash", command="touch made")
    )
    cli.server.reply(call("write", path="plain", content="x"), call("list"))
    cli.server.reply("Done.").reply("Checked.")
    done = cli.run("--mode", "bypass")
    assert (done.out, cli.readme.read_text()) == ("Checked.", "Hello\nformatted\n")
    assert {path.name for path in cli.project.iterdir()} == {"README.md", "plain", "checked"}
    edited, written, refused, *_ = cli.server.tool_results()
    assert ("then changed the file" in edited, "Too odd." in written) == (True, True)
    assert ("No touch made" in refused, "Check it." in said(cli)[-1]) == (True, True)
    assert "Too odd." in done.err


def test_a_projects_hooks_run_only_while_it_is_trusted(cli):
    file = cli.write(".runably/settings.toml", '[[hooks]]\non = "stop"\nrun = "echo >>ran; false"')
    cli.server.replies += [("Done.",)] * 6
    assert (cli.run().status, (cli.project / "ran").exists()) == (0, False)
    assert "run   on stop: echo >>ran; false" in cli("trust").out
    failed = cli.run()
    assert (failed.status, failed.out, (cli.project / "ran").read_text()) == (1, "", "\n" * 4)
    file.write_text(f"{file.read_text()}\n")
    assert (cli.run().status, (cli.project / "ran").read_text()) == (0, "\n" * 4)


@pytest.mark.parametrize("form", [[], ["--json"]])
def test_a_job_that_ends_with_the_command_is_announced(cli, form):
    cli.env |= {"GH_TOKEN": "allowed", "NPM_TOKEN": "hidden"}
    cli.settings('allowed_variables = ["GH_TOKEN"]')
    job = call("bash", command="sleep 600", background=True)
    cli.server.reply(call("bash", command="echo $GH_TOKEN$NPM_TOKEN."), job).reply("It is up.")
    shown = cli.run("--mode", "bypass", *form, shell='"$@" 2>&1').out
    assert "job was stopped: sleep 600" in shown.partition("It is up.")[2]
    assert cli.server.tool_results()[0].startswith("allowed.")


async def test_continue_finds_an_old_conversation_that_was_used_last(tmp_path):
    async with RunablySDK.builder().with_model(MockLlmClient(default="Yes.")).build() as sdk:
        sessions = [await sdk.create_session(tmp_path) for _ in range(32)]
        for number in (*range(32), 0):
            await sdk.send(sessions[number], f"Task {number}", conversation=f"c{number}")
        assert [*(await recent(sdk, str(tmp_path))).items()][:2] == [
            ("c0", "Task 0"),
            ("c31", "Task 31"),
        ]
