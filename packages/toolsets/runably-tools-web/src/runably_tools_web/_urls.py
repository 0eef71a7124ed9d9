"""One reading of a URL, which the person who approves it and the connection both go by."""

import httpx

from runably_tools_web._errors import FetchError
from runably_tools_web._guard import as_address, is_name

_MAX_LENGTH = 8192


def parse_url(text: str, base: httpx.URL | None = None) -> httpx.URL:
    if len(text) > _MAX_LENGTH:
        raise FetchError(f"The URL is longer than {_MAX_LENGTH:,} characters. Use a shorter one.")
    try:
        url = (base.join(text) if base else httpx.URL(text.strip())).copy_with(fragment=None)
    except (httpx.InvalidURL, ValueError) as error:
        raise FetchError(f"The URL is not valid ({error}). Correct it.") from error
    if url.scheme not in ("http", "https"):
        raise FetchError("Only a URL that starts with http:// or https:// can be fetched.")
    if url.userinfo:
        raise FetchError("A URL may not hold a user name or password. Leave them out.")
    host = host_of(url)
    if not (is_name(host) or as_address(host)) or not (url.port is None or 0 < url.port < 65536):
        raise FetchError(
            "The URL's host or port is not valid. Give a name, or an address in its standard form."
        )
    return url


def host_of(url: httpx.URL) -> str:
    """In ASCII, as it is looked up."""
    return url.raw_host.decode().lower()


def is_same_site(url: httpx.URL, target: httpx.URL) -> bool:
    """Whether an approval of `url` covers `target`: the same origin, or its upgrade to HTTPS."""
    upgrade = target.scheme == "https" and target.port is None
    same_service = url.port == target.port and (url.scheme == target.scheme or upgrade)
    return host_of(url) == host_of(target) and same_service
