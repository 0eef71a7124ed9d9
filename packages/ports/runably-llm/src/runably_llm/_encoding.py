"""Keeps a turn's cost from growing with history: each message is encoded once."""

from collections.abc import Callable, Hashable, Sequence

from runably_models import Message


class EncodingCache:
    """The wire form of a run's history, for each dialect that has sent it."""

    def __init__(self) -> None:
        self._histories: dict[Hashable, tuple[list[Message], list[bytes]]] = {}

    def encode(
        self, dialect: Hashable, messages: Sequence[Message], encode: Callable[[Message], bytes]
    ) -> Sequence[bytes]:
        """`encode(message)` for each message, in order, calling it only for new ones.

        `dialect` must stand for everything, beside the message, that `encode` depends on.
        """
        known, encoded = self._histories.get(dialect, ([], []))
        messages = list(messages)
        if messages[: len(known)] != known:  # Compares pointers, unless history was rewritten.
            known, encoded = [], []
        encoded = encoded + [encode(message) for message in messages[len(known) :]]
        self._histories[dialect] = (messages, encoded)
        return encoded
