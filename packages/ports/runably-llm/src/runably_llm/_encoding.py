"""Keeps a turn's cost from growing with history: each message is encoded once."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any, TypeVar

from runably_models import Message

T = TypeVar("T")


class EncodingCache:
    """All that clients keep for one run, chiefly the wire form of its history in each dialect."""

    def __init__(self) -> None:
        self._histories: dict[Hashable, tuple[list[Message], list[Any]]] = {}
        self._states: dict[Hashable, Any] = {}
        self._writers: dict[Hashable, Any] = {}

    def for_the_next_run(self) -> "EncodingCache":
        """With what is encoded already, and nothing else of this run's."""
        cache = EncodingCache()
        cache._histories, cache._writers = self._histories, self._writers
        return cache

    def writer(self, key: Hashable, make: Callable[[], T]) -> T:
        """As `state`, for one that holds only encoded messages, and so may outlast the run."""
        if key not in self._writers:
            self._writers[key] = make()
        return self._writers[key]

    def state(self, key: Hashable, make: Callable[[], T]) -> T:
        """What `make` gave when this run first asked for `key`. It lasts as long as the run.

        `key` must stand for the kind of state, and for everything that `make` depends on.
        """
        if key not in self._states:
            self._states[key] = make()
        return self._states[key]

    def reuse(self, key: Hashable, inputs: object, make: Callable[[], T]) -> T:
        """As `state`, but it is made afresh whenever `inputs` differ from the last ones."""
        last = self._states.get(key)
        if last is None or last[0] != inputs:
            last = self._states[key] = inputs, make()
        return last[1]

    def encode(
        self, dialect: Hashable, messages: Sequence[Message], encode: Callable[[Message], T]
    ) -> Sequence[T]:
        """`encode(message)` for each message, in order, calling it only for new or changed ones.

        `dialect` must stand for everything, beside the message, that `encode` depends on.
        """
        known, encoded = self._histories.get(dialect, ([], []))
        messages = list(messages)
        if messages[: len(known)] == known:  # Compares pointers, unless history was rewritten.
            encoded = [*encoded, *map(encode, messages[len(known) :])]
        else:
            kept = {old.id: (old, data) for old, data in zip(known, encoded, strict=True)}
            encoded = [
                entry[1] if (entry := kept.get(new.id)) and entry[0] == new else encode(new)
                for new in messages
            ]
        self._histories[dialect] = (messages, encoded)
        return encoded
