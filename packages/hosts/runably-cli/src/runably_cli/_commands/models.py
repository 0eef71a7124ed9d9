"""`runably models`: what the catalog knows of the models that `-m` can name."""

from argparse import Namespace
from collections.abc import Sequence

from runably_cli._json_view import json_line
from runably_cli._providers import provider_named
from runably_cli._runtime import without_store
from runably_cli._status import Status
from runably_cli._streams import Streams
from runably_cli._text import one_line
from runably_sdk import PROVIDERS, CatalogError, JsonObject, ModelInfo, RunablySDK

_HEADINGS = ("MODEL", "CONTEXT", "OUTPUT", "$/M IN", "$/M OUT", "ABILITIES")
_UNKNOWN = "?"


async def main(arguments: Namespace, streams: Streams) -> Status:
    providers = [provider_named(arguments.provider).id] if arguments.provider else PROVIDERS
    async with without_store().build() as sdk:
        known = await _catalog(sdk, streams, refresh=arguments.refresh)
    theirs = [info for info in known if info.model.provider in providers]
    if not (models := [info for info in theirs if _matches(info, arguments)]):
        unlisted = "The catalog has none of that provider's models. -m can still name them."
        streams.err.write(f"{'No model matches.' if theirs else unlisted}\n")
    elif arguments.json:
        streams.out.write("".join(json_line(_facts(info)) for info in models))
    else:
        streams.out.write(_table([_HEADINGS, *map(_row, models)]))
    return Status.COMPLETED


async def _catalog(sdk: RunablySDK, streams: Streams, *, refresh: bool) -> Sequence[ModelInfo]:
    if not refresh:
        if known := await sdk.list_models():
            return known
        streams.err.write("There is no copy of the model catalog yet, so it must be fetched.\n")
    try:
        await sdk.refresh_catalog()
    except CatalogError as error:
        raise CatalogError(f"{error} Runs work without it, at an unknown cost.") from None
    return await sdk.list_models()


def _matches(info: ModelInfo, wanted: Namespace) -> bool:
    names = f"{info.model} {info.name}".casefold()
    named = all(word.casefold() in names for word in wanted.words)
    return named and set(wanted.ability) <= set(info.abilities or ())


def _facts(info: ModelInfo) -> JsonObject:
    return {
        "model": str(info.model),
        "name": info.name,
        "context_limit": info.context_limit,
        "output_limit": info.output_limit,
        "price": info.price,
        "abilities": None if info.abilities is None else sorted(info.abilities),
    }


def _row(info: ModelInfo) -> tuple[str, ...]:
    limits = (info.context_limit, info.output_limit)
    rates = (info.price.input, info.price.output) if info.price else (None, None)
    return (
        one_line(str(info.model)),
        *(_UNKNOWN if limit is None else f"{limit:,}" for limit in limits),
        *(_UNKNOWN if rate is None else f"{rate:g}" for rate in rates),
        _UNKNOWN if info.abilities is None else " ".join(sorted(info.abilities)),
    )


def _table(rows: Sequence[Sequence[str]]) -> str:
    first, *widths, _ = (max(map(len, column)) for column in zip(*rows, strict=True))
    return "".join(
        "  ".join([name.ljust(first), *map(str.rjust, numbers, widths), abilities]).rstrip() + "\n"
        for name, *numbers, abilities in rows
    )
