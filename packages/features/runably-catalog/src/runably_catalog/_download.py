"""Fetches `api.json`. It blocks, and only a refresh imports it, since httpx is slow to load."""

import os
import time
from contextlib import ExitStack

import httpx

from runably_catalog._background import background
from runably_catalog._errors import CatalogError
from runably_models import proxy_for

_MAX_MEBIBYTES = 32  # The catalog is about 2.
_SILENCE_SECONDS = 10


def download(url: str, client: httpx.Client | None, seconds: float) -> bytes:
    deadline = time.monotonic() + seconds
    try:
        with ExitStack() as cleanup:
            if client is None:
                with background().whole_step():  # It loads the certificates.
                    route = httpx.HTTPTransport(proxy=proxy_for(url, os.environ))
                    client = cleanup.enter_context(httpx.Client(transport=route))
            # httpx would read a redirect's body whole, past any limit.
            request = client.stream("GET", url, timeout=_SILENCE_SECONDS, follow_redirects=False)
            return _body(cleanup.enter_context(request), deadline)
    except httpx.HTTPError as error:
        raise _failure(f"{type(error).__name__}: {error}") from error
    except CatalogError:
        raise
    except Exception as error:  # Its text may quote a proxy's URL, password and all.
        raise CatalogError(
            f"The request for the model catalog cannot be made ({type(error).__name__}). Check its "
            "URL, the proxy and SSL_CERT variables, and that any client is an open `httpx.Client`."
        ) from None


def _body(response: httpx.Response, deadline: float) -> bytes:
    if response.status_code != 200:
        raise _failure(f"{response.url.host} answered HTTP {response.status_code}")
    body = bytearray()
    for chunk in response.iter_bytes():
        body += chunk
        if len(body) > _MAX_MEBIBYTES * 2**20:
            raise _failure(f"it is larger than {_MAX_MEBIBYTES} MiB")
        if time.monotonic() > deadline:
            raise _failure("it took too long")
    return bytes(body)


def _failure(problem: str) -> CatalogError:
    return CatalogError(
        f"The model catalog could not be fetched ({problem}). "
        "Check the network and the catalog's URL, or try again later."
    )
