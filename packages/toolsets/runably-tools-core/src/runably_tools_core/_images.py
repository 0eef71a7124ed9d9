"""Images, known by their content. One that a provider refuses would break every later request."""

import struct
from collections.abc import Callable

from msgspec import Struct

from runably_models import InvalidInputError

MAX_IMAGE_BYTES = 3_750_000  # 5 MB in base64.
_MAX_SIDE = 8000
_JPEG_FRAMES = frozenset(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}


class Image(Struct, frozen=True):
    media_type: str
    width: int
    height: int


def image_type(head: bytes) -> str | None:
    if head.startswith(b"\x89PNG\r\n\x1a\n"):
        return "image/png"
    if head.startswith(b"\xff\xd8\xff"):
        return "image/jpeg"
    if head.startswith((b"GIF87a", b"GIF89a")):
        return "image/gif"
    if head.startswith(b"RIFF") and head.startswith(b"WEBP", 8):
        return "image/webp"
    return None


def check_image(data: bytes, media_type: str, name: str) -> Image:
    if len(data) > MAX_IMAGE_BYTES:
        raise InvalidInputError(
            f"{name} is an image of more than {MAX_IMAGE_BYTES:,} bytes. Read a smaller copy."
        )
    try:
        size = _SIZE_READERS[media_type](data)
    except struct.error:
        size = None
    if size is None or min(size) == 0:
        raise InvalidInputError(f"{name} is a damaged or unfinished {media_type}. Make it again.")
    width, height = size
    if max(size) > _MAX_SIDE:
        raise InvalidInputError(
            f"{name} is {width}x{height} pixels, and a side may have at most {_MAX_SIDE}. "
            "Read a smaller copy."
        )
    if media_type == "image/gif" and b"\x21\xff\x0bNETSCAPE2.0" in data:
        raise InvalidInputError(f"{name} is an animated GIF. Save a frame as PNG, and read that.")
    return Image(media_type, width, height)


# Each of these gives the width and height, or None if the file stops short of its format's end.


def _png_size(data: bytes) -> tuple[int, int] | None:
    chunk, width, height = struct.unpack_from(">4sII", data, 12)
    return (width, height) if chunk == b"IHDR" and b"IEND\xaeB`\x82" in data else None


def _jpeg_size(data: bytes) -> tuple[int, int] | None:
    position = 2
    while True:
        lead, marker, length = struct.unpack_from(">BBH", data, position)
        if lead != 0xFF:
            return None
        if marker in _JPEG_FRAMES:
            height, width = struct.unpack_from(">HH", data, position + 5)
            return (width, height) if data.rfind(b"\xff\xd9") > position else None
        position += 1 if marker == 0xFF else 2 + length


def _gif_size(data: bytes) -> tuple[int, int] | None:
    width, height = struct.unpack_from("<HH", data, 6)
    return (width, height) if data.endswith(b"\0;") else None


def _webp_size(data: bytes) -> tuple[int, int] | None:
    length, chunk = struct.unpack_from("<I4x4s", data, 4)
    if len(data) < length + 8:
        return None
    if chunk == b"VP8 ":
        width, height = struct.unpack_from("<HH", data, 26)
        return width & 0x3FFF, height & 0x3FFF
    if chunk == b"VP8L":
        (bits,) = struct.unpack_from("<I", data, 21)
        return (bits & 0x3FFF) + 1, (bits >> 14 & 0x3FFF) + 1
    width, height = struct.unpack_from("3s3s", data, 24)
    return int.from_bytes(width, "little") + 1, int.from_bytes(height, "little") + 1


_SIZE_READERS: dict[str, Callable[[bytes], tuple[int, int] | None]] = {
    "image/png": _png_size,
    "image/jpeg": _jpeg_size,
    "image/gif": _gif_size,
    "image/webp": _webp_size,
}
