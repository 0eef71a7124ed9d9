"""Which addresses are public. The tables are our own, since `is_global` varies with the Python."""

from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network
from typing import TypeAlias

Address: TypeAlias = IPv4Address | IPv6Address

_SPECIAL = (
    IPv4Network("0.0.0.0/8"),  # This network.
    IPv4Network("10.0.0.0/8"),  # Private.
    IPv4Network("100.64.0.0/10"),  # Carrier NAT.
    IPv4Network("127.0.0.0/8"),  # Loopback.
    IPv4Network("168.63.129.16/32"),  # Azure's host services, though it looks public.
    IPv4Network("169.254.0.0/16"),  # Link-local, with most clouds' metadata.
    IPv4Network("172.16.0.0/12"),  # Private.
    IPv4Network("192.0.0.0/24"),  # Protocol assignments.
    IPv4Network("192.0.2.0/24"),  # Documentation.
    IPv4Network("192.88.99.0/24"),  # 6to4 relays.
    IPv4Network("192.168.0.0/16"),  # Private.
    IPv4Network("198.18.0.0/15"),  # Benchmarks.
    IPv4Network("198.51.100.0/24"),  # Documentation.
    IPv4Network("203.0.113.0/24"),  # Documentation.
    IPv4Network("224.0.0.0/3"),  # Multicast, reserved and broadcast.
    IPv6Network("::/3"),  # This and the next two are all that is not global unicast.
    IPv6Network("4000::/2"),
    IPv6Network("8000::/1"),
    IPv6Network("2001::/23"),  # Protocol assignments, with Teredo.
    IPv6Network("2001:db8::/32"),  # Documentation.
    IPv6Network("2002::/16"),  # 6to4.
    IPv6Network("3ffe::/16"),  # The former test network.
    IPv6Network("3fff::/20"),  # Documentation.
)
_MAPPED_AND_NAT64 = (IPv6Network("::ffff:0:0/96"), IPv6Network("64:ff9b::/96"))


def destination(address: Address) -> Address:
    """Where packets end up: for an IPv6 form of an IPv4 address, the latter."""
    if any(address in network for network in _MAPPED_AND_NAT64):
        return IPv4Address(address.packed[-4:])
    return address


def is_public(address: Address) -> bool:
    address = destination(address)
    return not any(address in network for network in _SPECIAL)
