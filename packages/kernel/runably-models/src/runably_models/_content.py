"""The parts of a message that hold content."""

from typing import TypeAlias

from msgspec import Struct

from runably_models._errors import ErrorInfo
from runably_models._json import JsonObject


class TextPart(Struct, frozen=True, tag="text"):
    text: str


class Opaque(Struct, frozen=True):
    """Data, such as a signature, that goes back unchanged to the model that made it alone."""

    provider: str
    model: str
    data: JsonObject


class ReasoningPart(Struct, frozen=True, tag="reasoning", omit_defaults=True):
    text: str
    opaque: Opaque | None = None


class ImagePart(Struct, frozen=True, tag="image", omit_defaults=True):
    media_type: str
    data: bytes
    digest: str | None = None
    """Set only inside a store, where it names the attachment that stands in for `data`."""


class FilePart(Struct, frozen=True, tag="file", omit_defaults=True):
    name: str
    media_type: str
    data: bytes
    digest: str | None = None
    """As in `ImagePart`."""


class ErrorPart(Struct, frozen=True, tag="error"):
    """Why a reply broke off. It is shown to people and never sent to a model."""

    error: ErrorInfo


class ToolData(Struct, frozen=True):
    """What a UI can draw for a call. `kind` says how to read `value`."""

    kind: str
    value: JsonObject


Attachment: TypeAlias = ImagePart | FilePart
Segment: TypeAlias = TextPart | ImagePart | FilePart
