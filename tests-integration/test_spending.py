"""Cost, budgets and fallback models."""

import pytest
from harness import Probe, allow_all, calls

from runably_sdk import (
    Completed,
    ConfigurationError,
    Custom,
    ErrorKind,
    ExitReason,
    InvalidInputError,
    LoopConfig,
    MockLlmClient,
    ModelInfo,
    NoCatalog,
    Price,
    RetryScheduled,
    Turn,
    Usage,
)

MILLION = Usage(input_tokens=1_000_000)


class Shop(NoCatalog):
    """Models named by their price for a million tokens, and their clients."""

    def __init__(self, **scripts):
        self.clients = {name: MockLlmClient.from_turns(*turns) for name, turns in scripts.items()}

    async def resolve(self, model, credential):
        return self.clients[model.name]

    async def lookup(self, model):
        dollars = {"cheap": 1, "dear": 10}.get(model.name)
        return dollars and ModelInfo(model, price=Price(dollars, dollars))


def shopping(rig, fallbacks=(), tools=(), config=None, **scripts):
    shop, config = Shop(**scripts), {"fallback_models": fallbacks, **(config or {})}
    return rig(resolver=shop, catalog=shop, tools=tools, config=config)


async def test_cost_follows_what_is_billed(rig):
    turn = Turn().text("Hi.").event(Completed(usage=MILLION + MILLION, billed=MILLION))
    run = await shopping(rig, cheap=[turn]).send(model="p/cheap")
    assert (run.usage.input_tokens, run.cost) == (2_000_000, 1)


async def test_a_cost_budget_waits_for_a_catalog_that_has_not_come_yet(rig):
    class Late(Shop):
        fetched = False

        async def refresh(self):
            self.fetched = True

        async def lookup(self, model):
            return await super().lookup(model) if self.fetched else None

    shop = Late(cheap=["Hi."])
    r = rig(resolver=shop, catalog=shop, config={"cost_budget": 1})
    assert (await r.send(model="p/cheap")).text == "Hi."


async def test_a_run_reports_what_each_model_cost(rig):
    r = shopping(
        rig,
        ["p/dear"],
        [Probe("do")],
        cheap=[calls("do").usage(MILLION), Turn().error(ErrorKind.QUOTA), "Back."],
        dear=[calls("do").usage(MILLION), Turn().text("Done.").usage(MILLION)],
    )
    assert (await r.send(model="p/cheap")).cost == 21
    replies = [(message.model, message.cost) for message in (await r.state()).messages[1:]]
    assert replies == [("p/cheap", 1), ("p/cheap", 0), ("p/dear", 10), ("p/dear", 10)]
    assert [event.fallback for event in r.seen(RetryScheduled)] == ["p/dear"]
    assert (await r.send()).text == "Back."


@pytest.mark.parametrize(
    ("name", "turn"),
    [
        ("odd", Turn().text("Hi.").usage(MILLION)),
        ("cheap", "No usage."),
        ("cheap", Turn().text("Cut").error(ErrorKind.INVALID_RESPONSE)),
    ],
)
async def test_an_unknown_cost_is_not_zero(rig, name, turn):
    assert (await shopping(rig, **{name: [turn]}).send(model=f"p/{name}")).cost is None


@pytest.mark.parametrize("budget", [{"token_budget": 1_500_000}, {"cost_budget": 1.5}])
async def test_a_budget_spans_pauses_and_ends_the_run(rig, budget):
    do, turn = Probe("do", resource=Custom("do")), calls("do").usage(MILLION)
    r = shopping(rig, tools=[do], config=budget, cheap=[turn, turn, "Done."])
    run = await r.resume(allow_all(await r.send(model="p/cheap")))
    assert (await r.resume(allow_all(run))).exit is ExitReason.BUDGET
    assert (await r.resume()).text == "Done."


async def test_a_budget_that_cannot_be_counted_is_not_ignored(rig):
    run = await rig(calls("do"), tools=[Probe("do")], config={"token_budget": 10}).send()
    assert "reports no usage" in run.error.message


@pytest.mark.parametrize(("model", "fallbacks"), [("p/odd", []), ("p/cheap", ["p/odd"])])
async def test_a_cost_budget_needs_every_price(rig, model, fallbacks):
    r = shopping(rig, fallbacks, config={"cost_budget": 1}, odd=[], cheap=[])
    with pytest.raises(ConfigurationError, match="price of p/odd is not known"):
        await r.send(model=model)


async def test_fallbacks_take_over_in_order_when_retries_are_spent(rig):
    second = MockLlmClient.from_turns(Turn().text("b").error(ErrorKind.NETWORK))
    third = MockLlmClient.from_turns(Turn().error(ErrorKind.SERVER, "All down."))
    config = {"fallback_models": [second, third], "max_retries": 0}
    run = await rig(Turn().error(ErrorKind.RATE_LIMIT), config=config).send()
    assert (run.error.message, run.partial_text) == ("All down.", "")


async def test_a_fallback_does_not_hide_a_wrong_key(rig):
    r = rig(Turn().error(ErrorKind.AUTH), config={"fallback_models": [MockLlmClient()]})
    assert (await r.send()).error.kind is ErrorKind.AUTH


def test_one_fallback_still_needs_a_list():
    with pytest.raises(InvalidInputError, match="list of models"):
        LoopConfig(fallback_models="p/m")
