"""The settings file."""

import re
import shutil
import sys

import pytest
from cli_server import call, edit
from cli_support import cli as cli

from runably_cli._settings import Settings, load_settings
from runably_sdk import ConfigurationError, ModelRef, PermissionMode

CLEAN = 'model = "ollama/qwen3"\nmode = "accept-edits"\nmax_turns = 7\n'


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.setenv("RUNABLY_HOME", str(tmp_path))

    def load(text, encoding="utf-8"):
        (tmp_path / "settings.toml").write_bytes(text.encode(encoding))
        return load_settings()

    return load


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        '\n# Mine\nModel = " ollama/qwen3 "\n\nMODE = "Accept-Edits"\nmax-turns = 7',
    ],
)
def test_a_file_as_people_save_it(load, text):
    assert load(text) == Settings("ollama/qwen3", mode=PermissionMode.ACCEPT_EDITS, max_turns=7)


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ('modle = "a/b"', "There is no setting 'modle'. The settings are: model, base_url, "),
        ('[runably]\nmodel = "a/b"', "There is no setting 'runably'."),
        ('model = "qwen3"', "model must be PROVIDER/MODEL, as in \"ollama/qwen3\", not 'qwen3'."),
        ("providers = 1", "providers must be tables, as in [providers.openai]."),
        ("[providers.opnai]", "There is no provider 'opnai'."),
        ("[providers.groq]\ntemprature = 1", "[providers.groq]: Object contains unknown field"),
        ("agent = 1", "agent must be an agent's name in quotes, not 1."),
        ('mode = "all"', "mode must be one of default, accept-edits, read-only, bypass, not 'all'"),
        ("max_turns = 0", "max_turns must be a whole number, 1 or more, not 0."),
        ("max_turns = true", "max_turns must be a whole number, 1 or more, not True."),
        ('max_retries = "2"', "max_retries must be a whole number, 0 or more, not '2'."),
        ('sandbox = "yes"', "sandbox must be true or false, not 'yes'."),
        ('fallback_models = "a/b"', "fallback_models must be a list of PROVIDER/MODEL"),
        ('fallback_models = ["a/b", "c"]', "fallback_models must be a list of PROVIDER/MODEL"),
        ("cost_budget = nan", "cost_budget must be a number of US dollars, more than 0"),
        ("context_limit = 0", "context_limit must be a whole number of tokens"),
        ('[permissions]\nallow = ["bash"]', "The rule 'bash' cannot be used"),
        ("[permissions]\nsandbox = true", "[permissions] has no key 'sandbox'"),
        ("max_turns = 1\nmax-turns = 2", "max_turns is set twice."),
        ('base_url = "http://localhost/v1"', "base_url is set without model."),
        ("\nmodel = a/b", "It is not valid TOML: Invalid value (at line 2, column 9)."),
        pytest.param("model = " + "[" * 5000, "It is not valid TOML", id="nested"),
    ],
)
def test_a_mistake_is_named(load, tmp_path, text, problem):
    with pytest.raises(ConfigurationError) as refusal:
        load(text)
    assert str(refusal.value).startswith(f"{tmp_path / 'settings.toml'}: {problem}")


def test_the_value_of_an_unknown_key_is_not_shown(load):
    with pytest.raises(ConfigurationError, match="api_key") as refusal:
        load('api_key = "made-up"')
    assert "made-up" not in str(refusal.value)


def test_another_encoding_is_named(load):
    with pytest.raises(ConfigurationError, match="Save it as UTF-8"):
        load(CLEAN, "utf-16")


def test_a_file_that_cannot_be_read_is_not_taken_for_none(cli):
    (cli.home / "settings.toml").mkdir(parents=True)
    done = cli.run()
    assert (done.status, cli.server.requests) == (2, [])
    assert "settings.toml: It cannot be read" in done.err


def test_settings_come_before_a_key_and_after_the_flags(cli):
    cli.env["GROQ_API_KEY"] = "a-made-up-key"
    cli.settings(
        f'model = "openai-compatible/usual"\nbase_url = "{cli.server.url}"\n'
        'mode = "accept-edits"\nmax_turns = 1\nmax_retries = 0'
    )
    cli.server.reply(edit())
    assert cli("run", "Hi", "--json").result["exit"] == "max_turns"
    assert (cli.readme.read_text(), cli.server.keys) == ("Hello\n", [None])

    cli.server.reply(call("list")).reply(503, "Busy.").reply(edit("Hello", "Hi"))
    flags = ["-m", "openai-compatible/special", "--mode", "default", "--max-retries", "1"]
    assert cli("run", "Hi", *flags, "--max-turns", "2").status == 3
    assert [request["model"] for request in cli.server.requests] == ["usual"] + ["special"] * 3


def test_the_base_url_of_the_settings_is_for_their_provider_alone(cli):
    cli.settings(f'model = "lmstudio/usual"\nbase_url = "{cli.server.url}"')
    assert cli("run", "Hi", "-m", "openai-compatible/other").status == 2
    assert cli.server.requests == []


@pytest.mark.parametrize("blank", [{}, {"RUNABLY_HOME": ""}])
def test_the_default_home_is_the_users_and_a_project_grants_nothing(cli, blank):
    del cli.env["RUNABLY_HOME"]
    cli.env |= blank
    (cli.project / ".runably").mkdir()
    for name in ("settings.toml", "runably.toml", ".runably/settings.toml"):
        (cli.project / name).write_text('mode = "bypass"')
    cli.server.reply(edit())

    assert cli.run().status == 3
    data = "Library/Application Support" if sys.platform == "darwin" else ".local/share"
    assert (cli.folder / "user" / data / "runably" / "runably.db").is_file()


def test_rules_allow_ask_and_deny(cli):
    cli.settings(
        'mode = "accept-edits"\n[Permissions]\nallow = ["command(echo)"]\n'
        'ask = ["write(new)"]\ndeny = ["write(README.md)"]'
    )
    cli.server.reply(call("bash", command="echo hi"), edit(), call("write", path="new", content=""))
    done = cli.run()
    assert (done.status, len(done.commands), cli.readme.read_text()) == (3, 2, "Helo\n")
    for words in ("│ hi", "The rule write(README.md) forbids", "│ The rule write(new) asks"):
        assert words in done.err


def test_a_sandbox_that_cannot_work_runs_nothing(cli):
    cli.settings("sandbox = true")
    (tools := cli.folder / "bin").mkdir()
    (tools / "bash").symlink_to(shutil.which("bash"))
    cli.env["PATH"] = str(tools)
    cli.server.reply(call("bash", command=": >made")).reply("Done.")
    assert "✗ bash : >made  The command was not run." in cli.run("--mode", "bypass").err
    assert not (cli.project / "made").exists()


def test_a_fallback_takes_over_at_the_same_address(cli):
    cli.settings(
        f'model = "openai-compatible/first"\nbase_url = "{cli.server.url}"\n'
        'fallback_models = ["openai-compatible/second"]\nmax_retries = 0'
    )
    cli.server.reply(503, "Overloaded.").reply("Hello.")
    done = cli("run", "Hi")
    assert (done.status, done.out) == (0, "Hello.")
    assert re.search(r"Overloaded\..* Switching to openai-compatible/second\.\n", done.err)
    assert [request["model"] for request in cli.server.requests] == ["first", "second"]


def test_a_fallback_of_another_provider_does_not_get_the_base_url(load):
    settings = load('model = "groq/a"\nbase_url = "http://localhost"\nfallback_models = ["xai/b"]')
    assert settings.fallbacks == [ModelRef("xai", "b")]


def test_a_token_budget_stops_the_run(cli):
    cli.settings("token_budget = 200")
    cli.server.reply(call("list")).reply(call("list"))
    done = cli.run()
    assert (done.status, len(cli.server.requests), done.commands) == (1, 2, [["resume", "c"]])
    assert "the budget in the settings is spent" in done.err


def test_a_cost_budget_needs_a_price(cli):
    cli.settings("cost_budget = 1")
    done = cli.run()
    assert (done.status, cli.server.requests) == (2, [])
    assert "price of openai-compatible/tiny is not known" in done.err


@pytest.mark.parametrize("fails", [False, True])
def test_a_context_limit_brings_compaction_and_that_is_counted(cli, fails):
    cli.settings("context_limit = 40000")
    used = {"type": "completed", "usage": {"output_tokens": 7}}
    summary = [""] if fails else ["A summary.", used]
    rule = {"when": {"last_user_contains": "Write one summary"}, "reply": summary}
    model = cli.scenario(rules=[rule], default="Long words. " * 5500)
    for _ in range(8):
        done = cli("run", "Go on.", "-c", "c", *model)
        if "Compacting the conversation" in done.err:
            break
    assert "Compacting the conversation" in done.err
    assert ("It was not compacted." in done.err, " 7 out" in done.err) == (fails, not fails)
    assert "A summary" not in done.out


def test_copies_for_undo_are_files_beside_the_store(cli):
    cli.readme.write_text(before := "Helo\n" + "filler\n" * 20_000)
    cli.server.reply(edit()).reply("Done.")
    assert cli.run("--mode", "accept-edits").status == 0
    blobs = [file.read_text() for file in (cli.home / "blobs").rglob("*") if file.is_file()]
    assert before in blobs


def test_a_providers_table_sets_its_address_headers_and_prices(cli):
    cli.settings(
        f'[providers.OpenAI-Compatible]\nbase-url = "{cli.server.url}"\ntemperature = 0\n'
        'headers = { Authorization = "Basic abc" }\nextra = { seed = 7 }\n'
        "prices = { m = { input = 1, output = 2 } }"
    )
    cli("run", "Hi", "-m", "openai-compatible/m")
    [request] = cli.server.requests
    assert (request["temperature"], request["seed"], cli.server.keys) == (0, 7, ["Basic abc"])
