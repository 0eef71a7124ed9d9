"""Lay the site out as the repository is, so that a link that works on GitHub works here too.

It holds the manual, the pages that `nav` names and whatever those link to. A source file or a
folder becomes a page of its own.
"""

import posixpath
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote, urlsplit

from markdown_it import MarkdownIt
from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files, InclusionLevel

ROOT = Path(__file__).parents[2]
_FOLDERS = ["docs", "docs/how-to", "docs/reference"]
_IMAGES = {".png", ".svg"}
_UNLISTED = "---\nsearch: {exclude: true}\n---\n"


class _Listing(File):
    """A page that answers to the path of what it shows."""

    def is_documentation_page(self) -> bool:
        return True


def on_files(files: Files, config: MkDocsConfig) -> None:
    # A page of the manual that `nav` forgets fails the build.
    pages = (page for folder in _FOLDERS for page in (ROOT / folder).glob("*.md"))
    listed = {*_paths(config.nav), *(page.relative_to(ROOT).as_posix() for page in pages)}
    pending = sorted(listed)
    while pending:
        path = pending.pop()
        if path in files.src_uris or not (ROOT / path).exists():
            continue
        file = _file(path, config)
        file.inclusion = InclusionLevel.INCLUDED if path in listed else InclusionLevel.NOT_IN_NAV
        files.append(file)
        if file.is_documentation_page():
            pending += _targets(file)


def _paths(nav: object) -> Iterator[str]:
    match nav:
        case str():
            yield nav
        case dict():
            yield from _paths(list(nav.values()))
        case list():
            for entry in nav:
                yield from _paths(entry)


def _file(path: str, config: MkDocsConfig) -> File:
    source = ROOT / path
    if source.suffix in {".md", *_IMAGES}:
        return File.generated(config, path, abs_src_path=str(source))
    if source.is_dir():
        children = [child.name for child in sorted(source.iterdir()) if _is_source(child)]
        body = "\n".join(f"- [`{name}`]({source.name}/{name})" for name in children)
    else:
        body = f"``````{source.suffix[1:]}\n{source.read_text(encoding='utf-8')}\n``````"
    listing = _Listing.generated(config, path, content=f"{_UNLISTED}# `{path}`\n\n{body}\n")
    listing.dest_uri = f"{path}.html"  # With its suffix, or chat.js and chat.css would be one page.
    return listing


def _is_source(path: Path) -> bool:
    return not path.name.startswith(".") and path.name not in {"__pycache__", "uv.lock"}


def _targets(page: File) -> Iterator[str]:
    for block in MarkdownIt("js-default").parse(page.content_string):
        for token in block.children or ():
            link = urlsplit(str(token.attrs.get("href") or token.attrs.get("src") or ""))
            if link.path and not link.scheme:
                folder = posixpath.dirname(page.src_uri)
                yield posixpath.normpath(posixpath.join(folder, unquote(link.path)))
