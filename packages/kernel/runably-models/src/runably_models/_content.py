"""The parts of a message that hold content."""

import re
from typing import TypeAlias

from msgspec import Struct

from runably_models._errors import ErrorInfo, InvalidInputError
from runably_models._json import JsonObject


class TextPart(Struct, frozen=True, tag="text"):
    """Text in a message."""

    text: str


class Opaque(Struct, frozen=True):
    """Data, such as a signature, that goes back unchanged to the model that made it alone."""

    provider: str
    model: str
    data: JsonObject


class ReasoningPart(Struct, frozen=True, tag="reasoning", omit_defaults=True):
    """A model's thoughts, with whatever its provider needs sent back."""

    text: str
    opaque: Opaque | None = None


class ImagePart(Struct, frozen=True, tag="image", omit_defaults=True):
    """An image in a message, as bytes or by URL."""

    media_type: str
    data: bytes
    digest: str | None = None
    """Set only inside a store, where it names the attachment that stands in for `data`."""
    url: str | None = None
    """Where the provider fetches it from, in place of `data`."""

    @classmethod
    def from_url(cls, url: str, media_type: str | None = None) -> "ImagePart":
        """An image that the provider fetches. Its type goes by the URL's ending, if not given."""
        ending = _name_in(url).rpartition(".")[2].lower()
        usual = f"image/{ending if ending in ('gif', 'png', 'webp') else 'jpeg'}"
        return cls(media_type or usual, b"", url=url)


class FilePart(Struct, frozen=True, tag="file", omit_defaults=True):
    """A file in a message, such as a PDF, as bytes or by URL."""

    name: str
    media_type: str
    data: bytes
    digest: str | None = None
    """As in `ImagePart`."""
    url: str | None = None
    """Where the provider fetches it from, in place of `data`. Only a PDF can be given so."""

    @classmethod
    def from_url(cls, url: str) -> "FilePart":
        """A PDF that the provider fetches."""
        return cls(_name_in(url) or "document.pdf", "application/pdf", b"", url=url)


def _name_in(url: str) -> str:
    if not (found := re.fullmatch(r"(?i)(?:https?|gs)://[^/?#\s]+([^?#]*).*", url)):
        raise InvalidInputError("An attachment's URL must start with https://, http:// or gs://.")
    return found[1].rpartition("/")[2]


class ErrorPart(Struct, frozen=True, tag="error"):
    """Why a reply broke off. It is shown to people and never sent to a model."""

    error: ErrorInfo


class ToolData(Struct, frozen=True):
    """What a UI can draw for a call. `kind` says how to read `value`."""

    kind: str
    value: JsonObject


Attachment: TypeAlias = ImagePart | FilePart
"""An image or a file."""
Segment: TypeAlias = TextPart | ImagePart | FilePart
"""One part of a prompt."""
