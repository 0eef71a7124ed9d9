"""`runably doctor`."""

import re
import sys

import pytest
from cli_support import cli as cli

SETTINGS = ".runably/settings.toml"


def examine(cli, *arguments):
    """The status, and the text under each heading. Nothing may change meanwhile."""

    def everything():
        return {path: path.is_file() and path.read_bytes() for path in cli.folder.rglob("*")}

    before = everything()
    done = cli("doctor", *arguments)
    assert (everything(), done.err, "made-up" in done.out) == (before, "", False)
    return done.status, dict(re.findall(r"(?m)^(\w.*)\n  ((?:.|\n )*)", done.out))


def with_bwrap(cli, status):
    (fake := cli.folder / "bin" / "bwrap").parent.mkdir()
    fake.write_text(f"#!/bin/sh\nexit {status}")
    fake.chmod(0o700)
    cli.env["PATH"] = f"{fake.parent}:{cli.env['PATH']}"


def test_a_new_user_is_told_how_to_start_and_nothing_is_fetched(cli):
    cli.with_catalog({"groq": {"models": {"big": {}}}})
    status, found = examine(cli)
    assert (status, cli.server.visits) == (1, [])
    assert {title: text[0] for title, text in found.items()} == {
        "Settings": "✓",
        "Providers": "·",
        "Model": "✗",
        "Catalog": "·",
        "Store": "✓",
        "Sandbox": "·",
        "Trust": "✓",
        "Agents and skills": "✓",
        "MCP servers": "·",
        "Language servers": "·",
        "Code index": "·",
    }
    assert "runably login PROVIDER" in found["Model"]


def test_a_sound_setup(cli):
    cli.env |= {"XAI_API_KEY": "made-up", "GROQ_API_KEY": "made-up"}
    for provider in ("groq", "deepseek"):
        cli.pipe(b"made-up", "login", provider)
    cli.write(SETTINGS, "[permissions]")
    cli("trust")
    status, found = examine(cli)
    assert found["Providers"].split("\n  ") == [
        "✓ deepseek: a stored key",
        "✓ xai: the key in XAI_API_KEY",
        "· groq: the key in GROQ_API_KEY. Unset it to use the stored key.",
    ]
    assert (status, found["Model"][:6]) == (0, "✓ xai/")
    assert found["Trust"] == f"✓ Trusted in {cli.project}: {SETTINGS}"

    cli.write(SETTINGS, "")
    assert "changed since you trusted" in examine(cli)[1]["Trust"]
    cli.write(f"other/{SETTINGS}", "")
    assert f"runably trust {cli.project}/other" in examine(cli, "other")[1]["Trust"]


def test_with_everything_broken_each_fault_is_named(cli):
    cli.pipe(b"made-up", "login", "groq")
    next((cli.home / "credentials").glob("*.json")).write_text("made-up")
    cli.settings("modle = 1")
    (cli.home / "runably.db").write_text("This is no database. " * 50)
    (cli.home / "agents").mkdir()
    (cli.home / "agents/odd.md").write_text("---\nmax_cost: 1\n---\nHello.")
    cli.write(".agents/skills/broken/SKILL.md", "No front matter.")
    status, found = examine(cli)
    assert (status, found["Agents and skills"].count("✗")) == (1, 2)
    for title, words in {
        "Settings": "no setting 'modle'",
        "Providers": "runably logout groq",
        "Store": "move the file away",
        "Trust": "until the store is mended",
        "Agents and skills": "odd.md",
    }.items():
        assert words in found[title]


def test_a_home_that_is_a_file_and_a_folder_that_is_missing(cli):
    cli.home.write_text("")
    status, found = examine(cli, "~missing")
    assert (status, "set RUNABLY_HOME" in found["Store"]) == (1, True)
    assert found["Trust"].startswith("✗ '~missing' is not a folder")


def test_models_that_cannot_be_reached(cli):
    cli.settings('model = "ollama/a"\nfallback_models = ["x/b", "groq/c", "openai-compatible/d"]')
    status, found = examine(cli)
    assert status == 1
    assert re.match("(?s)✓.*✗.*no such provider.*✗.*GROQ_API_KEY.*✗.*no address", found["Model"])


@pytest.mark.parametrize(
    ("on", "bwrap", "start", "status"),
    [("true", 0, "✓ It is on", 0), ("true", 1, "✗ It is on", 1), ("false", 0, "· It is off", 0)],
)
def test_the_sandbox(cli, require, on, bwrap, start, status):
    require(sys.platform == "linux", "needs Linux")
    cli.settings(f'model = "ollama/a"\nsandbox = {on}')
    with_bwrap(cli, bwrap)
    got, found = examine(cli)
    assert (got, found["Sandbox"][: len(start)]) == (status, start)
