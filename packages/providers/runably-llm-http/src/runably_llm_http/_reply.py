"""From the bytes of a successful response to stream events, with no I/O."""

import re
from collections.abc import Iterable

from runably_llm_http._dialect import Framing, ReplyDecoder
from runably_llm_http._errors import ProviderError, classify
from runably_llm_http._sse import SseParser
from runably_models import Completed, ErrorKind, StreamEvent

_CUT = "The stream ended before the reply did."


class ReplyReader:
    """Collects `events` until the reply is `completed` or has a `failure`.

    A failure is kept, not raised, so that the events which came before it are not lost.
    """

    def __init__(self, decoder: ReplyDecoder, framing: Framing) -> None:
        self.events: list[StreamEvent] = []
        self.completed = False
        self.failure: ProviderError | None = None
        self.over = False
        self._decoder = decoder
        self._parser = framing
        self._framed = False
        if isinstance(framing, SseParser):
            framing.join = getattr(decoder, "join", None)

    def feed(self, chunk: bytes) -> None:
        try:
            self._decode(self._parser.feed(chunk))
        except ProviderError as failure:
            self.failure, self.over = failure, True

    def end(self) -> None:
        """The body has ended."""
        try:
            self._decode(self._parser.close())
        except ProviderError as failure:
            if failure.kind is not ErrorKind.INVALID_RESPONSE:  # That is only half an event.
                self.failure, self.over = failure, True
        if self.over:
            return
        self.over = True
        stray = bytes(self._parser.stray)
        if re.search(rb'"error"\s*:\s*[{"]', stray):
            self.failure = classify(stray)
        elif stray.lstrip().startswith((b"<", b"{", b"[")) and not self._framed:
            self.failure = ProviderError(
                ErrorKind.INVALID_RESPONSE,
                "The answer is not an event stream. Check the base URL. "
                f"It begins: {stray.decode(errors='replace')}",
            )
        else:
            self.break_off()

    def break_off(self, failure: ProviderError | None = None, *, done: bool = False) -> None:
        """No more will come. That is no failure if the provider has given its finish."""
        self.over = True
        end = self._decoder.end
        if rest := getattr(self._decoder, "done", end)() if done else end():
            self.events += rest
            self.completed = True
        else:
            self.failure = failure or ProviderError(ErrorKind.NETWORK, _CUT)

    def _decode(self, framed: Iterable[tuple[bytes, bytes]]) -> None:
        feed, found = self._decoder.feed, self.events
        for name, data in framed:
            self._framed = True
            if name == b"error":
                raise classify(data)
            if data == b"[DONE]":
                self.break_off(done=True)
                return
            if events := feed(data):
                found += events
                if type(events[-1]) is Completed:
                    self.completed = self.over = True
                    return
