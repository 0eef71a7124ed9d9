"""A catalog, with what the providers' rows add to it."""

import os
from collections.abc import Callable, Sequence

from msgspec.structs import replace

from runably_llm import ModelCatalog, ModelInfo, Provider
from runably_models import ModelRef
from runably_routing._clouds import is_claude, model_of, vertex_region

_VERTEX_REGIONAL_SURCHARGE = 1.1


class RowCatalog:
    """It knows a deployment as the model that it is, and prefers a row's own prices.

    `locate` gives a provider's row, if it has one, and the address that stands in for the row's.
    """

    def __init__(
        self, catalog: ModelCatalog, locate: Callable[[str], tuple[Provider | None, str | None]]
    ) -> None:
        self._catalog = catalog
        self._locate = locate

    async def lookup(self, model: ModelRef) -> ModelInfo | None:
        row, base_url = self._locate(model.provider)
        if row is None:
            return await self._catalog.lookup(model)
        name = model_of(row, model.name)
        listed = ModelRef(model.provider, name, model.base_url or base_url)
        info = await self._catalog.lookup(listed)
        if row.cloud == "gcp" and is_claude(name):
            info = info or await self._catalog.lookup(replace(listed, name=f"{name}@default"))
            if info and info.price and vertex_region(row, name, os.environ) != "global":
                info = replace(info, price=info.price.times(_VERTEX_REGIONAL_SURCHARGE))
        if price := row.prices.get(model.name) or row.prices.get(name):
            info = replace(info or ModelInfo(model), price=price)
        return info if info is None or info.model == model else replace(info, model=model)

    async def list_models(self, provider: str | None = None) -> Sequence[ModelInfo]:
        return [*map(self._priced, await self._catalog.list_models(provider))]

    async def refresh(self) -> None:
        await self._catalog.refresh()

    def _priced(self, info: ModelInfo) -> ModelInfo:
        row, _ = self._locate(info.model.provider)
        price = row and row.prices.get(info.model.name)
        return replace(info, price=price) if price else info
