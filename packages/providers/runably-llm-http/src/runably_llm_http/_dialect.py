"""What a dialect is: a codec with no I/O, which `HttpLlmClient` drives."""

from collections.abc import Iterable, Mapping
from typing import Any, Protocol

from msgspec import Struct

from runably_llm import LlmRequest
from runably_models import StreamEvent


class WireRequest(Struct, frozen=True):
    """A request with a JSON body. The transport adds the content headers."""

    url: str
    headers: Mapping[str, str]
    body: bytes
    method: str = "POST"

    def __repr__(self) -> str:
        return f"WireRequest({self.__rich_repr__()})"

    def __rich_repr__(self) -> list[tuple[str, Any]]:
        """Without the headers and the body, which may hold a secret."""
        return [("url", self.url), ("method", self.method)]

    def with_headers(self, headers: Mapping[str, str]) -> "WireRequest":
        return WireRequest(self.url, headers, self.body, self.method)


class Framing(Protocol):
    """Cuts one body into events, each a name and its data. One named "error" is a failure."""

    stray: bytearray
    """What came since the last event and belongs to none."""

    def feed(self, chunk: bytes) -> Iterable[tuple[bytes, bytes]]: ...

    def close(self) -> Iterable[tuple[bytes, bytes]]: ...


class ReplyDecoder(Protocol):
    """Reads one reply. It raises `ProviderError` for a failure that the stream reports.

    If it has a method `done`, that is called in place of `end` for a stream that ends in `[DONE]`.
    If it has `join`, that turns the data of a burst of events into fewer that mean the same.
    """

    def feed(self, data: bytes) -> list[StreamEvent]:
        """What the data of one server-sent event says. `Completed` comes last, and ends it."""
        ...

    def end(self) -> list[StreamEvent]:
        """The stream is over: the rest up to `Completed`, or nothing if the reply was cut."""
        ...


class Dialect(Protocol):
    """With provider-side tools, it has `lacks(tool, request)`: why it cannot run one, or None."""

    def encode(self, request: LlmRequest) -> WireRequest: ...

    def decoder(self, request: LlmRequest) -> ReplyDecoder:
        """A fresh decoder, for one attempt at this request."""
        ...
