"""The settings file."""

import sys

import pytest
from cli_server import call, edit
from cli_support import cli as cli

from runably_cli._settings import Settings, load_settings
from runably_sdk import ConfigurationError, PermissionMode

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
        ("agent = 1", "agent must be an agent's name in quotes, not 1."),
        ('mode = "all"', "mode must be one of default, accept-edits, read-only, bypass, not 'all'"),
        ("max_turns = 0", "max_turns must be a whole number, 1 or more, not 0."),
        ("max_turns = true", "max_turns must be a whole number, 1 or more, not True."),
        ('max_retries = "2"', "max_retries must be a whole number, 0 or more, not '2'."),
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
