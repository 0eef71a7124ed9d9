"""Git's wildcard patterns, as RE2 expressions. Ignore files and `glob` arguments share them."""

import re

from msgspec import Struct

from runably_models import lazy_regex

_TOKEN = lazy_regex(
    r"""
      (?P<folders> (?<![^/]) \*{2,} / )
    | (?P<everything> (?<![^/]) \*{2,} \Z )
    | (?P<name> \*+ )
    | (?P<character> \? )
    | \[ (?P<negated> [!^]?+ ) (?P<members> \]?+ (?: \[:[a-z]*:\] | \\. | [^\]\\] )*+ ) \]
    | (?P<literal> \\. | [^\[\\] )
    """,
    re.DOTALL | re.VERBOSE,
)
_MEMBER = lazy_regex(r"\[:([a-z]*):\]|\\?(.)(?:-\\?(.))?", re.DOTALL)
_WILDCARDS = {"folders": "(?:.*/)?", "everything": ".*", "name": "[^/]*", "character": "[^/]"}
_CLASSES = {
    "alnum": ("09", "AZ", "az"),
    "alpha": ("AZ", "az"),
    "blank": ("\t\t", "  "),
    "cntrl": ("\x00\x1f", "\x7f\x7f"),
    "digit": ("09",),
    "graph": ("!~",),
    "lower": ("az",),
    "print": (" ~",),
    "punct": ("!/", ":@", "[`", "{~"),
    "space": ("\t\n", "\r\r", "  "),
    "upper": ("AZ",),
    "xdigit": ("09", "AF", "af"),
}


class Wildcard(Struct, frozen=True):
    regex: str
    """Matches a whole path, given from the pattern's own folder and with no slash at its end."""
    folders_only: bool


def translate(pattern: str) -> Wildcard | None:
    """None if the pattern is malformed, in which case Git has it match nothing."""
    folders_only = pattern.endswith("/")
    pattern = pattern.removesuffix("/")
    parts = [] if "/" in pattern else [_WILDCARDS["folders"]]
    pattern = pattern.removeprefix("/")
    position = 0
    while position < len(pattern):
        token = _TOKEN.match(pattern, position)
        part = token and _translate_token(token)
        if not token or not part:
            return None
        parts.append(part)
        position = token.end()
    return Wildcard("".join(parts), folders_only)


def _translate_token(token: re.Match[str]) -> str | None:
    if token["literal"]:
        return _escape(token["literal"][-1])
    if token["members"]:
        return _translate_set(token["members"], negated=bool(token["negated"]))
    return _WILDCARDS[token.lastgroup or ""]


def _translate_set(members: str, *, negated: bool) -> str | None:
    spans: list[str] = []
    for member in _MEMBER.finditer(members):
        name, low, high = member.groups()
        if low:
            spans.append(low + max(low, high or low))
        elif name in _CLASSES:
            spans += _CLASSES[name]
        else:
            return None
    # No set matches a slash, so each span is split around it.
    ranges = "".join(
        f"{_escape(first)}-{_escape(last)}"
        for low, high in spans
        for first, last in ((low, min(high, ".")), (max(low, "0"), high))
        if first <= last
    )
    return f"[^/{ranges}]" if negated else ranges and f"[{ranges}]"


def _escape(character: str) -> str:
    return f"\\x{{{ord(character):x}}}"
