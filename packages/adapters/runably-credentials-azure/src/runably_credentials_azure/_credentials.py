"""azure-identity finds the credentials and gets their token. That blocks, so threads do it."""

import asyncio
import threading
import time
from collections.abc import Mapping
from importlib import import_module
from typing import Any

from runably_llm import Endpoint
from runably_models import ConfigurationError

_RENEW_SECONDS_EARLY = 300


class AzureCredentials:
    """An Entra token from a blocking azure-identity `credential`, or `DefaultAzureCredential`."""

    def __init__(
        self, credential: Any = None, *, scope: str = "https://cognitiveservices.azure.com/.default"
    ) -> None:
        self._credential = credential
        self._scope = scope
        self._token: Any = None  # Some credentials keep none, and start a program for each.
        self._lock = threading.Lock()

    async def defaults(self) -> Mapping[str, str]:
        return {}

    async def sign(
        self, endpoint: Endpoint, url: str, headers: Mapping[str, str], body: bytes
    ) -> Mapping[str, str]:
        return {"authorization": f"Bearer {await asyncio.to_thread(self._fresh_token)}"}

    def _fresh_token(self) -> str:
        with self._lock:
            if not self._token or self._token.expires_on - time.time() < _RENEW_SECONDS_EARLY:
                self._token = self._new_token()
            return self._token.token

    def _new_token(self) -> Any:
        identity = import_module("azure.identity")  # It is slow to load.
        try:
            self._credential = self._credential or identity.DefaultAzureCredential()
            return self._credential.get_token(self._scope)
        except (
            import_module("azure.core.exceptions").ClientAuthenticationError,
            ValueError,
        ) as error:
            raise ConfigurationError(
                f"Set AZURE_OPENAI_API_KEY, or run `az login`. There is no Entra token: {error}"
            ) from None
