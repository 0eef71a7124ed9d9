"""botocore finds the credentials, renews them and signs. All of that blocks, so threads do it."""

import asyncio
import threading
from collections.abc import Generator, Mapping
from contextlib import contextmanager
from importlib import import_module
from typing import Any

from runably_llm import Endpoint
from runably_models import ConfigurationError, RunablyError


class AwsCredentials:
    """Signs with SigV4. With no argument, it uses what AWS's own tools would.

    `profile` comes before any keys in the environment. `session` is botocore's or boto3's.
    """

    def __init__(self, *, profile: str | None = None, session: Any = None) -> None:
        self._profile = profile
        self._session = session
        self._lock = threading.Lock()  # A session is not safe to share between threads.

    async def defaults(self) -> Mapping[str, str]:
        return await asyncio.to_thread(self._defaults)

    async def sign(
        self, endpoint: Endpoint, url: str, headers: Mapping[str, str], body: bytes
    ) -> Mapping[str, str]:
        return await asyncio.to_thread(self._sign, endpoint.provider.region, url, headers, body)

    def _defaults(self) -> Mapping[str, str]:
        with self._using() as session:
            region = getattr(session, "_session", session).get_config_variable("region")
        return {"region": region} if region else {}

    def _sign(
        self, region: str | None, url: str, headers: Mapping[str, str], body: bytes
    ) -> Mapping[str, str]:
        with self._using() as session:
            if (found := session.get_credentials()) is None:
                raise ConfigurationError(
                    "No AWS credentials were found. Set AWS_BEARER_TOKEN_BEDROCK, AWS_PROFILE or "
                    "AWS_ACCESS_KEY_ID, or run `aws configure`."
                )
            keys = found.get_frozen_credentials()
        request = _botocore("awsrequest").AWSRequest("POST", url, dict(headers), body)
        _botocore("auth").SigV4Auth(keys, "bedrock", region).add_auth(request)
        return {name.lower(): value for name, value in request.headers.items()}

    @contextmanager
    def _using(self) -> Generator[Any]:
        errors = _botocore("exceptions")
        try:
            with self._lock:
                self._session = self._session or _botocore("session").Session(profile=self._profile)
                yield self._session
        except (errors.ConnectionError, errors.HTTPClientError) as error:
            raise RunablyError(str(error)) from None
        except (errors.BotoCoreError, errors.ClientError) as error:
            raise ConfigurationError(f"The AWS credentials cannot be used: {error}") from None


def _botocore(module: str) -> Any:
    """It is slow to load, and has no types."""
    return import_module(f"botocore.{module}")
