"""What a host may send."""

from collections.abc import Sequence
from pathlib import PurePath
from typing import TypeAlias, cast

from runably_models import ImagePart, InvalidInputError, Segment, TextPart

Prompt: TypeAlias = str | Sequence[str | Segment]
"""What a user sends: text, or a sequence of text, images and files."""

_MOST_BYTES = 64 * 2**20


def segments_of(prompt: Prompt) -> tuple[Segment, ...]:
    given: Sequence[object] = [prompt] if isinstance(prompt, str) else prompt
    parts: list[object] = [TextPart(part) if isinstance(part, str) else part for part in given]
    segments = tuple(part for part in parts if isinstance(part, Segment))
    if len(segments) < len(parts):
        raise InvalidInputError("A prompt is a string, or a list of strings, images and files.")
    if any(map(_names_its_content, segments)):
        raise InvalidInputError(
            "An attachment's `data` is its bytes. For a URL, write `ImagePart.from_url(url)` or "
            "`FilePart.from_url(url)`, and for a file, `Path(name).read_bytes()`."
        )
    if all(isinstance(part, TextPart) and not part.text.strip() for part in segments):
        raise InvalidInputError("The prompt is empty. To carry on without one, use `resume`.")
    if (size := sum(map(_bytes_in, segments))) > _MOST_BYTES:
        raise InvalidInputError(
            f"The prompt has {size:,} bytes, and the limit is {_MOST_BYTES >> 20} MiB with its "
            "attachments. Send less, or let the agent read it with a tool."
        )
    return segments


def _names_its_content(part: Segment) -> bool:
    """Text is taken as base64, which has no colon and no dot."""
    if isinstance(part, TextPart):
        return False
    if "://" in str(part.media_type):  # It was given first.
        return True
    data = cast("object", part.data)
    if isinstance(data, bytes):
        return isinstance(part, ImagePart) and data.startswith((b"http://", b"https://"))
    return isinstance(data, PurePath) or (isinstance(data, str) and (":" in data or "." in data))


def _bytes_in(part: Segment) -> int:
    content = cast("object", part.text if isinstance(part, TextPart) else part.data)
    if isinstance(content, str):
        return len(content) if content.isascii() else len(content.encode(errors="replace"))
    return len(content) if isinstance(content, bytes | bytearray) else 0  # It is refused later.
