"""What a connection needs of a transport."""

from contextlib import AbstractAsyncContextManager
from typing import Any, Protocol

MAX_MESSAGE_BYTES = 32 * 1024 * 1024
TOO_LARGE = f"It sent a message of more than {MAX_MESSAGE_BYTES >> 20} MiB."


class Link(Protocol):
    def open(self) -> AbstractAsyncContextManager[Any]:
        """The pair of streams that `mcp.Client` takes as a transport."""
        ...

    def cause(self) -> str | None:
        """What went wrong, if the transport knows better than the protocol's error does."""
        ...

    def last_output(self) -> str: ...
