"""Reads SKILL.md. A skill grants nothing, so front matter that is not quite YAML is still used."""

import re
from functools import lru_cache
from typing import Any

from runably_models import InvalidInputError, clean_text, lazy_regex

_MAX_HEADER_CHARACTERS = 16_000
_OPENING = lazy_regex(r"\s*---[ \t]*\n")
_CLOSING = lazy_regex(r"^---[ \t]*$", re.MULTILINE)
# A key at the margin, and all that follows until the next one.
_ENTRY = lazy_regex(r"^([\w-]+)[ \t]*:(.*(?:\n(?![\w-]+[ \t]*:|#).*)*)", re.MULTILINE)
_BLOCK_MARK = lazy_regex(r"\A[|>][+-]?\s")


def starts_with_header(text: str) -> bool:
    return bool(_OPENING.match(text))


def split_manifest(text: str) -> tuple[str, str]:
    """The front matter and the instructions."""
    opening = _OPENING.match(text)
    if not opening or not (closing := _CLOSING.search(text, opening.end())):
        raise InvalidInputError("it needs front matter at its top, between two --- lines")
    if closing.start() > _MAX_HEADER_CHARACTERS:
        raise InvalidInputError(f"its front matter passes {_MAX_HEADER_CHARACTERS:,} characters")
    return text[opening.end() : closing.start()], text[closing.end() :]


@lru_cache(maxsize=1024)
def read_header(header: str) -> dict[str, str]:
    """Each top-level value as one line of text, by its key in lower case.

    If the whole is not YAML, each entry is tried alone, and failing that is taken as written.
    """
    whole, entries = _as_yaml(header), dict[str, str]()
    for entry in _ENTRY.finditer(header):
        key, written = entry[1].lower(), entry[2].strip()
        alone = {} if key in whole else _as_yaml(f"{key}: {written}")
        entries[key] = alone.get(key, _BLOCK_MARK.sub("", written))
    return {key: " ".join(clean_text(value).split()) for key, value in (entries | whole).items()}


def _as_yaml(text: str) -> dict[str, str]:
    import yaml

    try:
        document: Any = yaml.load(text, yaml.BaseLoader)
        return {key.lower(): value for key, value in document.items() if isinstance(value, str)}
    except (yaml.YAMLError, AttributeError, RecursionError, ValueError, OverflowError):
        return {}
