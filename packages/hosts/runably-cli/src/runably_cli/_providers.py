"""Providers, and where their keys come from."""

import os

from runably_cli._runtime import credentials_path
from runably_sdk import (
    PROVIDERS,
    Credential,
    FileCredentialStore,
    InvalidInputError,
    Provider,
    runably_home,
)


def provider_named(name: str) -> Provider:
    """Any that is reached with a key. A wrong name is not repeated, in case it is a key."""
    keyed = {each.id: each for each in PROVIDERS.values() if each.key_variables}
    if provider := keyed.get(name.strip().lower()):
        return provider
    raise InvalidInputError(f"There is no such provider. The providers are: {', '.join(keyed)}.")


def key_variable(provider: Provider) -> str | None:
    """The name of the variable that gives the provider's key now, if one does."""
    names = (*provider.token_variables, *provider.key_variables)
    return next((name for name in names if os.environ.get(name, "").strip()), None)


async def stored_credential(provider: Provider) -> Credential | None:
    return await FileCredentialStore(credentials_path(runably_home())).get(provider.id)


async def has_key(provider: Provider) -> bool:
    return bool(key_variable(provider) or await stored_credential(provider))
