"""Requests to the vendors, over httpx. Its exceptions stop here, and so do echoed secrets."""

import asyncio
import os
import re
from collections.abc import AsyncGenerator, Generator, Iterable, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager, suppress
from typing import Annotated, TypeAlias, TypeVar
from urllib.parse import quote_plus, urlsplit

import httpx
import msgspec
from msgspec import Meta, Struct

from runably_models import Clock, ErrorKind, JsonObject, proxy_for
from runably_oauth._credential import Secret
from runably_oauth._endpoints import OAuthEndpoints
from runably_oauth._errors import SignInError

T = TypeVar("T")

Word: TypeAlias = Annotated[str, Meta(pattern=r"\A[!-~]+\Z")]
"""Text from a vendor that is safe in a header and on a terminal."""

_TIMEOUT = 30.0
_MAX_REPLY_BYTES = 1024 * 1024
_MAX_QUOTED_CHARACTERS = 300
_HEADERS = {"accept": "application/json", "accept-encoding": "identity", "user-agent": "runably"}
_SECRET_FIELDS = ("client_secret", "code", "code_verifier", "device_code", "refresh_token")


class _Detail(Struct):
    code: object = None
    message: str | None = None


class _Complaint(Struct):
    """OAuth's error shape, or the one that the vendor's other APIs have."""

    error: str | _Detail | None = None
    error_description: str | None = None
    message: str | None = None


class Vendors:
    def __init__(self, endpoints: OAuthEndpoints, client: httpx.AsyncClient, clock: Clock) -> None:
        self.endpoints = endpoints
        self.clock = clock
        self._client = client

    async def ask(
        self,
        url: str,
        shape: type[T],
        *,
        form: JsonObject | None = None,
        json: JsonObject | None = None,
        bearer: Secret | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> T:
        """POST the body, or GET if there is none, and read the reply. Raises `SignInError`."""
        host, fields = urlsplit(url).netloc, form or json or {}
        headers = {**_HEADERS, **(headers or {})}
        secrets = [fields[name] for name in _SECRET_FIELDS if name in fields]
        if bearer:
            secrets.append(bearer.reveal())
            headers["authorization"] = f"Bearer {bearer.reveal()}"
        method = "POST" if fields else "GET"
        request = self._client.build_request(
            method, url, data=form, json=json, headers=headers, timeout=None
        )
        try:
            async with asyncio.timeout(_TIMEOUT):
                status, body = await self._send(request)
        except (httpx.HTTPError, OSError) as fault:
            cause = quotable(str(fault) or type(fault).__name__, secrets)
            raise SignInError(f"{host} could not be reached: {cause}", ErrorKind.NETWORK) from None
        code, said = _complaint(body)
        if status >= 300 or code:  # GitHub refuses with a 200.
            said = quotable(f"{code} {said}", secrets)
            raise SignInError(f"{host} answered HTTP {status}: {said}", _kind(status), code)
        try:
            return msgspec.json.decode(body, type=shape, strict=False)
        except (ValueError, RecursionError) as error:
            problem = f"{host} sent a reply that cannot be used: {quotable(str(error))}"
        raise SignInError(problem, ErrorKind.INVALID_RESPONSE)

    async def _send(self, request: httpx.Request) -> tuple[int, bytes]:
        # A redirect would carry the secrets to an address that nobody has checked.
        response = await self._client.send(request, stream=True, follow_redirects=False)
        body = bytearray()
        try:
            async for chunk in response.aiter_bytes():
                body += chunk
                if len(body) > _MAX_REPLY_BYTES:
                    problem = f"{request.url.host} sent more than {_MAX_REPLY_BYTES:,} bytes."
                    raise SignInError(problem, ErrorKind.INVALID_RESPONSE)
        finally:
            await response.aclose()
        return response.status_code, bytes(body)


@asynccontextmanager
async def reach_vendors(
    endpoints: OAuthEndpoints, client: httpx.AsyncClient | None, clock: Clock
) -> AsyncGenerator[Vendors]:
    """Through the host's client, or else through one that lasts as long as the block."""
    async with AsyncExitStack() as cleanup:
        client = client or await cleanup.enter_async_context(await asyncio.to_thread(_new_client))
        yield Vendors(endpoints, client, clock)


def quotable(text: str, secrets: Iterable[str] = ()) -> str:
    """Someone else's words as one short sentence, with no secret and no control character."""
    for secret in secrets:
        text = text.replace(secret, "[secret]").replace(quote_plus(secret), "[secret]")
    text = re.sub(r"[\s\x00-\x1f\x7f-\x9f]+", " ", text).strip(" .") or "no reason was given"
    if len(text) > _MAX_QUOTED_CHARACTERS:
        text = f"{text[:_MAX_QUOTED_CHARACTERS]} [cut]"
    return f"{text}."


class _Routes(httpx.AsyncBaseTransport):
    """It reads the proxy variables as models' requests do, which is not how httpx would."""

    def __init__(self) -> None:
        self._tls = httpx.create_ssl_context()
        direct = httpx.AsyncHTTPTransport(verify=self._tls)  # The first is slow to make.
        self._routes: dict[str | None, httpx.AsyncHTTPTransport] = {None: direct}

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        if (proxy := proxy_for(str(request.url), os.environ)) not in self._routes:
            with _setting_up():
                self._routes[proxy] = httpx.AsyncHTTPTransport(verify=self._tls, proxy=proxy)
        return await self._routes[proxy].handle_async_request(request)

    async def aclose(self) -> None:
        for route in self._routes.values():
            await route.aclose()


def _new_client() -> httpx.AsyncClient:
    with _setting_up():
        return httpx.AsyncClient(transport=_Routes())


@contextmanager
def _setting_up() -> Generator[None]:
    try:
        yield
    except (OSError, ValueError, ImportError, httpx.InvalidURL) as error:
        # Its own text may quote a proxy's password.
        raise SignInError(
            f"No connection can be set up ({type(error).__name__}). "
            "Check SSL_CERT_FILE, SSL_CERT_DIR and the proxy variables.",
            ErrorKind.NETWORK,
        ) from None


def _complaint(body: bytes) -> tuple[str, str]:
    """The error's code and its explanation. The rest of a body may hold tokens, so is not shown."""
    complaint = _Complaint()
    with suppress(ValueError, RecursionError):
        complaint = msgspec.json.decode(body, type=_Complaint)
    if isinstance(detail := complaint.error, _Detail):
        return str(detail.code or ""), detail.message or ""
    return detail or "", complaint.error_description or complaint.message or ""


def _kind(status: int) -> ErrorKind:
    if status == 429:
        return ErrorKind.RATE_LIMIT
    if status == 408 or status >= 500:
        return ErrorKind.SERVER
    return ErrorKind.INVALID_RESPONSE if 300 <= status < 400 else ErrorKind.AUTH
