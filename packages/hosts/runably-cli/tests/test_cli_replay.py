"""`runably show --requests`, `--export` and `runably replay`."""

import json
import sqlite3
from contextlib import closing

from cli_server import edit
from cli_support import cli as cli


def test_requests_are_shown_as_sent_and_replayed_from_the_store_or_a_file(cli):
    cli.server.reply(edit()).reply("Done.").reply("Again.")
    assert cli.run("--effort", "high").status == 3
    assert cli("answer", "c", "--allow-all").status == 0
    (file := cli.folder / "c.json").write_text(cli("show", "c", "--export").out)
    same = cli("replay", "c", file)
    assert (same.status, same.out) == (0, "c: the same in 2 turns\n" * 2)

    (cli.project / "AGENTS.md").write_text("Use tabs.\x1bc")
    changed = cli("replay", "c")
    assert (changed.status, "turn 1, instructions" in changed.out) == (1, True)
    assert "+Use tabs.\\x1bc" in changed.out
    mixed = cli("replay", "nothing", "c", "--json")
    missing, found = mixed.events
    assert (mixed.status, "neither" in missing["error"]) == (2, True)
    assert (found["same"], found["difference"]["turn"]) == (False, 1)

    assert cli.run("--effort", "high").status == 0
    shown = cli("show", "c", "--requests")
    assert [*map(json.loads, shown.out.splitlines())] == cli.server.requests
    assert shown.err == "Request 3 broke the cache: instructions.\n"


def test_another_model_is_compared(cli):
    cli.server.reply("Done.").reply(edit())
    assert cli.run().status == 0
    replay = cli("replay", "c", *cli.model)
    assert (replay.status, "it was no call, and is now edit(" in replay.out) == (1, True)
    assert "  now: 100 tokens in (40% cached), 10 out, cost unknown\n" in replay.out


def test_turns_from_before_requests_were_stored_are_said_to_be_missing(cli):
    cli.server.reply("One.").reply("Two.")
    assert cli.run().status == 0
    with closing(sqlite3.connect(cli.home / "runably.db")) as store, store:
        is_setup = """CAST(body AS TEXT) LIKE '{"type":"setup"%'"""
        store.execute(f"UPDATE entries SET body = ? WHERE {is_setup}", [b'{"type":"run_parked"}'])
    assert cli.run().status == 0
    shown = cli("show", "c", "--requests")
    assert (len(shown.events), "up to turn 1 are of format 1" in shown.err) == (1, True)


def test_a_request_is_shown_with_its_providers_settings(cli):
    cli.settings("[providers.openai-compatible]\nextra = { seed = 7 }")
    cli.server.reply("Done.")
    assert cli.run().status == 0
    [shown] = cli("show", "c", "--requests").events
    assert (shown, shown["seed"]) == (cli.server.requests[0], 7)
