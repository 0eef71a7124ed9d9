"""History as Messages, each encoded once, in the light of what came before it.

A signature may be bound to the system prompt, the tools and all earlier messages. So a checksum
runs over exactly the bytes that are sent, a reply records it, and its reasoning goes back only
after the same checksum. That holds through compaction, a changed prompt and a restart alike.
"""

from collections.abc import Sequence
from copy import copy
from enum import Enum, auto
from zlib import crc32

from runably_llm_http import encode_json
from runably_models import JsonObject, Message, Role
from runably_provider_anthropic._blocks import THINKING, result_block, text_block, user_blocks
from runably_provider_anthropic._model import Model
from runably_provider_anthropic._replay import Replay

_GO_ON = [text_block("[Continue.]")]
_NOTED = [text_block("Noted.")]


class _Last(Enum):
    ANSWER = auto()
    """Or nothing at all: either way, the user must speak before the model can."""
    PAUSE = auto()
    RESULTS = auto()
    USER = auto()


class Position:
    """What the next message needs to know of all that has been written."""

    def __init__(self, head: bytes, *, alternates: bool) -> None:
        self.prefix = crc32(head)
        self.size = len(head)
        self.turn_began_with_thinking = True
        """If not, thinking on a budget is refused until the model has given its answer."""
        self.container: str | None = None
        self.asked_at = 0
        """Where in `wire` the request ended that the last reply answered."""
        self.blocks_since_asked = 0
        self._last = _Last.ANSWER
        self._alternates = alternates

    @property
    def is_models_turn(self) -> bool:
        return self._last is not _Last.ANSWER

    def add_user(self, blocks: list[JsonObject], wire: list[bytes]) -> None:
        if blocks:
            if self._alternates and self._last in (_Last.USER, _Last.RESULTS):
                wire.append(self._encode("assistant", _NOTED))
                self._last = _Last.ANSWER
            wire.append(self._encode("user", blocks))
            self.turn_began_with_thinking |= self._last in (_Last.ANSWER, _Last.PAUSE)
            self._last = _Last.USER

    def add_reply(self, reply: Replay, wire: list[bytes]) -> None:
        self.hand_over(wire)
        if not (blocks := reply.blocks(self.prefix)):
            return
        self.asked_at, self.blocks_since_asked = len(wire) - 1, 0
        data = self._encode("assistant", blocks)
        if self._last is _Last.USER and blocks[0]["type"] not in THINKING:
            self.turn_began_with_thinking = False
        self.container = reply.container or self.container
        if reply.calls:
            data = b"%b,%b" % (data, self._encode("user", [*map(result_block, reply.calls)]))
            self._last = _Last.RESULTS
        else:
            self._last = _Last.PAUSE if reply.paused else _Last.ANSWER
        wire.append(data)

    def hand_over(self, wire: list[bytes]) -> None:
        """Make it the model's turn. It may neither begin a conversation nor add to an answer."""
        if not self.is_models_turn:
            self.add_user(_GO_ON, wire)

    def _encode(self, role: str, blocks: list[JsonObject]) -> bytes:
        data = encode_json({"role": role, "content": blocks})
        self.prefix = crc32(data, self.prefix)
        self.size += len(data)
        self.blocks_since_asked += len(blocks)
        return data


class History:
    """`head` stands for the system prompt and the tools.

    Anthropic joins a run of user messages, but a server that `alternates` needs a reply between.
    """

    def __init__(self, model: Model, head: bytes, *, alternates: bool) -> None:
        self._alternates = alternates
        self._model = model
        self._head = head
        self._restart()

    def encode(self, messages: Sequence[Message]) -> tuple[list[bytes], Position]:
        """The wire form, and where it ends. Both are good only until the next call."""
        messages = tuple(messages)
        if messages[: len(self._known)] != self._known:  # Compares pointers, as a rule.
            self._restart()
        position, wire, at = self._position, self._wire, len(self._known)
        waiting: list[Replay] = []
        while at < len(messages) and not waiting:
            if messages[at].role is Role.USER:
                position.add_user([*user_blocks(messages[at].parts)], wire)
                at += 1
                continue
            replies, settled = self._linked_replies(messages, at)
            if settled:
                for reply in replies:
                    position.add_reply(reply, wire)
                at += len(replies)
            else:
                waiting = replies
        self._known = messages[:at]
        if waiting or not position.is_models_turn:
            # What follows may have to be written in another way next time, so it is not kept.
            position, wire = copy(position), wire.copy()
            for reply in waiting:
                position.add_reply(reply, wire)
            position.hand_over(wire)
        return wire, position

    def _restart(self) -> None:
        self._known: tuple[Message, ...] = ()
        self._wire: list[bytes] = []
        self._position = Position(self._head, alternates=self._alternates)

    def _linked_replies(self, messages: Sequence[Message], start: int) -> tuple[list[Replay], bool]:
        """A reply and those that finish its server tools' calls, and whether no more can come.

        After a pause, or beside a call of ours, a server tool's result comes in the next reply.
        If something else came first, the half that is left would be refused, so all of it goes.
        """
        replies: list[Replay] = []
        running: set[str] = set()
        for at in range(start, len(messages)):
            reply = Replay(self._model, messages[at])
            if running and not reply.server_blocks:
                break
            replies.append(reply)
            if not _pair_up(reply.server_blocks, running):
                break
            if not running:
                return replies, True
            if not (reply.paused or reply.calls):
                break
        else:
            return replies, False
        for reply in replies:
            reply.keep_only_text_and_calls()
        return replies, True


def _pair_up(blocks: list[JsonObject], running: set[str]) -> bool:
    """Update the ids of the calls that await a result. False if a result has no call."""
    for block in blocks:
        if block["type"].endswith("_tool_use"):
            running.add(str(block.get("id")))
        elif block["type"].endswith("_tool_result"):
            if (call_id := str(block.get("tool_use_id"))) not in running:
                return False
            running.remove(call_id)
    return True
