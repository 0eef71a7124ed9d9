"""HTML as Markdown, in bounded time and memory whatever the page holds.

A thread cannot be stopped from outside, so each step calls a checkpoint, which raises to stop it.
"""

import re
from collections.abc import Callable
from contextlib import suppress
from urllib.parse import urljoin

from turbohtml import Document, Markdown, parse

_MAX_ELEMENTS = 200_000
_MAX_LINK = 8192
_MAX_GROWTH = 5_000_000
"""The characters by which a page's links may exceed its HTML, once they are whole."""

_FORMATTING = "b|big|code|em|font|i|nobr|s|small|strike|strong|tt|u"
_DISGUISE = "\ufdd0"  # Unicode keeps this one for a program's own use.
_LINKS = {"a": "href", "img": "src"}
_STYLE = Markdown(
    escaping=Markdown.Escaping(mode="none", asterisks=False, underscores=False),
    tables=Markdown.Tables(cell_blocks="text"),
)


def to_markdown(html: str, url: str, checkpoint: Callable[[], None]) -> str:
    try:
        page = _parsed(html, checkpoint)
        _make_links_whole(page, url, len(html) + _MAX_GROWTH, checkpoint)
    except OverflowError:
        return f"[This page could not be turned into Markdown, so here is its HTML.]\n\n{html}"
    page.remove("svg")
    title = " ".join(found.text.split()) if (found := page.select_one("title")) else ""
    return f"{title}\n\n{page.to_markdown(_STYLE)}".replace(_DISGUISE, "").strip()


def _parsed(html: str, checkpoint: Callable[[], None]) -> Document:
    """Formatting tags pass the parser under names that it does not know.

    HTML's rules copy each unclosed one into every later paragraph, which can take gigabytes.
    """
    if len(re.findall("<[A-Za-z]", html)) > _MAX_ELEMENTS:
        raise OverflowError
    checkpoint()
    disguised = re.sub(rf"(?ai)</?(?:{_FORMATTING})(?=[\s/>])", rf"\g<0>{_DISGUISE}", html)
    page = parse(disguised, positions=False)
    for element in list(page.iter_elements(name + _DISGUISE for name in _FORMATTING.split("|"))):
        checkpoint()
        element.tag = element.tag.removesuffix(_DISGUISE)
    return page


def _make_links_whole(page: Document, url: str, room: int, checkpoint: Callable[[], None]) -> None:
    if base := page.select_one("base[href]"):
        url = _absolute(url, base.attr("href")) or url
    for element in list(page.iter_elements(_LINKS)):
        checkpoint()
        attribute = _LINKS[element.tag]
        link = _absolute(url, element.attr(attribute))
        if (room := room - len(link)) < 0:
            raise OverflowError
        element.attrs.pop("title", None)
        element.attrs.pop(attribute, None)
        if link:
            element.attrs[attribute] = link


def _absolute(base: str, link: str | None) -> str:
    """Empty for a link that leads to no page, such as `data:` or `javascript:`."""
    with suppress(ValueError):
        if link is not None and len(link) <= _MAX_LINK:
            url = urljoin(base, link.strip())
            if url.startswith(("http://", "https://", "mailto:")):
                return url.replace(" ", "%20")
    return ""
