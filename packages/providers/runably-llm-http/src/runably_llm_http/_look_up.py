"""A small question to a provider, whose answer a turn can do without."""

import asyncio
from contextlib import suppress
from typing import TYPE_CHECKING

import msgspec

from runably_llm_http._access import Access
from runably_llm_http._dialect import WireRequest
from runably_llm_http._errors import MAX_ERROR_BYTES, ProviderError
from runably_llm_http._exchange import sender

if TYPE_CHECKING:
    import httpx

_TIMEOUT = 5.0


async def look_up(wire: WireRequest, access: Access, client: "httpx.AsyncClient | None") -> object:
    with suppress(ProviderError, TimeoutError, ValueError, RecursionError, msgspec.DecodeError):
        async with asyncio.timeout(_TIMEOUT):
            exchange = await (await sender(client))(await access.authorised(wire))
            body = bytearray()
            try:
                while len(body) < MAX_ERROR_BYTES and (chunk := await exchange.read()) is not None:
                    body += chunk
            finally:
                await exchange.close()
        return msgspec.json.decode(body)
    return None
