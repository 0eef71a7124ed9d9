"""The files that a message names as `@path`."""

import asyncio
import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path

from runably_cli._driver import Invocation
from runably_sdk import Attachment, FilePart, ImagePart, InvalidInputError

_MENTION = re.compile(r"""(?<![^\s(])@(?:"([^"\n]+)"|(\S+))""")
_AFTER_A_NAME = ".,;:!?)'\""
_MEDIA_TYPES = {
    ".gif": "image/gif",
    ".jpeg": "image/jpeg",
    ".jpg": "image/jpeg",
    ".pdf": "application/pdf",
    ".png": "image/png",
    ".webp": "image/webp",
}
_MOST_TEXT, _MOST_MEDIA = 200_000, 20 * 2**20


def mention(path: str) -> str:
    return f'@"{path}"' if re.search(r"\s", path) else f"@{path}"


def is_media(path: str) -> bool:
    return Path(path).suffix.lower() in _MEDIA_TYPES


async def attachments_for(
    text: str, this: Invocation, folder: str, *, typed: bool = False
) -> list[Attachment]:
    """A name that is no file, such as a decorator's, is just text.

    A message may quote a stranger, so it brings in only what the agent could read unasked. A
    picture that was `typed` in a session can be anywhere, as screenshots are.
    """
    if not _MENTION.search(text):
        return []
    root, may_read = (await this.sdk.open_workspace(folder)).root, await this.sdk.readable(folder)
    found, withheld = await asyncio.to_thread(_gather, text, root, may_read, typed)
    for name in withheld:
        this.view.warn(f"{name} is not attached, since reading it needs approval or is denied.")
    return found


def _gather(
    text: str, root: str, may_read: Callable[[Path], bool], typed: bool
) -> tuple[list[Attachment], list[str]]:
    found: list[Attachment] = []
    withheld: list[str] = []
    for name, file in dict(_files(text, root)).items():
        if may_read(file) or (typed and is_media(file.name) and not file.is_relative_to(root)):
            found.append(_read(name, file))
        else:
            withheld.append(name)
    return found, withheld


def _files(text: str, root: str) -> Iterator[tuple[str, Path]]:
    # Not pathlib, which raises on the "~" of an unknown user and on a name that is too long.
    for quoted, bare in _MENTION.findall(text):
        for name in [quoted] if quoted else [bare, bare.rstrip(_AFTER_A_NAME)]:
            if os.path.isfile(path := Path(root, os.path.expanduser(name))):  # noqa: PTH111, PTH113
                yield name, path.resolve()
                break


def _read(name: str, file: Path) -> Attachment:
    media_type = _MEDIA_TYPES.get(file.suffix.lower())
    most = _MOST_MEDIA if media_type else _MOST_TEXT
    with file.open("rb") as stream:
        data = stream.read(most + 1)
    if len(data) > most:
        problem = f"has over {most:,} bytes"
    elif media_type and media_type.startswith("image/"):
        return ImagePart(media_type, data)
    elif media_type or _is_text(data):
        return FilePart(name, media_type or "text/plain", data)
    else:
        problem = "is not UTF-8 text, an image or a PDF"
    raise InvalidInputError(
        f"{name} {problem}, so it cannot be attached. Name it without the @, for the agent to open."
    )


def _is_text(data: bytes) -> bool:
    return b"\0" not in data and data.decode(errors="replace").encode() == data
