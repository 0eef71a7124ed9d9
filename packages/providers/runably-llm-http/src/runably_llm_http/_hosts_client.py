"""Requests through an httpx client that the host brings."""

from collections.abc import Mapping

import httpx

from runably_llm_http._dialect import WireRequest
from runably_llm_http._errors import ProviderError
from runably_llm_http._exchange import CONTENT_HEADERS, Exchange, connection_failure

_FAULTS = (httpx.HTTPError, httpx.InvalidURL, OSError)


class HostsClient:
    def __init__(self, client: httpx.AsyncClient) -> None:
        self._client = client

    async def send(self, wire: WireRequest) -> Exchange:
        client = self._client
        # httpx gives a read five seconds by default, and a model may think for minutes.
        timeout = httpx.Timeout(**client.timeout.as_dict() | {"read": None})
        headers = {**CONTENT_HEADERS, **wire.headers}
        try:
            request = client.build_request(
                wire.method, wire.url, headers=headers, content=wire.body, timeout=timeout
            )
            return _Response(await client.send(request, stream=True, follow_redirects=False))
        except _FAULTS as fault:
            raise _failure(fault) from None


class _Response:
    is_read = False

    def __init__(self, response: httpx.Response) -> None:
        self.status = response.status_code
        self.headers: Mapping[str, str] = response.headers
        self.proxy: str | None = None
        self._response = response
        self._chunks = response.aiter_bytes()

    async def read(self) -> bytes | None:
        try:
            return await anext(self._chunks, None)
        except _FAULTS as fault:
            raise _failure(fault) from None

    async def close(self) -> None:
        await self._response.aclose()


def _failure(fault: Exception) -> ProviderError:
    lasting = isinstance(fault, httpx.UnsupportedProtocol | httpx.InvalidURL)
    return connection_failure(str(fault) or type(fault).__name__, fault, retry=not lasting)
