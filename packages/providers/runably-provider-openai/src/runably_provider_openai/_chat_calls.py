"""Assembles tool calls from fragments whose labels cannot be trusted.

Servers leave out the index or the id, give every call the same one, make up a new id for each
fragment, send the name late, in pieces or every time, and repeat a finished call. So a label only
suggests a call, and what the fragment holds decides whether it begins another.
"""

from collections import deque
from collections.abc import Sequence

from runably_llm import ReplyCalls, StreamedCall
from runably_llm_http import SplitText, encode_json, tool_names, whole_text
from runably_models import JsonObject, StreamEvent, ToolSpec
from runably_provider_openai._chat_chunks import Fragment, Function

_NO_FUNCTION = Function()


class _Call:
    def __init__(self, follows: "_Call | None") -> None:
        self.id = ""
        self.name = ""
        self.follows = follows
        """The call that had this one's label before."""
        self.text = SplitText()
        self.pieces: list[str] = []
        self.extra_content: JsonObject | None = None
        self.streamed: StreamedCall | None = None
        """Set once the call has started."""

    @property
    def is_echo(self) -> bool:
        """Whether it is, so far, only the label of the call before, sent once more."""
        if self.follows is None or self.pieces:
            return False
        return not self.name or (
            self.name == self.follows.name and self.id in ("", self.follows.id)
        )


class Calls:
    """The calls of one reply. They start in the order in which they first appeared."""

    def __init__(self, tools: Sequence[ToolSpec]) -> None:
        self.started = ReplyCalls(tools)
        self._tool_names = tool_names(tools)
        self._labelled: dict[tuple[int | None, str], _Call] = {}
        self._calls: list[_Call] = []
        self._waiting: deque[_Call] = deque()

    def feed(self, fragment: Fragment, events: list[StreamEvent]) -> None:
        function = fragment.function or _NO_FUNCTION
        name, text = function.name or "", function.arguments or ""
        if not isinstance(text, str):
            text = encode_json(text).decode()
        call = self._labelled.get((fragment.index, ""))
        if call is None or name or fragment.id:
            call = self._owner(fragment.index, str(fragment.id or ""), name, text)
        call.extra_content = fragment.extra_content or call.extra_content
        streamed = call.streamed
        if text := call.text.feed(text):
            call.pieces.append(text)
            if streamed:
                events += streamed.feed(text)
        while self._waiting and self._is_ready(self._waiting[0]):
            self._start(self._waiting.popleft(), events)

    @property
    def signatures(self) -> list[JsonObject]:
        """What must go back with a call, and which of the reply's calls that is."""
        return [
            {"call": call.streamed.index, "extra_content": call.extra_content}
            for call in self._calls
            if call.streamed and call.extra_content
        ]

    @property
    def look_whole(self) -> bool:
        """Whether no call stops short of its arguments, or in the middle of them."""
        return all(map(self._looks_whole, self._calls))

    def _looks_whole(self, call: _Call) -> bool:
        if not (streamed := call.streamed):
            return call.is_echo
        given = bool(call.pieces) or self.started.takes_nothing(streamed.name)
        return streamed.complete or (streamed.is_blank and given)

    def end(self, events: list[StreamEvent], *, cut: bool) -> None:
        """The reply is over. If it was `cut` short, what is unfinished must never run."""
        for call in self._waiting:
            if (call.name or call.pieces) and not call.is_echo:
                self._start(call, events)
        for call in self._calls:
            # A call with no arguments was whole, cut or not, if the model went on to another.
            if call.streamed and (not cut or (not call.pieces and call is not self._calls[-1])):
                events += call.streamed.finish()

    def _owner(self, index: int | None, call_id: str, name: str, text: str) -> _Call:
        labels = [(index, call_id), (index, ""), (None, call_id), (None, "")]
        # A new index means a new call, unless the fragment could not begin one.
        usable = labels if _is_midway(text) and not name else labels[:2]
        call = next(filter(None, map(self._labelled.get, usable)), None)
        if call is None or self._begins_another(call, call_id, name, text):
            call = _Call(follows=call)
            self._calls.append(call)
            self._waiting.append(call)
        self._labelled.update(dict.fromkeys(labels, call))
        call.id = call.id or call_id
        if name != call.name:
            call.name += name
        return call

    def _begins_another(self, call: _Call, call_id: str, name: str, text: str) -> bool:
        """Whether a fragment that bears this call's label belongs to a new one."""
        other_id = bool(call_id and call.id and call_id != call.id)
        if name and call.name and name != call.name:
            return other_id or not self._may_grow(call, name)
        # An empty object may be a placeholder, but not for another empty one.
        complete = call.streamed is not None and (
            call.streamed.complete or call.pieces == [text] == ["{}"]
        )
        if name and other_id:
            return complete or not _is_midway(text)
        if not complete or _is_midway(text):
            return False
        sent_again = bool(call_id and text) and "".join(call.pieces).endswith(text)
        return other_id or (bool(name) and not sent_again)

    def _is_ready(self, call: _Call) -> bool:
        if call.pieces:
            return bool(call.name)
        # Until its arguments begin, "read" may yet become "read_file".
        longer = any(name != call.name and name.startswith(call.name) for name in self._tool_names)
        return call.name in self._tool_names and not longer and not call.is_echo

    def _may_grow(self, call: _Call, piece: str) -> bool:
        """Whether `piece` can be the rest of the call's name."""
        if call.streamed or call.is_echo:
            return False
        grown = call.name + piece
        return call.name not in self._tool_names or any(
            name.startswith(grown) for name in self._tool_names
        )

    def _start(self, call: _Call, events: list[StreamEvent]) -> None:
        name = self._tool_names.get(call.name) or whole_text(call.name)
        call.streamed = self.started.open(whole_text(call.id), name)
        events += [call.streamed.start(), *call.streamed.feed("".join(call.pieces))]


def _is_midway(text: str) -> bool:
    """Whether the text cannot be the beginning of a call's arguments."""
    return bool(text) and text != "null" and not text.lstrip().startswith("{")
