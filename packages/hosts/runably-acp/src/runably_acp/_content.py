"""Content between the protocol's blocks and a message's parts."""

import re
from base64 import b64decode, b64encode
from typing import TypeAlias

from acp import schema

from runably_sdk import FilePart, ImagePart, InvalidInputError, Segment, TextPart

Block: TypeAlias = (
    schema.TextContentBlock
    | schema.ImageContentBlock
    | schema.AudioContentBlock
    | schema.ResourceContentBlock
    | schema.EmbeddedResourceContentBlock
)


def segment_of(block: Block) -> Segment:
    match block:
        case schema.TextContentBlock():
            return TextPart(block.text)
        case schema.ImageContentBlock():
            return ImagePart(block.mime_type, _decoded(block.data))
        case schema.AudioContentBlock():
            raise InvalidInputError("A prompt cannot hold audio. Send text, images or files.")
        case schema.ResourceContentBlock():
            # The agent opens it with a tool, and so under the session's rules.
            return TextPart(f"[{block.name}]({block.uri})")
        case schema.EmbeddedResourceContentBlock():
            return _file_of(block.resource)


def block_of(segment: Segment) -> Block:
    match segment:
        case TextPart(text):
            return schema.TextContentBlock(text=text)
        case ImagePart(url=str(url)) | FilePart(url=str(url)):
            return schema.ResourceContentBlock(name=url, uri=url, mime_type=segment.media_type)
        case ImagePart(media_type, data):
            return schema.ImageContentBlock(mime_type=media_type, data=b64encode(data).decode())
        case FilePart(name, media_type, data):
            return schema.ResourceContentBlock(
                name=name, uri=name, mime_type=media_type, size=len(data)
            )


def fenced(text: str) -> str:
    """Editors render Markdown. In a fence longer than any of its own, text stays text."""
    fence = "`" * max([2, *map(len, re.findall("`+", text))]) + "`"
    body = text.removesuffix("\n")
    return f"{fence}\n{body}\n{fence}"


def _file_of(resource: schema.TextResourceContents | schema.BlobResourceContents) -> FilePart:
    if isinstance(resource, schema.TextResourceContents):
        data, usual_type = resource.text.encode(errors="replace"), "text/plain"
    else:
        data, usual_type = _decoded(resource.blob), "application/octet-stream"
    return FilePart(resource.uri, resource.mime_type or usual_type, data)


def _decoded(data: str) -> bytes:
    try:
        return b64decode("".join(data.split()), validate=True)
    except ValueError:
        raise InvalidInputError("An attachment's data is not base64. Attach it again.") from None
