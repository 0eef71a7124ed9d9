"""The addresses at which a host may be reached."""

import asyncio
import socket
from collections.abc import Awaitable, Callable, Iterable, Sequence
from ipaddress import IPv4Network, IPv6Network, ip_address, ip_network
from typing import TypeAlias

from runably_models import ConfigurationError, lazy_regex
from runably_tools_web._addresses import Address, destination, is_public
from runably_tools_web._errors import FetchError

Resolver: TypeAlias = Callable[[str], Awaitable[Sequence[str]]]
"""Gives the IP addresses of a name, best first, or raises `OSError`."""

# What ends in a number, such as 0x7f.1 or 2130706433, is an address to some programs.
_NAME = lazy_regex(r"([a-z0-9_-]{1,63}\.)*(?!(\d+|0x[0-9a-f]*)\.?$)[a-z0-9_-]{1,63}\.?")


def is_name(host: str) -> bool:
    return bool(_NAME.fullmatch(host))


def as_address(host: str) -> Address | None:
    """Only the standard spellings count, and none with a zone."""
    try:
        return None if "%" in host else ip_address(host)
    except ValueError:
        return None


async def system_resolver(name: str) -> Sequence[str]:
    found = await asyncio.get_running_loop().getaddrinfo(name, None, type=socket.SOCK_STREAM)
    return [str(address[0]) for *_, address in found]


class Guard:
    def __init__(self, allowed: Iterable[str], resolver: Resolver) -> None:
        self._resolver = resolver
        self._names: set[str] = set()
        self._networks: list[IPv4Network | IPv6Network] = []
        for entry in [allowed] if isinstance(allowed, str) else allowed:
            self._allow(entry.strip().lower())

    async def addresses(self, host: str) -> list[Address]:
        """Empty for a name that does not resolve. One forbidden address condemns them all."""
        literal = as_address(host)
        addresses = [literal] if literal else await self._resolve(host)
        if host.removesuffix(".") in self._names or all(map(self._admits, addresses)):
            return addresses
        raise FetchError(
            f"{host} is not on the public internet, so it was not contacted. "
            "Only the application can allow it, with `allow_private`."
        )

    def with_loopback(self) -> "Guard":
        return Guard(
            [*self._names, *map(str, self._networks), "127.0.0.0/8", "::1"], self._resolver
        )

    def keeps_out_as_local(self, host: str) -> bool:
        """Whether a host is plainly this machine, and the application has not allowed it."""
        name, literal = host.removesuffix("."), as_address(host)
        local = literal.is_loopback if literal else name.rpartition(".")[2] == "localhost"
        return (
            local
            and name not in self._names
            and not self._admits(literal or ip_address("127.0.0.1"))
        )

    def _allow(self, entry: str) -> None:
        if is_name(entry):
            self._names.add(entry.removesuffix("."))
            return
        try:
            self._networks.append(ip_network(entry.strip("[]")))
        except ValueError as error:
            raise ConfigurationError(
                f"`allow_private` cannot take {entry!r}. Give a host's name in ASCII, an address "
                "or a network, with no scheme or port: 'localhost', '::1' or '10.0.0.0/8'."
            ) from error

    async def _resolve(self, name: str) -> list[Address]:
        try:
            return [*dict.fromkeys(map(ip_address, await self._resolver(name)))]
        except OSError:
            return []

    def _admits(self, address: Address) -> bool:
        return is_public(address) or any(destination(address) in each for each in self._networks)
