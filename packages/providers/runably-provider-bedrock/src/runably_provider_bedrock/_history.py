"""History as Converse's messages, whose roles must alternate. Each is encoded once."""

from collections.abc import Sequence
from copy import copy
from functools import partial
from zlib import crc32

from runably_llm_http import encode_json
from runably_models import JsonObject, Message, Role
from runably_provider_bedrock._blocks import reply_blocks, result_block, user_blocks
from runably_provider_bedrock._model import Model

_GO_ON = [{"text": "[Continue.]"}]
_NOTED = [{"text": "Noted."}]
_CLOSE = b"]}"


class Written:
    """The pieces of a history, to be joined by commas. A piece may carry on the one before."""

    def __init__(self, model: Model, head: bytes, opening: list[JsonObject]) -> None:
        self.pieces: list[bytes] = []
        self.prefix = crc32(head)
        """The checksum of all that has been written."""
        self.size = len(head)
        self.asked_at: int | None = None
        """The piece that ended the request which the last reply answered."""
        self.turn_began_with_thinking = True
        self._model = model
        self._users_turn = True
        self._has_results = False
        self._say(opening)

    def add(self, message: Message, label: str) -> None:
        if message.role is Role.USER:
            self._say([*user_blocks(message.parts, label)])
        elif message.text.strip() or message.calls:
            self._reply(message, label)

    def handed_over(self) -> "Written":
        """With the model to speak next. What that takes is not kept, since a prompt may follow."""
        if not self._users_turn:
            return self
        other = copy(self)
        other.pieces = self.pieces.copy()
        other._say(_GO_ON)
        return other

    def _reply(self, reply: Message, label: str) -> None:
        if self._users_turn:
            self._say(_GO_ON)
        blocks = reply_blocks(self._model, reply, self.prefix)
        if not self._has_results and "reasoningContent" not in blocks[0]:
            self.turn_began_with_thinking = False
        self.asked_at = len(self.pieces) - 1
        self._write("assistant", blocks)
        if calls := reply.calls:
            shown: list[JsonObject] = []
            results = [
                result_block(self._model, call, f"{label}-{number}", shown)
                for number, call in enumerate(calls, 1)
            ]
            self._write("user", results)
            self._has_results = self._model.calls_tools
            self._say(shown)

    def _say(self, blocks: list[JsonObject]) -> None:
        if not blocks:
            return
        fits = self._model.rich_results and not any("document" in block for block in blocks)
        if self._has_results and not fits:
            self._write("assistant", _NOTED)
        if self._users_turn:
            self.turn_began_with_thinking = True
            self._write("user", blocks)
        else:
            self.pieces[-1] = self.pieces[-1].removesuffix(_CLOSE)
            self._append(encode_json(blocks)[1:] + b"}")

    def _write(self, role: str, blocks: list[JsonObject]) -> None:
        self._append(encode_json({"role": role, "content": blocks}))
        self._users_turn, self._has_results = role != "user", False

    def _append(self, piece: bytes) -> None:
        self.pieces.append(piece)
        self.prefix = crc32(piece, self.prefix)
        self.size += len(piece)


class History:
    """`head` stands for the system prompt and the tools. The user says `opening` first."""

    def __init__(self, model: Model, head: bytes, opening: list[JsonObject]) -> None:
        self._start = partial(Written, model, head, opening)
        self._known: tuple[Message, ...] = ()
        self._written = self._start()

    def encode(self, messages: Sequence[Message]) -> Written:
        """The result is good only until the next call."""
        messages = tuple(messages)
        if messages[: len(self._known)] != self._known:  # Compares pointers, as a rule.
            self._known, self._written = (), self._start()
        for at in range(len(self._known), len(messages)):
            self._written.add(messages[at], str(at + 1))
        self._known = messages
        return self._written.handed_over()


def with_cache_points(written: Written, point: JsonObject) -> list[bytes]:
    """At the end, and where the last request ended, in case that is too far back to be found."""
    pieces, ending = written.pieces.copy(), b",%b%b" % (encode_json(point), _CLOSE)
    for at in (written.asked_at, -1):
        if at is not None:
            pieces[at] = pieces[at].removesuffix(_CLOSE) + ending
    return pieces
