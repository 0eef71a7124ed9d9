"""Code as words."""

import re

# ASCII alone, since the stored words of a chunk must come out the same under any Python.
_HUMP = re.compile(r"[A-Z](?:(?<=[a-z0-9].)|(?<=[A-Z].)(?=[a-z]{2}))")
_WORD = re.compile(r"[^\W_]+")


def split_humps(text: str) -> str:
    """`parseHTTPDate` becomes `parse HTTP Date`."""
    return _HUMP.sub(lambda hump: f" {hump[0]}", text)


def words(text: str) -> list[str]:
    return _WORD.findall(split_humps(text))


def has_words(text: str) -> bool:
    return _WORD.search(text) is not None
