"""`login` and `logout`. Every vendor is the loopback server."""

import asyncio
import json
import stat
import termios
from urllib.parse import parse_qs, urlencode, urlsplit
from urllib.request import ProxyHandler, build_opener

import pytest
from cli_support import cli as cli
from cli_support import eventually, finish

from runably_cli._commands.login import WITH_SIGN_IN
from runably_sdk import PROVIDERS, FileCredentialStore, Secret, SignIn, Subscription

KEY = "a-made-up-key"
FILE_KEYRING = """
import keyring, pathlib
class InFiles(keyring.backend.KeyringBackend):
    priority = 1
    def get_password(self, service, name): return pathlib.Path(name).read_text()
    def set_password(self, service, name, key): pathlib.Path(name).write_text(key)
keyring.set_keyring(InFiles())
"""


def stored(cli, provider):
    return asyncio.run(FileCredentialStore(cli.home / "credentials").get(provider))


def with_vendors(cli):
    cli.preload(
        "from runably_sdk import OAuthEndpoints, sign_in\n"
        f"origins = dict.fromkeys(OAuthEndpoints.__struct_fields__, '{cli.server.origin}')\n"
        "origins['chatgpt_callback_port'] = 0\n"
        "assert 'endpoints' in sign_in.__kwdefaults__\n"
        "sign_in.__kwdefaults__['endpoints'] = OAuthEndpoints(**origins)"
    )


@pytest.mark.parametrize("piped", [KEY, f"\ufeff {KEY}\r\n\r\n"])
def test_a_piped_key_picks_the_model_until_logout(cli, piped):
    done = cli.pipe(piped.encode(), "login", " Groq")
    model = f"groq/{PROVIDERS['groq'].default_model}"
    assert (done.status, done.err, KEY in done.out, model in done.out) == (0, "", False, True)
    (file,) = (cli.home / "credentials").glob("*.json")
    assert stat.S_IMODE(file.stat().st_mode) == 0o600

    cli.server.reply("Hello.")
    assert cli("run", "Hi", "--base-url", cli.server.url).err.startswith(f"{model} · ")
    assert cli.server.keys == [f"Bearer {KEY}"]

    assert cli("logout", "groq").out.startswith("Removed")
    assert (cli("logout", "groq").out, file.exists()) == ("Nothing is stored for groq.\n", False)
    assert "runably login PROVIDER" in cli("run", "Hi").err


def test_a_key_from_a_file_for_a_provider_that_also_has_a_sign_in(cli):
    cli.write("key", f"{KEY}\n")
    assert cli("login", "openai", "--api-key", shell='exec "$@" <key').status == 0
    assert stored(cli, "openai").key.reveal() == KEY


def test_the_demo_can_use_a_stored_key(cli):
    cli.pipe(KEY.encode(), "login", "openai-compatible")
    cli.server.reply("No.")
    cli("demo", *cli.model)
    assert cli.server.keys == [f"Bearer {KEY}"]
    assert stored(cli, "openai-compatible")


@pytest.mark.parametrize(("typed", "status"), [(f"{KEY}\n", 0), ("\x03", 130), ("\x04", 2)])
def test_a_typed_key_is_not_shown_and_the_terminal_gets_its_echo_back(cli, typed, status):
    terminal = cli.on_terminal("login", "groq")
    terminal.expect("API key for groq (it is not shown): ")
    terminal.type(typed)
    assert (terminal.wait(), KEY in terminal.text) == (status, False)
    assert bool(stored(cli, "groq")) == (status == 0)
    assert terminal.local_modes & termios.ECHO


@pytest.mark.parametrize(
    ("piped", "words"),
    [
        (b"", "is empty"),
        (b"one\ntwo\n", "a line break"),
        (b"\xff", "not ASCII"),
        (b"x" * 66_000, "over"),
    ],
    ids=["empty", "lines", "binary", "long"],
)
def test_what_is_no_key_replaces_nothing(cli, piped, words):
    cli.pipe(KEY.encode(), "login", "groq")
    done = cli.pipe(piped, "login", "groq")
    assert (done.status, words in done.err, stored(cli, "groq").key.reveal()) == (2, True, KEY)


def test_closed_input_is_no_key(cli):
    assert "is empty" in cli("login", "groq", shell='exec "$@" <&-').err


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["groq", "--api-key", KEY], "typed or piped in"),
        (["groq", f"--api-key={KEY}"], "typed or piped in"),
        ([KEY], "The providers are: anthropic"),
        (["test"], "no such provider"),
        (["groq", "--client-id", "mine"], "`runably login groq --api-key`"),
        (
            ["anthropic"],
            "Pass --client-id or set RUNABLY_ANTHROPIC_CLIENT_ID. Otherwise, use an API",
        ),
        (["google", "--client-id", "mine"], ". Set RUNABLY_GOOGLE_CLIENT_SECRET."),
    ],
)
def test_a_refusal_says_what_to_do_and_repeats_no_key(cli, arguments, words):
    with_vendors(cli)
    done = cli("login", *arguments)
    assert (done.status, words in done.err, KEY in done.err) == (2, True, False)
    assert (cli.home.exists(), cli.server.visits) == (False, [])


def test_a_variable_that_shadows_the_key_is_named(cli):
    cli.env |= {"GEMINI_API_KEY": " ", "GOOGLE_API_KEY": "another-made-up-key"}
    for done in (cli.pipe(KEY.encode(), "login", "google", "--api-key"), cli("logout", "google")):
        assert done.err.startswith("GOOGLE_API_KEY is set, and runs use that")
        assert (done.status, "made-up" in done.err) == (0, False)


def test_the_keyring_encrypts_and_is_never_silently_left_out(cli):
    broken = cli.pipe(KEY.encode(), "login", "groq", "--keyring")
    assert (broken.status, "keyring failed" in broken.err, stored(cli, "groq")) == (1, True, None)

    cli.preload(FILE_KEYRING)
    assert cli.pipe(KEY.encode(), "login", "groq", "--keyring").status == 0
    assert not any(KEY in file.read_text() for file in (cli.home / "credentials").iterdir())
    cli.server.reply("Hello.")
    cli("run", "Hi", "--base-url", cli.server.url)
    assert cli.server.keys == [f"Bearer {KEY}"]


def test_every_subscription_is_offered():
    facts = {"name": "", "id": "", "client_id": "", "access_token": Secret("")}
    assert {SignIn(subscription=each, **facts).provider for each in Subscription} == {*WITH_SIGN_IN}


def test_a_sign_in_opens_the_browser_without_keys_and_takes_a_pasted_code(cli):
    with_vendors(cli)
    cli.server.pages["/v1/oauth/token"] = {"access_token": "made-up-token"}
    cli.server.pages["/api/oauth/profile"] = {"account": {"uuid": "account"}}
    for name in ("open", "xdg-open"):
        opener = cli.write(f"bin/{name}", '#!/bin/sh\n{ echo "$1"; env; } >draft; mv draft opened')
        opener.chmod(0o700)
    cli.env |= {"PATH": f"{opener.parent}:{cli.env['PATH']}", "GROQ_API_KEY": KEY}

    terminal = cli.on_terminal("login", "anthropic", "--client-id", "mine")
    terminal.expect("Paste the code")
    eventually((cli.project / "opened").exists)
    terminal.type("made-up-code#state\n")
    assert (terminal.wait(), "made-up" in terminal.text) == (0, False)
    url, _, environment = (cli.project / "opened").read_text().partition("\n")
    assert (url in terminal.text, "client_id=mine" in url, KEY in environment) == (
        True,
        True,
        False,
    )
    assert json.loads(cli.server.visits[0][1])["code"] == "made-up-code"
    assert stored(cli, "anthropic").access_token.reveal() == "made-up-token"
    assert "anthropic: a stored sign-in" in cli("doctor").out


def test_a_device_code_is_shown(cli):
    with_vendors(cli)
    cli.env["RUNABLY_GITHUB_COPILOT_CLIENT_ID"] = "mine"
    page = f"{cli.server.origin}/device"
    code = {"device_code": "hidden", "user_code": "AB-12", "verification_uri": page, "interval": 1}
    cli.server.pages |= {
        "/login/device/code": code,
        "/login/oauth/access_token": {"access_token": "made-up"},
        "/copilot_internal/v2/token": {"token": "made-up-too", "expires_at": 1},
    }
    done = cli("login", "github-copilot")
    assert (done.status, done.err) == (0, f"Enter the code AB-12 at {page}\n")
    assert done.out.endswith("-m github-copilot/MODEL\n")


def test_chatgpt_needs_no_client_id_and_a_refusal_in_the_browser_is_a_failure(cli):
    with_vendors(cli)
    process = cli.start("login", "openai")
    assert process.stderr.readline() == b"Sign in on this page:\n"
    query = parse_qs(urlsplit(process.stderr.readline().decode().strip()).query)
    refusal = urlencode({"state": query["state"][0], "error": "access_denied"})
    build_opener(ProxyHandler({})).open(f"{query['redirect_uri'][0]}?{refusal}").close()
    done = finish(process)
    assert (done.status, "was not granted" in done.err, stored(cli, "openai")) == (1, True, None)
