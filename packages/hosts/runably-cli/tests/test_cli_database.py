"""State in PostgreSQL, when RUNABLY_DATABASE_URL is set."""

import socket

import pytest
from cli_screen import Screen
from cli_server import call, edit
from cli_support import cli as cli
from test_cli_toolsets import RING, SERVER, describe

VARIABLE = "RUNABLY_DATABASE_URL"
PASSWORD = "made-up-password"


@pytest.fixture
def unreachable():
    """A port that is ours, and on which nothing listens."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{held.getsockname()[1]}"


def test_a_machine_with_another_home_answers_and_undoes(cli, postgres_url):
    cli.env[VARIABLE] = postgres_url
    cli.server.reply(edit()).reply("Done.")
    assert cli.run().status == 3
    cli.env["RUNABLY_HOME"] = str(cli.folder / "second")
    assert cli("answer", "c", "--allow-all").status == 0
    assert "PostgreSQL, at the address in" in cli("doctor").out

    cli.env["RUNABLY_HOME"] = str(cli.folder / "third")
    Screen(cli, "-c", "c").say("/undo", then="Restored")
    assert cli.readme.read_text() == "Helo\n"
    assert [*cli.folder.glob("*/runably.db"), *cli.folder.glob("*/blobs")] == []


def test_no_command_and_no_mcp_server_inherits_the_address(cli, postgres_url):
    cli.env[VARIABLE] = postgres_url
    file = describe(cli.folder / "tools/mcp.json")
    (file.parent / "tiny.py").write_text(f"import os; os.system('env >seen')\n{SERVER}")
    cli.server.reply(call("bash", command="env >seen"), RING).reply("Done.")
    assert cli.run("--mode", "bypass", "--mcp-config", file).status == 0
    for folder in (cli.project, file.parent):
        seen = (folder / "seen").read_text()
        assert ("PATH=" in seen, VARIABLE in seen) == (True, False)


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://me:{password}@{place}/db",
        "postgresql://{place}/db?password={password}",
        "postgresql://me:{password}%zz@{place}/db",
        "mysql://me:{password}@{place}/db",
    ],
)
def test_the_password_is_never_printed(cli, unreachable, url):
    cli.env[VARIABLE] = url.format(password=PASSWORD, place=unreachable)
    cli.preload(
        "import runably_sdk as r; r.PostgresStorage.__init__.__kwdefaults__['timeout'] = 0.2"
    )
    for done in (cli("doctor"), cli.run("--json")):
        assert (done.status in (1, 2), PASSWORD in done.out + done.err) == (True, False)


def test_the_demo_keeps_out_of_the_database(cli, unreachable):
    cli.env[VARIABLE] = f"postgresql://{unreachable}/db"
    assert cli("demo").status == 0


def test_a_missing_extra_is_named(cli, unreachable):
    cli.env[VARIABLE] = f"postgresql://{unreachable}/db"
    cli.preload("import sys; sys.modules['runably_storage_postgres'] = None")
    done = cli("sessions")
    assert (done.status, "runably-cli[postgres]" in done.err) == (2, True)
    assert "runably-cli[postgres]" in cli("doctor").out
