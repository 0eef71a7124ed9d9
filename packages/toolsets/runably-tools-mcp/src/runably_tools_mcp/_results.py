"""A server's result, as the model gets it. All of this blocks."""

import base64
import io
import json
import mimetypes
from pathlib import Path
from typing import Any, cast

from runably_disk import keep, set_aside
from runably_models import ImagePart, JsonObject, ToolData, ToolFailure, ToolSuccess, clean_text

_MAX_IMAGES = 8
_MAX_FILES = 20
_MAX_IMAGE_BYTES = 3_750_000  # 5 MB in base64, here for all of a result's images together.
_MAX_SIDE = 8000
_MAX_DATA = 30_000


def outcome_of(result: JsonObject, scratch: Path | None) -> ToolSuccess | ToolFailure:
    failed = result.get("isError", False)
    binaries = _Binaries(scratch, may_attach=not failed)
    blocks: list[JsonObject] = result["content"]
    pieces = [_text_of(block, binaries) for block in blocks]
    data = None
    if (structured := result.get("structuredContent")) is not None:
        encoded = clean_text(json.dumps(structured, ensure_ascii=False))
        if not _repeats(structured, [block["text"] for block in blocks if "text" in block]):
            pieces.append(encoded)
        if len(encoded) <= _MAX_DATA:
            data = ToolData("mcp", {"structured": json.loads(encoded)})
    text = set_aside(clean_text("\n".join(pieces)), scratch)[0] or "The server's result is empty."
    return ToolFailure(text, data) if failed else ToolSuccess(text, data, tuple(binaries.images))


def _repeats(structured: Any, texts: list[str]) -> bool:
    """Whether the text says the same. Servers' libraries wrap a bare value as an only field."""
    same = [structured]
    if isinstance(structured, dict) and len(fields := cast("JsonObject", structured)) == 1:
        same += fields.values()
    values = [_decoded(text) for text in texts]
    return bool(texts) and any(each in same for each in (*texts, *values, texts, values))


def _decoded(text: str) -> object:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text


def _text_of(block: JsonObject, binaries: "_Binaries") -> str:
    if block["type"] == "text":
        return block["text"]
    if block["type"] == "resource_link":
        about = filter(None, map(block.get, ("name", "mimeType", "description")))
        return f"[Resource {block['uri']}: {', '.join(about)}]"
    if block["type"] != "resource":
        return binaries.add(block["data"], block["mimeType"])
    resource = block["resource"]
    if (body := resource.get("text")) is None:
        body = binaries.add(resource["blob"], resource.get("mimeType", "unknown type"))
    return f"[Resource {resource['uri']}]\n{body}"


class _Binaries:
    """An image that every provider takes is attached. Anything else is kept as a file."""

    def __init__(self, scratch: Path | None, *, may_attach: bool) -> None:
        self.images: list[ImagePart] = []
        self._scratch = scratch
        self._room = _MAX_IMAGE_BYTES if may_attach else 0
        self._files = 0

    def add(self, encoded: str, claimed_type: str) -> str:
        try:
            data = base64.b64decode(encoded)
        except ValueError:
            return f"[Content of {claimed_type} is left out, as it is not base64.]"
        fits = len(data) <= self._room and len(self.images) < _MAX_IMAGES
        if fits and (media_type := _image_type(data)):
            self.images.append(ImagePart(media_type, data))
            self._room -= len(data)
            return f"[Image {len(self.images)} is attached.]"
        self._files += 1
        suffix = mimetypes.guess_extension(claimed_type) or ".bin"
        path = keep(data, suffix, self._scratch) if self._files <= _MAX_FILES else None
        fate = f"They are in {path}" if path else "They could not be kept"
        return f"[{len(data):,} bytes of {claimed_type} cannot be shown here. {fate}.]"


def _image_type(data: bytes) -> str | None:
    """By content, and only if it is whole: one that is refused would break every later request."""
    import imagesize  # pyright: ignore[reportMissingTypeStubs]

    sides = imagesize.get(io.BytesIO(data))  # pyright: ignore[reportUnknownMemberType]
    if not all(0 < side <= _MAX_SIDE for side in sides):
        return None
    if data.startswith(b"\x89PNG") and b"IEND" in data[-32:]:
        return "image/png"
    if data.startswith(b"\xff\xd8") and b"\xff\xd9" in data[-32:]:
        return "image/jpeg"
    whole = int.from_bytes(data[4:8], "little") + 8 <= len(data)
    return "image/webp" if data[8:12] == b"WEBP" and whole else None
