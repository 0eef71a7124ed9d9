"""What the proxy variables mean, wherever Runably obeys them."""

import re
from collections.abc import Mapping
from contextlib import suppress
from urllib.parse import urlsplit

_PORTS = {"http": 80, "https": 443}
_ENTRY = re.compile(r"(?:\w+://)?(?:\[(?P<v6>.+)\]|(?P<name>[^:]+))(?::(?P<port>\d+))?/?")


def proxy_for(url: str, environ: Mapping[str, str]) -> str | None:
    """The proxy's URL, which may hold a password, or None to connect directly.

    `NO_PROXY` lists `*`, domains, addresses and ranges such as `10.0.0.0/8`, with or without a
    port. A proxy on another machine is never asked for a server on this one.
    """
    target = urlsplit(url)
    if not (proxy := _variable(environ, target.scheme) or _variable(environ, "all")):
        return None
    proxy = proxy if "://" in proxy else f"http://{proxy}"
    host, port = (target.hostname or "").rstrip("."), target.port or _PORTS.get(target.scheme)
    exempt = _variable(environ, "no").lower().replace(",", " ").split()
    if any(_covers(entry, host, port) for entry in exempt):
        return None
    with suppress(ValueError):  # Whoever connects reports a proxy that is malformed.
        if _is_local(host) and not _is_local(urlsplit(proxy).hostname or host):
            return None
    return proxy


def _variable(environ: Mapping[str, str], scheme: str) -> str:
    """Lower case wins, as in curl. Under CGI, a visitor's header sets `HTTP_PROXY`."""
    name = f"{scheme}_proxy"
    forged = scheme == "http" and "REQUEST_METHOD" in environ
    return environ.get(name, "" if forged else environ.get(name.upper(), "")).strip()


def _covers(entry: str, host: str, port: int | None) -> bool:
    if found := _ENTRY.fullmatch(entry):  # A bare IPv6 address is taken whole.
        if found["port"] and int(found["port"]) != port:
            return False
        entry = (found["v6"] or found["name"]).rstrip("/")
    domain = entry.lstrip("*").strip(".")
    return entry == "*" or f".{host}".endswith(f".{domain}") or _within(host, entry)


def _is_local(host: str) -> bool:
    return f".{host}".endswith(".localhost") or _within(host, "127.0.0.0/8") or host == "::1"


def _within(host: str, network: str) -> bool:
    from ipaddress import ip_address, ip_network

    try:
        return ip_address(host) in ip_network(network, strict=False)
    except ValueError:
        return False
