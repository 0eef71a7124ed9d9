"""The items of a reply while they stream. A finished item makes up for any deltas that never came.

Each gives a mark: what must be kept, beside its text or call, to send it back.
"""

from collections.abc import Callable, Iterable

from runably_llm import StreamedCall
from runably_llm_http import SplitText
from runably_models import JsonObject, ReasoningDelta, StreamEvent, TextDelta
from runably_provider_openai._responses_events import Content, Item
from runably_provider_openai._responses_tools import REPLAYED

ARGUMENTS = "response.function_call_arguments.delta"


class Channel:
    """One text that streams, and the events that its pieces give."""

    def __init__(self, give: Callable[[str], list[StreamEvent]]) -> None:
        self._give = give
        self._split = SplitText()
        self._pieces: list[str] = []

    def feed(self, piece: str) -> list[StreamEvent]:
        if not (text := self._split.feed(piece)):
            return []
        self._pieces.append(text)
        return self._give(text)

    def complete(self, whole: str, placeholder: str = "") -> list[StreamEvent]:
        so_far, self._split = "".join(self._pieces), SplitText()
        if not whole.startswith(so_far):
            so_far = so_far.removeprefix(placeholder)
        return self.feed(whole[len(so_far) :]) if whole.startswith(so_far) else []


class OutputItem:
    """Of a kind that does not stream, such as the call of a tool that the provider runs."""

    def __init__(self) -> None:
        self.done = False
        self.channels: dict[str, Channel] = {}
        """By the type of the events that feed them."""

    def begin(self, item: Item) -> list[StreamEvent]:
        return []

    def complete(self, item: Item) -> list[StreamEvent]:
        return []

    def mark(self, item: Item, raw: JsonObject, *, tied: bool) -> JsonObject | None:
        """`tied` says whether an item has come that goes back only with those after it."""
        if raw.get("type") in REPLAYED:
            return raw
        return {"type": "omitted"} if tied else None


class MessageItem(OutputItem):
    def __init__(self, refusal: list[str]) -> None:
        super().__init__()
        self._text = Channel(lambda text: [TextDelta(text)])
        self._refusal = Channel(lambda text: refusal.append(text) or [])
        self.channels = {
            "response.output_text.delta": self._text,
            "response.refusal.delta": self._refusal,
        }

    def complete(self, item: Item) -> list[StreamEvent]:
        self._refusal.complete("".join(part.refusal or "" for part in item.content or ()))
        return self._text.complete(_text(item.content))

    def mark(self, item: Item, raw: JsonObject, *, tied: bool) -> JsonObject | None:
        kept = _filled({"id": tied and item.id, "phase": item.phase})
        return {"type": "message", **kept} if kept else None


class ReasoningItem(OutputItem):
    def __init__(self) -> None:
        super().__init__()
        self._summary = Channel(lambda text: [ReasoningDelta(text)])
        self._text = Channel(lambda text: [ReasoningDelta(text)])
        self.channels = {
            "response.reasoning_summary_text.delta": self._summary,
            "response.reasoning_text.delta": self._text,
        }

    def complete(self, item: Item) -> list[StreamEvent]:
        summary = self._summary.complete(_text(item.summary))
        return summary + self._text.complete(_text(item.content))

    def mark(self, item: Item, raw: JsonObject, *, tied: bool) -> JsonObject | None:
        if not (item.encrypted_content or item.content):
            return None  # A mere id would name something that was never stored.
        return {"summary": [], **_filled(raw | {"status": None})}


class CallItem(OutputItem):
    def __init__(self, start: Callable[[Item], StreamedCall]) -> None:
        super().__init__()
        self._start = start
        self._call: StreamedCall | None = None

    def begin(self, item: Item) -> list[StreamEvent]:
        """A call with no name yet waits for its finished item."""
        return self._started(item) if item.name else []

    def complete(self, item: Item) -> list[StreamEvent]:
        return self._started(item) + self.settle(item.arguments or "")

    def settle(self, whole: str) -> list[StreamEvent]:
        """The deltas may have begun with a placeholder, which `whole` does not begin with."""
        if not self._call:
            return []
        return self.channels[ARGUMENTS].complete(whole, placeholder="{}")

    def finish(self) -> list[StreamEvent]:
        """It was not cut off, so arguments that are empty or malformed are all that it has."""
        return self._call.finish() if self._call else []

    def mark(self, item: Item, raw: JsonObject, *, tied: bool) -> JsonObject | None:
        if not (tied and self._call):
            return None
        return _filled({"type": "function_call", "id": item.id, "call_id": self._call.call_id})

    def _started(self, item: Item) -> list[StreamEvent]:
        if self._call:
            return []
        self._call = self._start(item)
        self.channels = {ARGUMENTS: Channel(self._call.feed)}
        return [self._call.start()]


def _text(parts: Iterable[Content] | None) -> str:
    return "".join(part.text or "" for part in parts or ())


def _filled(fields: JsonObject) -> JsonObject:
    return {name: value for name, value in fields.items() if value}
