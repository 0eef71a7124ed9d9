"""Text from models, tools and files, made safe to show: a terminal must never obey it."""

import os
import re

_OBEYED = re.compile(
    "["
    "\x00-\x08\x0b-\x1f\x7f-\x9f"  # Controls, less the tab and the line feed.
    "\u2028\u2029"  # Line and paragraph separators.
    "\u202a-\u202e\u2066-\u2069"  # These reorder the text around them.
    "\ud800-\udfff"  # Bytes of a path or an argument that are not UTF-8.
    "]"
)
_NOT_ASCII = re.compile("[^\t\n -~]")
# Fillers and selectors, which Unicode counts as printable.
_BLANK = re.compile("[\u034f\u115f\u1160\u2800\u3164\uffa0\ufe00-\ufe0f\U000e0100-\U000e01ef]")


def visible(text: str) -> str:
    """Each character is escaped alone, so it does not matter where a stream was cut."""
    return _OBEYED.sub(_escape, text)


def spelled_out(text: str) -> str:
    """For what is to be approved: a character with no shape of its own is escaped as well."""
    printable = _NOT_ASCII.sub(lambda found: repr(found[0])[1:-1], text)
    return _BLANK.sub(_escape, printable)


def _escape(found: re.Match[str]) -> str:
    return ascii(found[0])[1:-1]


def one_line(text: str) -> str:
    return visible(text).replace("\n", r"\n")


def as_people_write(path: str) -> str:
    home = os.path.expanduser("~")  # noqa: PTH111 - `Path` raises for a user who has no home.
    return f"~{path.removeprefix(home)}" if f"{path}/".startswith(f"{home}/") else path
