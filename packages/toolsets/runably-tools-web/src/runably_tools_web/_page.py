"""A response's bytes, and the text that they stand for."""

import gzip
import io
import re
import zlib
from collections.abc import Callable

from msgspec import Struct
from turbohtml import detect as detect  # It registers the codecs that browsers have.
from turbohtml import parse

from runably_tools_web._errors import FetchError
from runably_tools_web._markdown import to_markdown

_HTML = ("text/html", "application/xhtml+xml")
_BINARY = ("image/", "audio/", "video/", "font/", "application/pdf", "application/zip")
_META_BYTES = 4096
_XML_ENCODING = re.compile(rb"""\s*<\?xml[^>]*encoding=["']([\w.:-]+)""")


class Page(Struct, frozen=True):
    url: str
    media_type: str
    charset: str | None
    compression: str
    body: bytes

    def text(self, max_bytes: int, checkpoint: Callable[[], None]) -> str:
        """Markdown for HTML, and any other text as it is. This blocks."""
        body, is_html = self._decompressed(max_bytes), self.media_type in _HTML
        text = _decoded(body, self.charset, is_html)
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


def _decoded(body: bytes, charset: str | None, is_html: bool) -> str:
    """By its byte-order mark, its header or what it declares, as in a browser. Else as UTF-8."""
    start = body[:_META_BYTES]
    if not charset and (declared := _XML_ENCODING.match(start)):
        charset = declared[1].decode()
    start = start if is_html else start[:3]
    try:
        found = parse(start, encoding=charset)
    except (LookupError, ValueError):  # No browser knows that name.
        found = parse(start)
    encoding = found.encoding if found.encoding_confidence == "certain" else "utf-8"
    return body.decode(f"whatwg-{encoding}").removeprefix("\ufeff")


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
