"""What the host has chosen."""

import re
from typing import TYPE_CHECKING

from msgspec import Struct

from runably_models import ConfigurationError

if TYPE_CHECKING:
    from httpx import AsyncBaseTransport


class Settings(Struct, frozen=True):
    timeout: float
    max_bytes: int
    max_characters: int
    proxy: str | None
    transport: "AsyncBaseTransport | None"

    def __post_init__(self) -> None:
        for name in ("timeout", "max_bytes", "max_characters"):
            if not (limit := getattr(self, name)) > 0:
                raise ConfigurationError(f"`{name}` is {limit}. Give a number above 0.")
        if self.proxy and not re.match("https?://", self.proxy):
            raise ConfigurationError("`proxy` is no HTTP proxy. Write it as http://HOST:PORT.")
        if self.proxy and self.transport:
            raise ConfigurationError("A `transport` would ignore `proxy`. Give only one of them.")
