"""The bytes that a backend keeps for each value: JSON in UTF-8, with NUL escaped."""

from functools import cached_property
from typing import Any, Generic, TypeVar

import msgspec

from runably_models import (
    Conversation,
    Entry,
    InvalidInputError,
    Session,
    StorageError,
    Wait,
    Workspace,
)
from runably_storage._values import QueuedInput

T = TypeVar("T")


class Codec(Generic[T]):
    """Turns one kind of value into the bytes to store, and back."""

    def __init__(self, name: str, shape: Any) -> None:
        self._name = name
        self._shape = shape

    @cached_property
    def _decoder(self) -> "msgspec.json.Decoder[T]":
        return msgspec.json.Decoder(self._shape)

    def encode(self, value: T) -> bytes:
        """Raises `InvalidInputError` for a value that could not be read back."""
        try:
            data = msgspec.json.encode(value)
            # A Struct is not checked when it is made, and one bad row would spoil every later read.
            self._decoder.decode(data)
        except (msgspec.MsgspecError, RecursionError, TypeError, ValueError) as error:
            raise InvalidInputError(
                f"This {self._name} cannot be stored ({error}). Correct it and try again."
            ) from error
        return data

    def decode(self, data: bytes | str) -> T:
        """Raises `StorageError` for anything that `encode` did not make."""
        try:
            return self._decoder.decode(data)
        except (msgspec.MsgspecError, RecursionError, TypeError, ValueError) as error:
            raise StorageError(
                f"A stored {self._name} cannot be read ({error}). Upgrade Runably if a newer "
                "version wrote it, or else restore the store from a backup."
            ) from error


CONVERSATION_CODEC = Codec[Conversation]("conversation", Conversation)
"""The codec for a `Conversation`."""
ENTRY_CODEC = Codec[Entry]("journal entry", Entry)
"""The codec for a journal `Entry`."""
QUEUED_INPUT_CODEC = Codec[QueuedInput]("queued message", QueuedInput)
"""The codec for a `QueuedInput`."""
SESSION_CODEC = Codec[Session]("session", Session)
"""The codec for a `Session`."""
WAIT_CODEC = Codec[Wait]("wait", Wait)
"""The codec for a `Wait`."""
WORKSPACE_CODEC = Codec[Workspace]("workspace", Workspace)
"""The codec for a `Workspace`."""
