"""Reads models.dev's `api.json`. Each row is decoded by itself, so a bad one spoils no other."""

from typing import Annotated, TypeVar

import msgspec
from msgspec import Meta, Raw, Struct
from msgspec.structs import replace

from runably_catalog._errors import CatalogError
from runably_catalog._ids import runably_id
from runably_llm import Ability, ModelInfo, Price
from runably_models import ModelRef

T = TypeVar("T")

_Dollars = Annotated[float, Meta(ge=0, le=1e9)]
_Tokens = Annotated[int, Meta(ge=0, le=2**40)]
# US dollars for one search, by how a model's name begins. The catalog has no such field.
_SEARCH_FEES = {"anthropic/": 0.01, "google/gemini-3": 0.014, "openai/": 0.01}
# Nor has it these tiers, which cost a fixed share of the standard one.
_TIER_FACTORS = {"anthropic": {"us": 1.1}, "google": {"flex": 0.5}, "openai": {"flex": 0.5}}


class _Rates(Struct):
    input: _Dollars | None = None
    output: _Dollars | None = None
    cache_read: _Dollars | None = None
    cache_write: _Dollars | None = None
    reasoning: _Dollars | None = None


class _Threshold(Struct):
    size: _Tokens | None = None
    type: str = "context"


class _Tier(_Rates):
    tier: _Threshold | None = None


class _Cost(_Rates):
    tiers: list[_Tier] | None = None
    context_over_200k: _Rates | None = None


class _Limit(Struct):
    context: _Tokens | None = None
    input: _Tokens | None = None
    output: _Tokens | None = None


class _Modalities(Struct):
    input: list[str] | None = None


class _ReasoningOption(Struct):
    type: str
    values: list[str | None] = []
    min: int | None = None
    max: int | None = None


class _Switch(Struct):
    body: dict[str, object] = {}


class _Mode(Struct):
    cost: _Rates | None = None
    provider: _Switch | None = None


class _Experimental(Struct):
    modes: dict[str, _Mode] = {}


class _Row(Struct):
    name: str | None = None
    cost: _Cost | None = None
    limit: _Limit | None = None
    modalities: _Modalities | None = None
    reasoning: bool | None = None
    structured_output: bool | None = None
    temperature: bool | None = None
    tool_call: bool | None = None
    reasoning_options: list[_ReasoningOption] | None = None
    experimental: _Experimental | bool | None = None
    release_date: str | None = None
    status: str | None = None


class _Provider(Struct):
    models: dict[str, Raw]


def parse(document: bytes) -> dict[str, dict[str, ModelInfo]]:
    """Models by the catalog's provider id, and then by name."""
    providers: dict[str, dict[str, ModelInfo]] = {}
    for listed, raw in (_decoded(document, dict[str, Raw]) or {}).items():
        if (provider := runably_id(listed)) and (models := _models(provider, raw)):
            providers[listed] = models
    if not providers:
        raise CatalogError(
            "What was fetched as the model catalog lists no model. "
            "Check that its URL leads to a copy of models.dev's api.json, with no sign-in page."
        )
    return providers


def _decoded(document: bytes | Raw, shape: type[T]) -> T | None:
    try:
        return msgspec.json.decode(document, type=shape, strict=False)
    except (ValueError, RecursionError):
        return None


def _models(provider: str, raw: Raw) -> dict[str, ModelInfo]:
    listing = _decoded(raw, _Provider)
    rows = {name: _decoded(row, _Row) for name, row in listing.models.items()} if listing else {}
    return {
        name: _info(ModelRef(provider, name), row)
        for name, row in sorted(rows.items())
        if row and name and name.isprintable()
    }


def _info(model: ModelRef, row: _Row) -> ModelInfo:
    limit = row.limit or _Limit()  # The catalog writes 0 for a limit that it does not know.
    options = {option.type: option for option in row.reasoning_options or ()}
    effort, budget = options.get("effort"), options.get("budget_tokens")
    known = row.reasoning_options is not None
    return ModelInfo(
        model,
        name="".join(filter(str.isprintable, row.name or "")),  # It is shown in terminals.
        context_limit=min(filter(None, (limit.context, limit.input)), default=None),
        output_limit=limit.output or None,
        abilities=_abilities(row),
        price=_whole_price(model, row),
        efforts=tuple(filter(None, effort.values if effort else ())) if known else None,
        reasoning_budget=budget and (budget.min, budget.max),
        reasoning_toggle="toggle" in options if known else None,
        released=row.release_date,
        deprecated=row.status == "deprecated",
    )


def _abilities(row: _Row) -> frozenset[Ability] | None:
    """Requests go without whatever is not in the set, so silence must not read as a "no"."""
    takes = row.modalities.input if row.modalities else None
    if takes is None or row.reasoning is None or row.tool_call is None:
        return None
    able = {
        Ability.IMAGES: "image" in takes,
        Ability.PDFS: "pdf" in takes,
        Ability.REASONING: row.reasoning,
        Ability.STRUCTURED_OUTPUT: row.structured_output,  # Typed output works without it too.
        Ability.TEMPERATURE: row.temperature is not False,
        Ability.TOOLS: row.tool_call,
    }
    return frozenset(ability for ability, has in able.items() if has)


def _whole_price(model: ModelRef, row: _Row) -> Price | None:
    if not (row.cost and (price := _tiered_price(row.cost))):
        return None
    modes = row.experimental.modes.values() if isinstance(row.experimental, _Experimental) else ()
    service_tiers = tuple(
        (str(tier), _with_tiers_of(price, rates))
        for mode in modes
        if mode.provider and mode.cost and (rates := _price(mode.cost))
        if (tier := mode.provider.body.get("service_tier") or mode.provider.body.get("speed"))
    )
    factors = _TIER_FACTORS.get(model.provider, {})
    service_tiers += tuple((tier, price.times(factor)) for tier, factor in factors.items())
    fees = (fee for start, fee in _SEARCH_FEES.items() if str(model).startswith(start))
    return replace(price, search=next(fees, None), service_tiers=service_tiers)


def _with_tiers_of(standard: Price, faster: Price) -> Price:
    """The catalog gives a faster tier one price, so a long prompt's surcharge is carried over."""
    dearer = faster.input / standard.input if standard.input else 1
    steps = ((size, price.times(dearer)) for size, price in standard.tiers)
    return replace(faster, tiers=tuple(steps))


def _tiered_price(cost: _Cost) -> Price | None:
    steps: dict[int, _Rates] = {
        step.tier.size: step
        for step in cost.tiers or ()
        if step.tier and step.tier.type == "context" and step.tier.size
    }
    # Rows with tiers repeat one under this older name, even where it starts at 272k.
    if not steps and cost.context_over_200k:
        steps = {200_000: cost.context_over_200k}
    tiers = tuple((size, price) for size in sorted(steps) if (price := _price(steps[size])))
    return _price(cost, tiers) if len(tiers) == len(steps) else None


def _price(rates: _Rates, tiers: tuple[tuple[int, Price], ...] = ()) -> Price | None:
    if rates.input is None or rates.output is None:
        return None
    # For these two, 0 means no rate of their own: the tokens are billed as input and output.
    cache_write, reasoning = rates.cache_write or None, rates.reasoning or None
    return Price(rates.input, rates.output, rates.cache_read, cache_write, reasoning, tiers)
