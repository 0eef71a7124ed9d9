"""Putting credentials into a store, and taking them out."""

import asyncio
import os
import re
from importlib import import_module
from typing import TYPE_CHECKING

from runably_models import Clock, ConfigurationError, InvalidInputError, SystemClock, new_id
from runably_oauth._credential import ApiKey, Credential, Secret, SignIn
from runably_oauth._endpoints import OAuthEndpoints
from runably_oauth._errors import SignInError
from runably_oauth._store import CredentialStore
from runably_oauth._ui import LoginUI

if TYPE_CHECKING:
    import httpx

_NEEDED = {
    "anthropic": ("client_id",),
    "github-copilot": ("client_id",),
    "google": ("client_id", "client_secret"),
    "openai": (),
}


async def sign_in(
    provider: str,
    store: CredentialStore,
    ui: LoginUI,
    *,
    client_id: str | None = None,
    client_secret: str | None = None,
    redirect_uri: str | None = None,
    name: str | None = None,
    patience: float = 900.0,
    endpoints: OAuthEndpoints | None = None,
    http_client: "httpx.AsyncClient | None" = None,
    clock: Clock | None = None,
) -> SignIn:
    """Sign in to a subscription, and store the result under `name`, or the provider's id.

    The first three options default to variables such as RUNABLY_GITHUB_COPILOT_CLIENT_ID.
    `redirect_uri` is the forwarder of a GitHub client that cannot use the device flow. The user
    has `patience` seconds. If the sign-in fails, with `SignInError`, nothing stored has changed.
    """
    provider, name = _named(provider, name)
    settings = _settings(
        provider, client_id=client_id, client_secret=client_secret, redirect_uri=redirect_uri
    )
    stored = await store.get(name)
    previous = stored if isinstance(stored, SignIn) and stored.provider == provider else None

    await asyncio.to_thread(import_module, "runably_oauth._flows")
    from runably_oauth._flows import FLOWS, App, Attempt, reach_vendors

    secret = settings.get("client_secret")
    attempt = Attempt(
        name=name,
        id=previous.id if previous else new_id("cred"),
        app=App(settings.get("client_id", ""), Secret(secret) if secret else None),
        forwarder=settings.get("redirect_uri"),
        previous=previous,
        ui=ui,
    )
    reach = reach_vendors(endpoints or OAuthEndpoints(), http_client, clock or SystemClock())
    try:
        async with reach as vendors, asyncio.timeout(patience):
            signed_in = await FLOWS[provider](attempt, vendors)
    except TimeoutError:
        problem = f"The sign-in was not finished in {patience:g} seconds. Start it again."
        raise SignInError(problem) from None
    await _save(signed_in, store)
    return signed_in


async def save_api_key(
    provider: str, store: CredentialStore, key: str, *, name: str | None = None
) -> ApiKey:
    """Store a key under `name`, or the provider's id. It is not tried."""
    provider, name = _named(provider, name)
    credential = ApiKey(name=name, provider=provider, key=Secret(_pasted(key, "The key")))
    await _save(credential, store)
    return credential


async def sign_out(provider: str, store: CredentialStore, *, name: str | None = None) -> bool:
    """Remove what is stored under `name`, or the provider's id. False if there was nothing."""
    _, name = _named(provider, name)
    async with store.lock(name):  # Or a refresh that is under way would bring it back.
        return await store.delete(name)


async def _save(credential: Credential, store: CredentialStore) -> None:
    async with store.lock(credential.name):
        await store.put(credential)


def _named(provider: str, name: str | None) -> tuple[str, str]:
    provider = provider.strip().lower()
    name = provider if name is None else name
    for what, text in (("provider", provider), ("name", name)):
        if not (text.strip() and text.isprintable()):
            raise InvalidInputError(f"A credential's {what} must be printable text, not {text!r}.")
    return provider, name


def _settings(provider: str, **given: str | None) -> dict[str, str]:
    """Those that have a value, from the argument or else the environment."""
    api_key = f"use an API key: `runably login {provider} --api-key`"
    if provider not in _NEEDED:
        raise ConfigurationError(
            f"Only these have a sign-in: {', '.join(_NEEDED)}. For {provider}, {api_key}."
        )
    settings: dict[str, str] = {}
    for setting, argument in given.items():
        variable = f"RUNABLY_{provider}_{setting}".upper().replace("-", "_")
        if value := (argument or os.environ.get(variable, "")).strip():
            settings[setting] = _pasted(value, f"`{setting}`")
        elif setting in _NEEDED[provider]:
            raise ConfigurationError(
                f"Signing in to {provider} needs an OAuth {setting.replace('_', ' ')} that the "
                "vendor has granted you. Runably has none, and borrowing another app's can get "
                f"your account suspended. Pass `{setting}` or set {variable}. Otherwise, {api_key}."
            )
    return settings


def _pasted(text: str, what: str) -> str:
    text = text.removeprefix("\ufeff").strip()
    if not re.fullmatch(r"[!-~]+", text):
        raise InvalidInputError(
            f"{what} is empty, or holds a space, a line break or a character that is not ASCII. "
            "Copy it again, with nothing around it."
        )
    return text
