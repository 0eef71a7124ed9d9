"""The `read` tool."""

import hashlib
import os
from collections.abc import Iterable, Iterator

from msgspec import structs

from runably_models import (
    ConfigurationError,
    ImagePart,
    InvalidInputError,
    JsonObject,
    ToolData,
    ToolSpec,
    ToolSuccess,
)
from runably_tools_core._base import FileTool, parameters, path_parameter
from runably_tools_core._images import MAX_IMAGE_BYTES, check_image, image_type
from runably_tools_core._replace import MAX_LOADED_BYTES, Version
from runably_tools_core._target import Target
from runably_tools_core._text import (
    CHUNK_BYTES,
    has_only_cr,
    is_binary,
    is_utf8,
    line_blocks,
    open_file,
    require_text,
    to_text,
)
from runably_tools_core._wording import counted, with_notes

DEFAULT_WINDOW_BYTES = 50_000
_MAX_WINDOW_BYTES = 10 * 1024 * 1024
_DEFAULT_LINES = 2000


class ReadTool(FileTool):
    """A window of numbered lines from a text file of any size, or an image."""

    name = "read"
    limits_its_result = True
    spec = ToolSpec(
        name,
        "Read a text file, or look at an image (PNG, JPEG, GIF or WebP). Each line comes as its "
        "number, a tab and its text; the number and the tab are not in the file. A long file comes "
        "a window at a time, and a closing note in [brackets] gives the offset to continue from. "
        "To find something in a large file, search it first and read around the line you get.",
        parameters(
            {"path": path_parameter("The file")},
            {
                "offset": {
                    "type": "integer",
                    "minimum": 0,
                    "description": "The number of the first line to show. Lines count from 1.",
                },
                "limit": {
                    "type": "integer",
                    "minimum": 1,
                    "description": f"The most lines to show. Default: {_DEFAULT_LINES}.",
                },
            },
        ),
    )

    def __init__(self, *, max_bytes: int = DEFAULT_WINDOW_BYTES) -> None:
        if not 0 < max_bytes <= _MAX_WINDOW_BYTES:
            raise ConfigurationError(
                f"A read cannot be capped at {max_bytes:,} bytes. "
                f"Pick a size from 1 to {_MAX_WINDOW_BYTES:,}."
            )
        self._max_bytes = max_bytes

    def _run(self, target: Target, arguments: JsonObject) -> ToolSuccess:
        first = int(arguments.get("offset") or 1)
        limit = int(arguments.get("limit") or _DEFAULT_LINES)
        with open_file(target) as descriptor:
            # Taken first, so that a change during the read counts as one that came after it.
            version = _fingerprint(descriptor)
            head = os.read(descriptor, CHUNK_BYTES)
            if is_binary(head) and (media_type := image_type(head)):
                return _image(head + os.read(descriptor, MAX_IMAGE_BYTES), media_type, target.name)
            require_text(head, target.name)
            longest = max(self._max_bytes, CHUNK_BYTES)
            blocks = line_blocks(descriptor, head, longest, target.stop_if_cancelled)
            rows, notes, next_offset, cut = self._window(
                _lines_from(first, blocks, target.name), first, limit
            )
        if not rows:
            notes.append("The file is empty.")
        if has_only_cr(head):
            notes.append("Its lines end in a bare CR, so they count as one line.")
        window = {"offset": first, "lines": len(rows), "next_offset": next_offset, "cut": cut}
        data = ToolData("file", {"path": target.name, "version": version} | window)
        return ToolSuccess(with_notes(rows, notes), data)

    def _window(
        self, lines: Iterable[bytes], first: int, limit: int
    ) -> tuple[list[str], list[str], int | None, bool]:
        """The numbered lines that fit, notes on them, where to continue, and whether one is cut."""
        rows: list[str] = []
        notes: list[str] = []
        room = self._max_bytes
        next_offset = None
        all_utf8, cut = True, False
        for number, line in enumerate(lines, first):
            row = f"{number}\t{to_text(line)}"
            size = len(row.encode()) + 1
            if len(rows) == limit or (rows and size > room):
                next_offset = number
                notes.append(f"The file goes on. Continue with offset={number}.")
                break
            if size > room:
                # Where the line ends may be gigabytes away, so the answer does not wait for it.
                next_offset, cut = number + 1, True
                rows.append(row.encode()[:room].decode(errors="ignore") + "…")
                notes.append(
                    f"Line {number} is cut at {room:,} bytes. Use search to see other parts of it. "
                    f"For any lines after it, continue with offset={next_offset}."
                )
                break
            rows.append(row)
            room -= size
            all_utf8 = all_utf8 and is_utf8(line)
        if not all_utf8:
            notes.append("The file's encoding is not UTF-8: \ufffd stands for other bytes.")
        return rows, notes, next_offset, cut


def _fingerprint(descriptor: int) -> str:
    """As that of the loaded file, without loading it."""
    status = os.fstat(descriptor)
    if not 0 < status.st_size <= MAX_LOADED_BYTES:
        # One under /proc has a size of 0 too, and may have no end.
        return Version(status, None if status.st_size else b"").fingerprint()
    with open(descriptor, "rb", buffering=0, closefd=False) as file:
        digest = hashlib.file_digest(file, "sha256")
        file.seek(0)
    return digest.hexdigest()


def _lines_from(first: int, blocks: Iterable[tuple[bytes, bool]], name: str) -> Iterator[bytes]:
    passed = 0
    for block, cut in blocks:
        count = 1 if cut else block.count(b"\n")
        if passed + count >= first:
            yield from block.split(b"\n")[max(first - 1 - passed, 0) : count]
        passed += count
    if first > max(passed, 1):
        raise InvalidInputError(f"{name} has {counted(passed, 'line')}. Use a smaller offset.")


def _image(data: bytes, media_type: str, name: str) -> ToolSuccess:
    image = check_image(data, media_type, name)
    return ToolSuccess(
        f"{name} is an image of {image.width}x{image.height} pixels.",
        ToolData("image", {"path": name, **structs.asdict(image)}),
        (ImagePart(media_type, data),),
    )
