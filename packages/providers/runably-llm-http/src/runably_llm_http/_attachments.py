"""An attachment that a provider would refuse becomes text, so that it cannot break a session.

One of the current prompt is an error instead, since an answer without it would be none.
"""

import re
from base64 import b64encode
from collections.abc import Sequence
from contextvars import ContextVar

from runably_llm import Ability
from runably_llm_http._errors import ProviderError
from runably_models import Attachment, ErrorKind, FilePart, ImagePart, Segment, TextPart

MAX_ATTACHMENT_BYTES = 20 * 1024 * 1024
_FETCHABLE = re.compile(r"(?i)(https?|gs)://")  # A local server might read its own files.
_PDF = "application/pdf"
# Providers check the bytes, so a declared media type is never trusted.
_SIGNATURES = {
    "image/png": rb"\x89PNG\r\n\x1a\n",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/gif": rb"GIF8[79]a",
    "image/webp": rb"(?s)RIFF.{4}WEBP",
    _PDF: rb"(\xef\xbb\xbf)?\s*%PDF-",
}
_CURE = (
    "Convert it to text or a kind and size that the model takes, or resume with another model. "
    "A new prompt goes on without it."
)
_required: ContextVar[Sequence[Attachment]] = ContextVar("required", default=())


class required:  # noqa: N801
    """Within the block, no dialect can leave these out."""

    def __init__(self, attachments: Sequence[Attachment]) -> None:
        self._attachments = attachments

    def __enter__(self) -> None:
        self._token = _required.set(self._attachments)

    def __exit__(self, *_: object) -> None:
        _required.reset(self._token)


def suspicion(attachments: Sequence[Attachment]) -> str:
    """What to add to a refusal that may be about them, since many providers do not say."""
    names = ", ".join(_described(each) for each in attachments if ability_for(each))
    return names and f" The prompt has {names}, which may be the cause. {_CURE}"


def sendable(
    attachment: Attachment,
    *,
    images: bool,
    pdfs: bool,
    urls: bool = False,
    max_bytes: int = MAX_ATTACHMENT_BYTES,
) -> Segment:
    """A real image or PDF if the provider takes it, or the file's text, or a note that says why."""
    data = attachment.data
    name = attachment.name if isinstance(attachment, FilePart) else None
    kind = _media_type(data)
    if attachment.url:
        need = ability_for(attachment)
        taken = pdfs if need is Ability.PDFS else images
        if urls and need and taken and _FETCHABLE.match(attachment.url):
            return attachment
        reason = "this provider cannot be given it by URL"
    elif len(data) > max_bytes:
        reason = f"it is larger than {max_bytes:,} bytes"
    elif kind == _PDF:
        if pdfs:
            return FilePart(name or "document.pdf", kind, data)
        reason = "this provider takes no PDFs"
    elif kind:
        if images:
            return ImagePart(kind, data)
        reason = "this provider takes no images"
    elif isinstance(attachment, FilePart) and b"\0" not in data:
        return TextPart(
            f"[Contents of {_label(attachment)}]\n{data.decode('utf-8-sig', 'replace')}"
        )
    else:
        reason = "it is not text, a PDF, or a PNG, JPEG, GIF or WebP image"
    return left_out(attachment, reason)


def left_out(attachment: Attachment, reason: str) -> TextPart:
    for each in _required.get():
        if (each.data, each.url) == (attachment.data, attachment.url):
            message = f"The prompt has {_described(each)}, which cannot be sent: {reason}. {_CURE}"
            raise ProviderError(ErrorKind.INVALID_REQUEST, message)
    return _note(attachment, reason)


def refused_note(attachment: Attachment) -> TextPart:
    return _note(attachment, "the provider refused it")


def _note(attachment: Attachment, reason: str) -> TextPart:
    return TextPart(f"[Left out {_described(attachment)}: {reason}.]")


def _described(attachment: Attachment) -> str:
    return f"{_label(attachment)} ({attachment.media_type})"


def ability_for(attachment: Attachment) -> Ability | None:
    """What a model needs to read it. None if it goes as text."""
    if attachment.url:
        if isinstance(attachment, ImagePart):
            return Ability.IMAGES
        return Ability.PDFS if attachment.media_type == _PDF else None
    if kind := _media_type(attachment.data):
        return Ability.PDFS if kind == _PDF else Ability.IMAGES
    return None


def data_url(attachment: Attachment) -> str:
    """Its own URL, if it has one."""
    return (
        attachment.url
        or f"data:{attachment.media_type};base64,{b64encode(attachment.data).decode()}"
    )


def _media_type(data: bytes) -> str | None:
    return next((kind for kind, start in _SIGNATURES.items() if re.match(start, data)), None)


def _label(attachment: Attachment) -> str:
    named = isinstance(attachment, FilePart) and attachment.name
    return f"the file {named!r}" if named else "an attachment"
