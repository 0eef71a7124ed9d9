"""`runably trust`, and what `run` says of a repository's own files."""

import pytest
from cli_server import call
from cli_support import cli as cli

SETTINGS = ".runably/settings.toml"
RULES = 'mode = "bypass"\n[permissions]\nallow = ["write(new)"]\ndeny = ["command(rm)"]\n'


def writing(cli, *flags):
    cli.server.replies.clear()
    cli.server.reply(call("write", path="new", content="x")).reply("Done.")
    return cli("run", "Hi", *cli.model, *flags)


def test_a_repositorys_rules_count_only_while_they_are_trusted_and_unchanged(cli):
    cli.write(SETTINGS, RULES)
    cli.write(".runably/agents/mine.md", "---\ndescription: Mine.\n---\nBe brief.")
    ignored = writing(cli)
    assert (ignored.status, ignored.err.splitlines()[0]) == (
        3,
        "Of this folder's own settings, only ask and deny rules count: you have not trusted "
        ".runably/agents/mine.md and 1 more. To use them: runably trust",
    )

    assert cli("trust", "project", cwd=cli.folder).out.splitlines() == [
        f"These files in {cli.project} count from now on, until one of them changes:",
        "  .runably/agents/mine.md: an agent",
        f"  {SETTINGS}: permission rules",
        "    allow write(new)",
        "    deny  command(rm)",
        "    Only [permissions] and [[hooks]] count there, and not: mode",
        "Language servers may run this folder's code, if your settings have `lsp = true`.",
        f"To take that back: runably trust {cli.project} --revoke",
    ]
    trusted = writing(cli, "-a", "mine")
    assert (trusted.status, "Ignoring" in trusted.err) == (0, False)

    cli.write(SETTINGS, RULES + "# More.")
    changed = writing(cli, "--json")
    assert (changed.status, f"{SETTINGS} changed since you trusted" in changed.err) == (3, True)

    cli("trust")
    assert cli("trust", "--revoke").out == f"Nothing in {cli.project} is trusted now.\n"
    assert writing(cli).status == 3


def test_a_conversation_that_goes_on_elsewhere_is_told_of_its_own_workspace(cli):
    cli.server.reply("One.").reply("Two.")
    cli.run()
    cli.write(SETTINGS, RULES)
    assert f"To use them: runably trust {cli.project}\n" in cli.run(cwd=cli.folder).err


def test_a_servers_token_is_not_shown(cli):
    cli.write(".mcp.json", '{"mcpServers": {"a": {"command": "a", "env": {"T": "made-up"}}}}')
    done = cli("trust")
    assert (".mcp.json: servers" in done.out, "made-up" in done.out) == (True, False)


@pytest.mark.parametrize(
    ("content", "words"),
    [('[permissions]\nallow = ["bash"]', "rule 'bash' cannot be"), ("#" * 300_000, "256 KiB")],
    ids=["broken", "large"],
)
def test_settings_that_cannot_be_used_are_not_trusted(cli, content, words):
    cli.write(SETTINGS, content)
    done = cli("trust")
    assert (done.status, done.out, words in done.err) == (2, "", True)
    assert "you have not trusted" in writing(cli).err


def test_nothing_to_trust(cli):
    assert "has no settings, agents or servers" in cli("trust").out
    assert cli("trust", "missing").status == 2


def test_run_counts_what_it_skips_and_doctor_names_it(cli):
    cli.write(".agents/skills/broken/SKILL.md", "No front matter.")
    cli.server.reply("Hello.")
    assert cli.run().err.startswith("Skipped 1 thing in your setup. For details: runably doctor\n")
    assert "skills/broken" in cli("doctor").out


def test_settings_that_cannot_be_read_safely_are_not_trusted(cli):
    (cli.project / ".mcp.json").symlink_to(cli.folder / "elsewhere.json")
    (cli.folder / "elsewhere.json").write_text("{}")
    refused = cli("trust")
    assert (refused.status, "out of the workspace" in refused.err) == (2, True)
