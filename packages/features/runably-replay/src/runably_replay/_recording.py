"""A conversation with all that a replay needs of its store, which can be kept as one file."""

from codecs import BOM_UTF8
from typing import Literal, Self

import msgspec
from msgspec import Struct

from runably_models import Conversation, Entry, InvalidInputError, Session


class Recording(Struct, frozen=True, kw_only=True):
    format: Literal[2] = 2
    conversation: Conversation
    session: Session
    root: str | None = None
    """The workspace's folder."""
    opening: str = ""
    """What the instructions said of the date and the branch."""
    entries: list[Entry]

    def to_json(self) -> bytes:
        """Indented, since it is meant for version control."""
        return msgspec.json.format(msgspec.json.encode(self), indent=1) + b"\n"

    @classmethod
    def from_json(cls, data: bytes) -> Self:
        try:
            return msgspec.json.decode(data.removeprefix(BOM_UTF8), type=cls)
        except (ValueError, RecursionError) as error:
            raise InvalidInputError(
                f"That is not an exported conversation ({error}). "
                "Make one with `export`, or with `runably show ID --export`."
            ) from error
