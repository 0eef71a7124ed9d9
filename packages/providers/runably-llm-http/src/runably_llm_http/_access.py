"""What lets a request in: a key, a function that gives one, or a cloud's credentials."""

import asyncio
from collections.abc import Mapping
from dataclasses import replace
from inspect import isawaitable, iscoroutinefunction

from runably_llm import Endpoint, KeyFunction, Quirk
from runably_llm_http._dialect import WireRequest
from runably_llm_http._errors import ProviderError
from runably_llm_http._exchange import CONTENT_HEADERS
from runably_llm_http._headers import endpoint_headers
from runably_models import ConfigurationError, ErrorKind, RunablyError

_BEARER_QUIRKS = frozenset({Quirk.BEARER_KEY, Quirk.CODE_ASSIST})


class Access:
    """One turn's. Keys that expire and signatures that hold the time are made for each attempt.

    `key_name` is the dialect's own header for a key, if it has one.
    """

    def __init__(self, endpoint: Endpoint, key_name: str | None, idle: float) -> None:
        self.endpoint = endpoint
        """With the secrets of the last attempt, so that a report can leave them out."""
        self._key_name = key_name
        self._idle = idle

    async def authorised(self, wire: WireRequest) -> WireRequest:
        """Raises `ProviderError`."""
        endpoint = self.endpoint
        if not (endpoint.key_function or endpoint.credentials):
            return wire.with_headers({**self._key_header(endpoint), **wire.headers})
        try:
            async with asyncio.timeout(self._idle):
                proof = await self._proof(wire)
            self.endpoint = replace(endpoint, headers={**endpoint.headers, **proof})
            headers = {**wire.headers, **endpoint_headers(self.endpoint)}
        except ConfigurationError as error:
            raise ProviderError(ErrorKind.AUTH, str(error)) from None
        except Exception as error:
            # Another's words may hold a secret. A token service may be down for only a moment.
            said = error if isinstance(error, RunablyError) else type(error).__name__
            message = f"No credential could be had ({said})."
            raise ProviderError(ErrorKind.AUTH, message, retry=True) from None
        return wire.with_headers(headers)

    async def _proof(self, wire: WireRequest) -> Mapping[str, str]:
        endpoint = self.endpoint
        if endpoint.credentials:
            headers = {"content-type": CONTENT_HEADERS["content-type"], **wire.headers}
            return await endpoint.credentials.sign(endpoint, wire.url, headers, wire.body)
        key = endpoint.key_function and await _ask(endpoint.key_function)
        if not (isinstance(key, str) and key.strip()):
            raise ConfigurationError("The function that was passed as `api_key` gave no key.")
        return self._key_header(replace(endpoint, api_key=key))

    def _key_header(self, endpoint: Endpoint) -> dict[str, str]:
        quirks, key = endpoint.provider.quirks, endpoint.api_key
        if not key:
            return {}
        name = "api-key" if Quirk.API_KEY_HEADER in quirks else self._key_name
        if name and quirks.isdisjoint(_BEARER_QUIRKS):
            return {name: key}
        return {"authorization": f"Bearer {key}"}


async def _ask(function: KeyFunction) -> object:
    given = function() if iscoroutinefunction(function) else await asyncio.to_thread(function)
    return await given if isawaitable(given) else given
