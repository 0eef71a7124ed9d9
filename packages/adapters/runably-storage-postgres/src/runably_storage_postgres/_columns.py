"""Texts as the tables hold them."""

from collections.abc import Mapping
from hashlib import sha256

from runably_storage import JournalIndex, check_text


def utf8(text: str) -> bytes:
    check_text(text)
    return text.encode()


def utf8_or_null(text: str | None) -> bytes | None:
    return None if text is None else utf8(text)


def digest(*texts: str) -> bytes:
    """UTF-8 has no byte 0xFF, so no two lists of texts are joined into the same bytes."""
    return sha256(b"\xff".join(map(utf8, texts))).digest()


def pairs(metadata: Mapping[str, str]) -> list[bytes]:
    return [digest(key, value) for key, value in metadata.items()]


def index_rows(
    index: JournalIndex, conversation: object = None
) -> tuple[list[tuple[object, ...]], list[tuple[object, ...]]]:
    """The rows of `messages` and of `usage`."""
    return (
        [(conversation, number, utf8(message)) for number, message in index.messages],
        [(conversation, *row) for row in index.usage],
    )
