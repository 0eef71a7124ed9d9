"""The tables `[providers.NAME]` of the settings."""

from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from runably_sdk import PROVIDERS, InvalidInputError, Price, SDKBuilder

_Dollars = Annotated[float, Meta(ge=0)]


class _Rates(Struct, frozen=True, forbid_unknown_fields=True):
    input: _Dollars
    output: _Dollars
    cache_read: _Dollars | None = None
    cache_write: _Dollars | None = None
    cache_write_1h: _Dollars | None = None
    reasoning: _Dollars | None = None
    search: _Dollars | None = None


class ProviderSettings(Struct, frozen=True, forbid_unknown_fields=True):
    base_url: str | None = None
    headers: dict[str, str] = {}
    max_output_tokens: Annotated[int, Meta(ge=1)] | None = None
    temperature: Annotated[float, Meta(ge=0)] | None = None
    extra: dict[str, Any] = {}
    silence_timeout: Annotated[float, Meta(gt=0)] | None = None
    deployments: dict[str, str] = {}
    prices: dict[str, _Rates] = {}
    region: str | None = None
    project: str | None = None

    def enable(self, builder: SDKBuilder, provider: str, base_url: str | None = None) -> None:
        given = {
            name: value
            for name, value in msgspec.structs.asdict(self).items()
            if value not in (None, {})
        }
        given["base_url"] = base_url or self.base_url
        given["prices"] = msgspec.convert(self.prices, dict[str, Price], from_attributes=True)
        builder.with_provider(provider, **given)


def providers_in(given: object) -> dict[str, ProviderSettings]:
    """No value is repeated in a message, since a header often holds a token."""
    try:
        tables = msgspec.convert(given, dict[str, dict[str, Any]])
    except msgspec.ValidationError:
        raise InvalidInputError("providers must be tables, as in [providers.openai].") from None
    return {name.lower(): _checked(name.lower(), table) for name, table in tables.items()}


def _checked(name: str, table: dict[str, Any]) -> ProviderSettings:
    if name not in PROVIDERS:
        raise InvalidInputError(
            f"There is no provider {name!r}. The providers are: {', '.join(PROVIDERS)}."
        )
    try:
        fields = {key.lower().replace("-", "_"): value for key, value in table.items()}
        return msgspec.convert(fields, ProviderSettings)
    except msgspec.ValidationError as error:
        known = ", ".join(ProviderSettings.__struct_fields__)
        raise InvalidInputError(
            f"[providers.{name}]: {error}. Its settings are: {known}."
        ) from None
