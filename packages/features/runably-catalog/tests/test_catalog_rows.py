"""What the catalog makes of `api.json`."""

import json

import pytest
from catalog_support import SMALL, priced, row, site_fixture  # noqa: F401

from runably_llm import Ability, ModelInfo, Price
from runably_models import ModelRef, Usage

RATES = {"input": 1, "output": 2}


async def info_of(site, **fields):
    return await (await site.load(acme={"small": row(**fields)})).lookup(SMALL)


def tier(size, dollars, kind="context"):
    return {"input": dollars, "output": dollars, "tier": {"size": size, "type": kind}}


async def test_a_full_row(site):
    info = await info_of(
        site,
        name="Small\x1b\t",
        cost={**RATES, "cache_read": 0.1, "cache_write": 1.25, "reasoning": 3, "input_audio": 9},
        modalities={"input": ["text", "image", "pdf", "smell"]},
        reasoning=True,
        structured_output=True,
        added_next_year=[1],
    )
    price = Price(1, 2, 0.1, 1.25, 3)
    assert info == ModelInfo(SMALL, "Small", 1000, 100, frozenset(Ability), price)


async def test_what_a_row_does_not_say_is_unknown(site):
    catalog = await site.load(acme={"small": {}})
    assert await catalog.lookup(SMALL) == ModelInfo(SMALL)


@pytest.mark.parametrize(
    ("limit", "expected"),
    [
        ({"context": 400, "input": 272, "output": 128}, (272, 128)),
        ({"context": 400, "input": 0, "output": 0}, (400, None)),
        ({"context": 0, "input": 272}, (272, None)),
        ({"context": 400.0, "input": 500, "output": "128"}, (400, 128)),
        ({"context": 0, "output": None}, (None, None)),
    ],
)
async def test_limits(site, limit, expected):
    info = await info_of(site, limit=limit)
    assert (info.context_limit, info.output_limit) == expected


@pytest.mark.parametrize(
    ("cost", "expected"),
    [
        (None, None),
        ({"input": 1}, None),
        ({"input": 0, "output": 0}, Price(0, 0)),
        ({**RATES, "cache_read": 0, "cache_write": 0, "reasoning": 0}, Price(1, 2, cache_read=0)),
        ({**RATES, "context_over_200k": RATES}, Price(1, 2, tiers=((200_000, Price(1, 2)),))),
        (
            {**RATES, "context_over_200k": RATES, "tiers": [tier(500, 5), tier(272, 3)]},
            Price(1, 2, tiers=((272, Price(3, 3)), (500, Price(5, 5)))),
        ),
        ({**RATES, "tiers": [tier(5, 5, "batch")]}, Price(1, 2)),
        ({**RATES, "tiers": [tier(5, None)]}, None),
    ],
)
async def test_prices(site, cost, expected):
    assert (await info_of(site, cost=cost)).price == expected


async def test_silence_does_not_take_an_ability_away(site):
    assert (await info_of(site)).abilities == {Ability.TOOLS, Ability.TEMPERATURE}
    assert (await info_of(site, temperature=False)).abilities == {Ability.TOOLS}
    for field in ("modalities", "reasoning", "tool_call"):
        assert (await info_of(site, **{field: None})).abilities is None


async def test_a_bad_row_or_provider_spoils_no_other(site):
    models = {
        "small": row(),
        "null": None,
        "list": [],
        "words": row(cost={"input": "ask us", "output": 1}),
        "negative": row(cost={"input": -1, "output": 1}),
        "nan": row(cost={"input": "nan", "output": 1}),
        "huge": row(limit={"context": 10**30}),
        "clear\x1b[2J": row(),
        "": row(),
    }
    good = {"models": priced(1)}
    document = {"acme": {"models": models}, "a": 1, "b": {"models": []}, "../up": good, "": good}
    site.body = json.dumps(document).encode()
    await site.catalog().refresh()
    assert [info.model for info in await site.catalog().list_models()] == [SMALL]
    files = {file.name for file in site.folder.parent.rglob("*")}
    assert files == {"catalog", "models-dev.acme.json", "models-dev.index"}


async def test_providers_go_by_our_ids_and_by_the_catalogs(site):
    catalog = await site.load(togetherai=priced(1), zai=priced(2), acme={"b": {}, "a": {}})
    for provider in ("together", "togetherai"):
        model = ModelRef(provider, "small")
        assert (await catalog.lookup(model)).model == model
        assert [info.model for info in await catalog.list_models(provider)] == [model]
    names = [str(info.model) for info in await catalog.list_models()]
    assert names == ["acme/a", "acme/b", "together/small", "zai/small"]
    for unknown in ("nobody", "../acme", "nul\0", ""):
        assert await catalog.list_models(unknown) == []
    assert await catalog.lookup(SMALL) is None


@pytest.mark.parametrize(
    ("provider", "base_url", "dollars"),
    [
        ("ollama", None, None),
        ("ollama", "http://localhost:11434/v1", None),
        ("ollama", "https://ollama.com.example/v1", None),
        ("ollama", "https://Ollama.com", 1),
        ("lmstudio", None, None),
        ("zhipu", None, 2),
        ("zhipu", "https://api.z.ai/api/paas/v4", 3),
        ("zhipu", "https://api.z.ai/api/coding/paas/v4", 4),
        ("zhipu", "https://gateway.example/v1", 2),
    ],
)
async def test_the_price_is_that_of_the_service_in_use(site, provider, base_url, dollars):
    listed = ("ollama-cloud", "zhipuai", "zai", "zai-coding-plan", "ollama", "lmstudio")
    catalog = await site.load(**{name: priced(n) for n, name in enumerate(listed, 1)})
    info = await catalog.lookup(ModelRef(provider, "small", base_url))
    assert (info and info.price.input) == dollars


async def test_the_real_catalog(site, shared):
    site.body = (shared / "wire/models-dev-api.json").read_bytes()
    catalog = site.catalog()
    await catalog.refresh()

    everything = await catalog.list_models()
    listed = json.loads(site.body)
    del listed["lmstudio"]
    assert len(everything) == sum(len(provider["models"]) for provider in listed.values())
    assert all(0 not in (info.context_limit, info.output_limit) for info in everything)
    ours = "anthropic openai google github-copilot groq deepseek xai cohere together fireworks"
    assert {*ours.split(), "nebius", "zhipu"} <= {info.model.provider for info in everything}

    gpt = await catalog.lookup(ModelRef("openai", "gpt-5.5"))
    assert (gpt.context_limit, gpt.output_limit) == (922_000, 128_000)
    costs = [gpt.price.of(Usage(tokens)) for tokens in (250_000, 300_000)]
    assert costs == pytest.approx([1.25, 3.0])
    assert (await catalog.lookup(ModelRef("cohere", "c4ai-aya-expanse-8b"))).price is None


async def test_how_a_model_reasons_and_how_current_it_is(site):
    options = [{"type": "effort", "values": [None, "low"]}, {"type": "budget_tokens", "min": 1024}]
    info = await info_of(site, reasoning_options=options, status="deprecated", release_date="2026")
    assert (info.efforts, info.reasoning_budget) == (("low",), (1024, None))
    assert (info.reasoning_toggle, info.deprecated, info.released) == (False, True, "2026")


async def test_a_faster_tier_keeps_a_long_prompts_surcharge(site):
    fast = {"cost": {"input": 2, "output": 4}, "provider": {"body": {"service_tier": "priority"}}}
    cost = {**RATES, "tiers": [tier(200, 5)]}
    info = await info_of(site, cost=cost, experimental={"modes": {"fast": fast, "other": {}}})
    assert info.price.service_tiers == (("priority", Price(2, 4, tiers=((200, Price(10, 10)),))),)
