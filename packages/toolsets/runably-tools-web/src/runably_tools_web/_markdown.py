"""HTML as Markdown, in bounded time and memory whatever the page holds.

A thread cannot be stopped from outside, so each step calls a checkpoint, which raises to stop it.
"""

import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any, cast
from urllib.parse import urljoin

from bs4 import BeautifulSoup, Tag
from markdownify import MarkdownConverter

_MAX_DEPTH = 100
_MAX_ELEMENTS = 200_000
_MAX_GROWTH = 5_000_000
"""The characters by which Markdown may exceed its HTML, through indentation and whole links."""

_UNSEEN = {"script", "style", "svg", "template"}
_BLOCKS = {"aside", "body", "details", "footer", "head", "header", "main", "nav", "summary"}
_LINKS = {"a": "href", "img": "src"}
_ATTRIBUTES = {
    "alt": ".*",
    "colspan": "[0-9]{1,2}",
    "href": ".{0,8192}",
    "src": ".{0,8192}",
    "start": "[0-9]{1,6}",
}
"""All that the converter is shown, since some values cost it far more than their length."""


def to_markdown(html: str, url: str, checkpoint: Callable[[], None]) -> str:
    try:
        # The prefix keeps Beautiful Soup from warning that the text looks like XML or a URL.
        soup = _Soup(f"<html>{html}", checkpoint)
        base = soup.find("base", href=True)
        url = _absolute(url, base and base["href"]) or url
        return _Converter(url, len(html) + _MAX_GROWTH, checkpoint).convert_soup(soup).strip()
    except TimeoutError:
        raise
    except Exception:  # Beside our limits, the libraries raise all sorts for odd markup.
        return f"[This page could not be turned into Markdown, so here is its HTML.]\n\n{html}"


class _Soup(BeautifulSoup):
    def __init__(self, html: str, checkpoint: Callable[[], None]) -> None:
        self._checkpoint = checkpoint
        self._elements = 0
        # A hostile page can keep Python's own parser in one regular expression, holding the GIL.
        super().__init__(html, "lxml")

    def handle_starttag(
        self, name: str, namespace: Any, nsprefix: Any, attrs: Any, *more: Any, **keywords: Any
    ) -> Tag | None:
        self._elements += 1
        if self._elements > _MAX_ELEMENTS:
            raise OverflowError
        self.endData()
        if len(self.tagStack) > _MAX_DEPTH:  # It becomes a sibling, so its text is still there.
            self.popTag()
        kept = {
            key: attrs[key]
            for key, pattern in _ATTRIBUTES.items()
            if key in attrs and re.fullmatch(pattern, attrs[key], re.DOTALL)
        }
        return super().handle_starttag(_known(name), namespace, nsprefix, kept, *more, **keywords)

    def handle_endtag(self, name: str, nsprefix: str | None = None) -> None:
        super().handle_endtag(_known(name), nsprefix)

    def endData(self, *arguments: Any, **keywords: Any) -> None:  # noqa: N802
        self._checkpoint()
        super().endData(*arguments, **keywords)

    def handle_data(self, data: str) -> None:
        self._checkpoint()
        super().handle_data(data)


class _Converter(MarkdownConverter):
    def __init__(self, url: str, max_length: int, checkpoint: Callable[[], None]) -> None:
        super().__init__(
            bullets="-",
            escape_asterisks=False,
            escape_underscores=False,
            heading_style="atx",
            wrap=True,
            wrap_width=None,
        )
        self._url = url
        self._room = max_length
        self._checkpoint = checkpoint

    def process_tag(self, node: Tag, parent_tags: set[str]) -> str:
        self._checkpoint()
        if node.name in _UNSEEN:
            return ""
        if link := _LINKS.get(node.name):
            node[link] = _absolute(self._url, node.get(link))
        room = self._room
        text: str = cast("Any", super()).process_tag(node, parent_tags)
        if link:
            del node[link]  # Whole, links can take far more memory than the page.
        self._room = room - len(text)
        if self._room < 0:
            raise OverflowError
        return text


def _known(name: str) -> str:
    """The converter would run the text of these blocks together."""
    return "div" if name in _BLOCKS else name


def _absolute(base: str, link: object) -> str:
    """Empty for a link that leads to no page, such as `data:` or `javascript:`."""
    with suppress(ValueError):
        if isinstance(link, str):
            url = urljoin(base, link.strip())
            if url.startswith(("http://", "https://", "mailto:")):
                return url.replace(" ", "%20")
    return ""
