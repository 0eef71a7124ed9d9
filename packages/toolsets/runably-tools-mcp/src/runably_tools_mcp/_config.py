"""What describes a server. Its texts may hold `${VARIABLES}`, which are filled in on connecting."""

from collections.abc import Mapping, Sequence
from typing import Literal, TypeAlias

from msgspec import Struct
from msgspec.structs import force_setattr

from runably_models import ConfigurationError

MAX_TIMEOUT = 3600


class _Settings(Struct, frozen=True, rename="camel", forbid_unknown_fields=True):
    def __repr__(self) -> str:
        return f"<{type(self).__name__}>"  # Nearly any field may hold a secret.


class McpStdioServer(_Settings, frozen=True):
    """A program to start. Of the host's environment it gets little more than `PATH` and `HOME`."""

    command: str
    args: Sequence[str] = ()
    env: Mapping[str, str] = {}
    cwd: str | None = None
    timeout: float | None = None
    """Seconds for one call, in place of the toolset's."""
    env_file: str | None = None
    """A `.env` file with more variables, which `env` overrides."""

    def __post_init__(self) -> None:
        if isinstance(self.args, str):
            raise ConfigurationError("`args` is a list, with one item for each argument.")
        force_setattr(self, "args", tuple(self.args))  # So that equal settings compare equal.
        check_timeout("timeout", self.timeout)


class McpOAuth(_Settings, frozen=True):
    """For what cannot be discovered. A server that registers its clients needs none of it."""

    client_id: str | None = None
    client_secret: str | None = None
    issuer: str | None = None
    scopes: Sequence[str] | None = None
    redirect_uri: str | None = None
    grant: Literal["authorization_code", "client_credentials"] = "authorization_code"

    def __post_init__(self) -> None:
        if isinstance(self.scopes, str):
            raise ConfigurationError("`scopes` is a list, with one item for each scope.")
        force_setattr(self, "scopes", None if self.scopes is None else tuple(self.scopes))
        if (self.client_id or self.client_secret) and not (self.client_id and self.issuer):
            raise ConfigurationError(
                "An OAuth client needs its ID and its `issuer`, which alone is sent its secret."
            )
        if self.grant == "client_credentials" and not self.client_secret:
            raise ConfigurationError("The grant `client_credentials` needs a client's secret.")


class McpHttpServer(_Settings, frozen=True):
    """A streamable HTTP endpoint. It uses OAuth unless `headers` has an `Authorization`."""

    url: str
    headers: Mapping[str, str] = {}
    oauth: McpOAuth = McpOAuth()
    timeout: float | None = None
    """Seconds for one call, in place of the toolset's."""
    sse: bool = False
    """Whether it speaks the older transport, HTTP with server-sent events."""

    def __post_init__(self) -> None:
        check_timeout("timeout", self.timeout)


McpServer: TypeAlias = McpStdioServer | McpHttpServer
"""How to reach an MCP server: a program to start, or a URL."""


class Unusable(Struct, frozen=True):
    """Stands for an entry of a file that is wrongly described, so that runs report it."""

    problem: str


def check_timeout(option: str, seconds: float | None) -> None:
    if seconds is not None and not 0 < seconds <= MAX_TIMEOUT:
        raise ConfigurationError(
            f"`{option}` is {seconds:g}. Give it in seconds, above 0 and at most {MAX_TIMEOUT}."
        )
