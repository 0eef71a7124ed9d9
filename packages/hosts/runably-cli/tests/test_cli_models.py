"""`runably models`, and what a run costs once its model has a price."""

import pytest
from cli_server import call
from cli_support import cli as cli

from runably_sdk import Ability

BIG = {
    "name": "The Big One",
    "cost": {"input": 100, "output": 250.5},
    "limit": {"context": 128_000, "output": 4096},
    "modalities": {"input": ["text", "image"]},
    "reasoning": False,
    "tool_call": True,
}
CATALOG = {
    "groq": {
        "models": {
            "big": BIG,
            "cheap": {"cost": {"input": 0.01, "output": 0.01}},
            "free": {"cost": {"input": 0, "output": 0}},
        }
    },
    "xai": {"models": {"unpriced": {}}},
    "not-one-of-ours": {"models": {"big": BIG}},
}


@pytest.fixture
def priced(cli):
    cli.with_catalog(CATALOG)
    assert cli("models").status == 0
    return cli


def test_the_catalog_is_fetched_once_and_again_on_request(cli):
    cli.with_catalog(CATALOG)
    first = cli("models")
    assert first.out.splitlines() == [
        "MODEL         CONTEXT  OUTPUT  $/M IN  $/M OUT  ABILITIES",
        "groq/big      128,000   4,096     100    250.5  images temperature tools",
        "groq/cheap          ?       ?    0.01     0.01  ?",
        "groq/free           ?       ?       0        0  ?",
        "xai/unpriced        ?       ?       ?        ?  ?",
    ]
    assert "no copy of the model catalog yet" in first.err

    cli.server.pages["/api.json"] = {"groq": {"models": {"new": {}}}}
    assert (cli("models").out, "✓ 4 models" in cli("doctor").out) == (first.out, True)
    assert [each["model"] for each in cli("models", "--refresh", "--json").events] == ["groq/new"]
    assert not (cli.home / "runably.db").exists()


def test_filters(priced):
    def listed(*filters):
        return [each["model"] for each in priced("models", "--json", *filters).events]

    assert listed("-p", "XAI") == ["xai/unpriced"]
    assert listed("GROQ", "one") == ["groq/big"]
    assert listed("--ability", "tools", "--ability", "Images") == ["groq/big"]
    assert listed("--ability", "tools", "--ability", "structured-output") == []
    assert priced("models", "absent").err == "No model matches.\n"
    assert "none of that provider's" in priced("models", "-p", "ollama").err
    assert priced("models", "-p", "nowhere").status == 2
    assert ",".join(Ability) in priced("models", "--help").out


def test_json_tells_unknown_from_zero(priced):
    big, _, free, odd = priced("models", "--json").events
    assert big == {
        "model": "groq/big",
        "name": "The Big One",
        "context_limit": 128_000,
        "output_limit": 4096,
        "price": {"input": 100, "output": 250.5},
        "abilities": ["images", "temperature", "tools"],
    }
    assert (free["price"]["input"], odd["price"], odd["abilities"]) == (0, None, None)


def test_offline_with_no_copy_it_says_so(cli):
    done = cli("models")
    assert (done.status, done.out, "RUNABLY_OFFLINE is set" in done.err) == (1, "", True)


def test_a_fetch_that_fails_says_so(cli):
    cli.with_catalog(None)
    done = cli("models")
    assert (done.status, "HTTP 404" in done.err) == (1, True)


def test_a_run_shows_its_cost(priced):
    for name, cost in [("big", "$0.0125"), ("cheap", "under $0.0001"), ("free", "$0.0000")]:
        priced.server.reply("Hello.")
        assert priced.run("-m", f"groq/{name}").err.endswith(f" 10 out, {cost}\n")


def test_the_result_counts_subagents_and_a_cost_budget_stops_the_run(priced):
    priced.settings("cost_budget = 0.02")
    priced.server.reply(call("agent", agent="explore", prompt="Look.")).reply("Seen.")
    result = priced.run("-m", "groq/big", "--json").result
    assert (result["exit"], result["usage"]["input_tokens"]) == ("budget", 200)
    assert result["cost"] == pytest.approx(2 * 0.012505)


def test_each_command_counts_what_it_spent_itself(priced):
    priced.server.reply(call("agent", agent="worker", prompt="Write."))
    priced.server.reply(call("write", path="a", content="")).reply(call("bash", command="true"))
    priced.server.reply("Written.").reply("Done.").reply("One.").reply("Two.")
    task = '{"task": "Do it.", "inputs": ["a", "b"]}'
    for arguments, replies in [
        (priced.task("-m", "groq/big"), 2),
        (["answer", "c", "--allow-all"], 1),
        (["answer", "c", "--allow-all"], 2),
        (["workflow", "fanout", "--input", task, *priced.model, "-m", "groq/big"], 2),
    ]:
        result = priced(*arguments, "--json").result
        assert result["usage"]["input_tokens"] == replies * 100
        assert result["cost"] == pytest.approx(replies * 0.012505)


def test_a_default_model_that_the_catalog_has_dropped_gives_way(priced):
    priced.env["GROQ_API_KEY"] = "a-made-up-key"
    priced("run", "Hi", "--base-url", priced.server.url)
    assert priced.server.requests[0]["model"] == "big"
