"""A response's bytes, and the text that they stand for."""

import gzip
import io
import zlib
from collections.abc import Callable
from typing import Any, cast

import webencodings  # pyright: ignore[reportMissingTypeStubs]
from bs4.dammit import EncodingDetector
from msgspec import Struct

from runably_tools_web._errors import FetchError
from runably_tools_web._markdown import to_markdown

_HTML = ("text/html", "application/xhtml+xml")
_BINARY = ("image/", "audio/", "video/", "font/", "application/pdf", "application/zip")
_META_BYTES = 4096

_encodings = cast("Any", webencodings)


class Page(Struct, frozen=True):
    url: str
    media_type: str
    charset: str | None
    compression: str
    body: bytes

    def text(self, max_bytes: int, checkpoint: Callable[[], None]) -> str:
        """Markdown for HTML, and any other text as it is. This blocks."""
        body, is_html = self._decompressed(max_bytes), self.media_type in _HTML
        charset = self.charset or EncodingDetector.find_declared_encoding(
            body[:_META_BYTES], is_html
        )
        text: str = _encodings.decode(body, _encodings.lookup(charset or "") or "utf-8")[0]
        if is_html:
            return to_markdown(text, self.url, checkpoint)
        if "\0" in text:
            raise _not_text(self.media_type)
        return text

    def _decompressed(self, max_bytes: int) -> bytes:
        if self.compression in ("", "identity"):
            return self.body
        try:
            with gzip.open(io.BytesIO(self.body)) as file:
                body = file.read(max_bytes + 1)
        except (EOFError, OSError, zlib.error) as error:
            raise FetchError(
                f"The response is compressed as {self.compression!r:.40}, but is not whole and "
                "valid gzip, the only kind that was asked for. Try another URL."
            ) from error
        if len(body) > max_bytes:
            raise too_large(max_bytes)
        return body


def check_media_type(media_type: str) -> None:
    """Spares the download of what is surely binary. Text comes under too many types to list."""
    if media_type.startswith(_BINARY) and not media_type.endswith("+xml"):
        raise _not_text(media_type)


def too_large(max_bytes: int) -> FetchError:
    return FetchError(
        f"The response is larger than the limit of {max_bytes:,} bytes. "
        "Fetch a smaller page, or download this one by other means."
    )


def _not_text(media_type: str) -> FetchError:
    return FetchError(
        f"The response is not text ({media_type or 'no type':.80}). "
        "Look for a text version, or download it by other means."
    )
