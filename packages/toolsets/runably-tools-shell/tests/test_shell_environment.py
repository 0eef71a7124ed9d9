"""Which variables a command sees."""

import pytest
from shell_support import make_shell_fixture, shell_fixture  # noqa: F401

from runably_models import ConfigurationError
from runably_tools_shell import shell_tools

SECRETS = [
    "ANTHROPIC_API_KEY",
    "ANTHROPIC_AUTH_TOKEN",
    "AWS_BEARER_TOKEN_BEDROCK",
    "AZURE_OPENAI_KEY",
    "CLAUDE_CODE_OAUTH_TOKEN",
    "HF_TOKEN",
    "NEW_VENDOR_APIKEY",
    "OPENAI_API_KEY_2",
    "RUNABLY_DATABASE_URL",
    "RUNABLY_OPENAI_CLIENT_SECRET",
    "openai_api_key",
    *(
        "AWS_SECRET_ACCESS_KEY",
        "GITHUB_TOKEN",
        "PGPASSWORD",
        "MYSQL_PWD",
        "SMTP_PASS",
        "SENTRY_DSN",
    ),
    *("SLACK_WEBHOOK_URL", "DEPLOY_KEY", "npm_config__authToken", "CDPATH"),
    *("SSHPASS", "DB_PW", "STRIPE_KEY2", "SIGNINGKEY", "API_TOKENS", "HASH_SALT", "SQL_CONNSTR"),
]
ORDINARY = ["CLAUDE_MAX_TOKENS", "HF_HOME", "KEYBOARD", "OPENAI_BASE_URL", "RUNABLY_OFFLINE"]
ORDINARY += ["SSH_AUTH_SOCK", "SSL_KEY_FILE", "TOKENIZERS_PARALLELISM"]


async def marked(shell, monkeypatch, names):
    """Which of the names get through, once the host has them all."""
    for name in names:
        monkeypatch.setenv(name, "marked")
    return (await shell.output("env | grep =marked$ | cut -d= -f1 | LC_ALL=C sort")).split()


async def test_keys_are_hidden_by_default(shell, monkeypatch):
    assert await marked(shell, monkeypatch, SECRETS + ORDINARY) == ORDINARY


async def test_a_value_that_holds_a_password_is_hidden_whatever_its_name(shell, monkeypatch):
    secret = ["redis://:marked@a.test", "host=a password=marked", f"https://{'marked' * 4}@a.test"]
    secret += ["amqp://a:b/marked@a.test", "a:marked@tcp(a.test)/db", f"ghp_{'marked' * 4}"]
    plain = [
        "http://a.test:80/@marked",
        "postgresql://marked@a.test:5432/db",
        "ssh://git@a.test/marked",
    ]
    for number, value in enumerate(secret + plain):
        monkeypatch.setenv(f"PLACE{number}", value)
    assert sorted((await shell.output("env | grep ^PLACE | cut -d= -f2-")).split()) == plain


async def test_git_still_runs_when_one_of_its_settings_is_hidden(shell, monkeypatch):
    given = {"COUNT": "1", "KEY_0": "http.extraHeader", "VALUE_0": "Authorization: marked"}
    for name, value in given.items():
        monkeypatch.setenv(f"GIT_CONFIG_{name}", value)
    assert await shell.output("git config http.extraHeader") == "\n"


async def test_a_host_hides_more_and_lets_some_back_in(make_shell, monkeypatch):
    shell = make_shell(
        hidden_variables=iter(["MINE", "Other", "BOTH"]),
        allowed_variables=["BOTH", "HF_TOKEN", "PAGER"],
    )
    names = ["MINE", "OTHER", "BOTH", "HF_TOKEN", "PAGER", "EDITOR"]
    assert await marked(shell, monkeypatch, names) == ["BOTH", "HF_TOKEN", "PAGER"]


async def test_the_supervisor_has_no_keys_either(shell, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "marked")
    assert await shell.output("grep -c marked /proc/$PPID/environ; true") == "0\n"


async def test_the_users_startup_file_does_not_bring_keys_back(shell, monkeypatch):
    (shell.root / ".bashrc").write_text("export OPENAI_API_KEY=marked")
    monkeypatch.setenv("HOME", str(shell.root))
    monkeypatch.setenv("SSH_CLIENT", "127.0.0.1 1 22")
    monkeypatch.delenv("SHLVL", raising=False)
    assert await shell.output("echo $OPENAI_API_KEY") == "\n"


async def test_git_waits_for_no_editor_and_asks_for_no_password(shell, monkeypatch):
    for name in ("GIT_EDITOR", "GIT_ASKPASS"):
        monkeypatch.setenv(name, "/no/such/program")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", "/dev/null")
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    commit = "git init -q; git -c user.name=T -c user.email=t@example.com commit --allow-empty"
    assert "empty commit message" in await shell.failure(commit)
    text = await shell.failure(
        r"printf 'protocol=https\nhost=example.test\n' | git credential fill"
    )
    assert "terminal prompts disabled" in text
    assert "/no/such/program" not in text


@pytest.mark.parametrize("option", ["hidden_variables", "allowed_variables"])
def test_one_name_is_not_taken_for_its_letters(option):
    with pytest.raises(ConfigurationError, match=r"Write \['MINE'\]"):
        shell_tools(**{option: "MINE"})
