"""google-auth finds the credentials and renews their token. That blocks, so threads do it."""

import asyncio
import threading
from collections.abc import Generator, Mapping
from contextlib import contextmanager
from importlib import import_module
from typing import Any

from runably_llm import Endpoint
from runably_models import ConfigurationError, RunablyError

_SCOPES = ["https://www.googleapis.com/auth/cloud-platform"]


class GoogleCredentials:
    """A bearer token from google-auth's `credentials`, or from Application Default Credentials."""

    def __init__(self, credentials: Any = None) -> None:
        self._credentials = credentials
        self._project: str | None = getattr(credentials, "project_id", None)
        self._lock = threading.Lock()  # So that many requests make one refresh between them.

    async def defaults(self) -> Mapping[str, str]:
        return await asyncio.to_thread(self._defaults)

    async def sign(
        self, endpoint: Endpoint, url: str, headers: Mapping[str, str], body: bytes
    ) -> Mapping[str, str]:
        return await asyncio.to_thread(self._headers)

    def _defaults(self) -> Mapping[str, str]:
        with self._using() as credentials:
            project = self._project or credentials.quota_project_id
        return {"project": project} if project else {}

    def _headers(self) -> Mapping[str, str]:
        headers: dict[str, str] = {}
        with self._using() as credentials:
            if not credentials.valid:
                with import_module("requests").Session() as session:
                    credentials.refresh(_google("auth.transport.requests").Request(session))
            credentials.apply(headers)
        return headers

    @contextmanager
    def _using(self) -> Generator[Any]:
        errors = _google("auth.exceptions")
        try:
            with self._lock:
                if self._credentials is None:
                    self._credentials, self._project = _google("auth").default(_SCOPES)
                scoped = _google("auth.credentials").with_scopes_if_required
                self._credentials = scoped(self._credentials, _SCOPES)
                yield self._credentials
        except errors.GoogleAuthError as error:
            if error.retryable or isinstance(error, errors.TransportError):
                raise RunablyError(str(error.args[0])) from None
            raise ConfigurationError(
                f"The Google credentials cannot be used: {error.args[0]} "
                "(Run `gcloud auth application-default login`, or set GOOGLE_OAUTH_ACCESS_TOKEN.)"
            ) from None


def _google(module: str) -> Any:
    """It is slow to load, and has few types."""
    return import_module(f"google.{module}")
