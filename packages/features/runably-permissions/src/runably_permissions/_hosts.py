"""Rules over the hosts of URLs."""

import re
from contextlib import suppress
from ipaddress import IPv6Address, ip_address
from urllib.parse import urlsplit

from msgspec import Struct

from runably_models import InvalidInputError

_MAX_LENGTH = 253


class HostRule(Struct, frozen=True):
    text: str
    host: str
    """Empty for every host."""
    subdomains: bool = False

    @classmethod
    def parse(cls, text: str, pattern: str) -> "HostRule":
        if pattern == "*":
            return cls(text, "")
        if host := _canonical(pattern.removeprefix("*.").strip("[]").lower()):
            return cls(text, host, subdomains=pattern.startswith("*."))
        raise InvalidInputError(
            "it takes a host with no scheme, port or path, such as python.org or *.python.org"
        )

    def covers(self, host: str) -> bool:
        return self.host in ("", host) or (self.subdomains and host.endswith(f".{self.host}"))


def host_of(url: str) -> str | None:
    """None if there is none, or if two programs could read it differently."""
    with suppress(ValueError):
        parts = urlsplit(url)
        if url.isprintable() and parts.hostname and "\\" not in parts.netloc:
            return _canonical(parts.hostname)
    return None


def origin_of(url: str) -> str | None:
    """The scheme, host and port."""
    if host := host_of(url):
        with suppress(ValueError):
            parts = urlsplit(url)
            port = "" if parts.port is None else f":{parts.port}"
            return f"{parts.scheme}://{f'[{host}]' if ':' in host else host}{port}"
    return None


def _canonical(host: str) -> str | None:
    host = host.removesuffix(".")
    with suppress(ValueError):
        address = ip_address(host)
        return str((isinstance(address, IPv6Address) and address.ipv4_mapped) or address)
    with suppress(UnicodeError):
        name = host[:_MAX_LENGTH].encode("idna")
        # One that ends in a number, such as 0x7f.1, is an address in disguise.
        plain = re.fullmatch(rb"(?:[\w-]+\.)*(?!(?:\d+|0x\w*)$)[\w-]+", name)
        # The two versions of IDNA disagree about a name that does not come back as it was.
        if plain and (host == name.decode() or host == name.decode("idna")):
            return name.decode()
    return None
