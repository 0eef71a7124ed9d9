"""The model may not begin a conversation, follow its own answer or be asked to add to it."""

from collections.abc import Sequence

from runably_models import Message, Role


class Turns:
    """One conversation's. Wherever the user must speak and did not, it puts in `filler`.

    With `reply`, it puts that in wherever the user speaks with no answer from the model between.
    """

    def __init__(self, filler: bytes, reply: bytes = b"") -> None:
        self._filler = filler
        self._reply = reply
        self._seen: Sequence[bytes] = []
        self._wire: list[bytes] = []
        self._models_turn = False

    def alternating(self, messages: Sequence[Message], encoded: Sequence[bytes]) -> list[bytes]:
        """`encoded` has each message's bytes, if any. The result is good until the next call."""
        known = len(self._seen)
        if encoded[:known] != self._seen:  # Compares pointers, unless history was rewritten.
            known, self._wire, self._models_turn = 0, [], False
        self._seen = encoded
        for message, data in zip(messages[known:], encoded[known:], strict=True):
            if data:
                if message.role is Role.ASSISTANT and not self._models_turn:
                    self._wire.append(self._filler)
                elif message.role is Role.USER and self._models_turn and self._reply:
                    self._wire.append(self._reply)
                self._wire.append(data)
                self._models_turn = message.role is Role.USER or bool(message.calls)
        return self._wire if self._models_turn else [*self._wire, self._filler]
