"""One request and its response, over httpx. Its exceptions stop here."""

import ssl
from collections.abc import AsyncIterator, Mapping
from functools import lru_cache
from typing import cast

import httpx

from runably_llm_http._dialect import WireRequest
from runably_llm_http._errors import ProviderError
from runably_llm_http._pool import shared_pool
from runably_models import ErrorKind

_HEADERS = {
    "accept": "text/event-stream",
    "accept-encoding": "identity",  # A compressor would hold deltas back.
    "content-type": "application/json",
}
_FAULTS = (httpx.HTTPError, httpx.InvalidURL, OSError)
_parse_url = lru_cache(maxsize=256)(httpx.URL)


class Exchange:
    def __init__(self, response: httpx.Response, chunks: AsyncIterator[bytes]) -> None:
        self.status = response.status_code
        self.headers: Mapping[str, str] = response.headers
        self.close = response.aclose
        self._chunks = chunks

    @classmethod
    async def open(cls, wire: WireRequest, client: httpx.AsyncClient | None) -> "Exchange":
        """Send the request, through the host's client if there is one, and await the headers."""
        try:
            url = _parse_url(wire.url)
            if client is None:
                # An `AsyncClient` would add only costs, and a cookie jar that all tenants share.
                own = {**_HEADERS, "user-agent": "runably", **wire.headers}
                request = httpx.Request(
                    "POST", url, headers=own, stream=httpx.ByteStream(wire.body)
                )
                response = await (await shared_pool()).handle_async_request(request)
                return cls(response, aiter(cast("httpx.AsyncByteStream", response.stream)))
            # httpx gives a read five seconds by default, and a model may think for minutes.
            timeout = httpx.Timeout(**client.timeout.as_dict() | {"read": None})
            request = client.build_request(
                "POST",
                url,
                headers={**_HEADERS, **wire.headers},
                content=wire.body,
                timeout=timeout,
            )
            response = await client.send(request, stream=True, follow_redirects=False)
            return cls(response, response.aiter_bytes())
        except _FAULTS as fault:
            raise _failure(fault) from None

    async def read(self) -> bytes | None:
        """The next piece of the body, or None at its end."""
        try:
            return await anext(self._chunks, None)
        except _FAULTS as fault:
            raise _failure(fault) from None


def _failure(fault: Exception) -> ProviderError:
    message = f"The connection failed: {str(fault) or type(fault).__name__}."
    if _distrusted(fault):
        message += " To trust a private authority, name its certificate in SSL_CERT_FILE."
        return ProviderError(ErrorKind.NETWORK, message, retry=False)
    lasting = isinstance(fault, httpx.UnsupportedProtocol | httpx.InvalidURL)
    return ProviderError(ErrorKind.NETWORK, message, retry=not lasting)


def _distrusted(fault: BaseException | None) -> bool:
    return fault is not None and (
        isinstance(fault, ssl.SSLCertVerificationError)
        or _distrusted(fault.__cause__ or fault.__context__)
    )
