"""The catalog that models.dev publishes."""

import asyncio
import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from runably_catalog._cache import cache_in, within
from runably_catalog._errors import CatalogError
from runably_catalog._ids import catalog_id
from runably_catalog._store import Snapshot
from runably_llm import ModelInfo
from runably_models import Clock, InvalidInputError, ModelRef, SystemClock

if TYPE_CHECKING:
    import httpx

_FETCH_SECONDS = 30


class ModelsDevCatalog:
    """A `ModelCatalog` that answers at once from the copy in `folder`.

    Where that is missing, damaged or more than `max_age` seconds old, a thread fetches a new one
    for later runs. So `http_client` is a blocking `httpx.Client`, which its owner closes.
    Catalogs on one folder share what they have read, and making one does no I/O.
    """

    def __init__(
        self,
        folder: Path,
        *,
        url: str = "https://models.dev/api.json",
        http_client: "httpx.Client | None" = None,
        clock: Clock | None = None,
        max_age: float = 24 * 3600,
    ) -> None:
        if not max_age > 0:
            raise InvalidInputError(f"max_age cannot be {max_age}. Pass seconds, more than 0.")
        self._cache = cache_in(folder.absolute())
        self._url = url
        self._http_client = http_client
        self._clock = clock or SystemClock()
        self._max_age = max_age

    async def lookup(self, model: ModelRef) -> ModelInfo | None:
        info = (await self._models(model.provider, model.base_url)).get(model.name)
        return info if info is None or info.model == model else replace(info, model=model)

    async def list_models(self, provider: str | None = None) -> Sequence[ModelInfo]:
        """In order of provider and name."""
        if provider is not None:
            models = await self._models(provider)
            return [replace(info, model=ModelRef(provider, name)) for name, info in models.items()]
        listings = await self._cache.listings()
        await self._renew_if_old(min(listing.fetched for listing in listings))
        everything = (info for listing in listings for info in listing.models.values())
        return sorted(everything, key=lambda info: info.model.provider)

    async def refresh(self) -> None:
        """Fetch the catalog now, or wait for the fetch that is under way. Raises `CatalogError`."""
        if _offline():
            raise CatalogError(
                "The model catalog is not fetched while RUNABLY_OFFLINE is set. Unset it first."
            )
        try:
            async with asyncio.timeout(_FETCH_SECONDS):
                await asyncio.wrap_future(self._cache.refresh(self._fetch, self._clock))
        except TimeoutError:
            raise CatalogError(
                f"The model catalog did not arrive in {_FETCH_SECONDS} seconds. Try again later."
            ) from None

    async def _models(self, provider: str, base_url: str | None = None) -> dict[str, ModelInfo]:
        if not (listed := catalog_id(provider, base_url)):
            return {}
        listing = await self._cache.listing(listed, self._clock.now())
        await self._renew_if_old(listing.fetched)
        return listing.models

    async def _renew_if_old(self, fetched: float) -> None:
        now = self._clock.now()
        if within(self._max_age, fetched, now) or _offline():
            return
        if await self._cache.may_refresh(now):
            self._cache.refresh(self._fetch, self._clock)

    def _fetch(self) -> Snapshot:
        from runably_catalog._download import download
        from runably_catalog._parse import parse

        providers = parse(download(self._url, self._http_client, _FETCH_SECONDS))
        return Snapshot(self._clock.now(), providers)


def _offline() -> bool:
    return os.environ.get("RUNABLY_OFFLINE", "").strip() not in ("", "0")
