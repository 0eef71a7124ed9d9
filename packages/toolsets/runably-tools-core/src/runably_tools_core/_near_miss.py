"""Where an edit's text stands, or nearly does, so that the model need not read the file again."""

from collections import Counter, defaultdict
from difflib import get_close_matches

from runably_tools_core._text import to_text

_MOST_PLACES = 20
_MOST_LINES = 20
_LONGEST_LINE = 200
_MOST_COMPARED = 3000
_COMMON = 50
"""A line that a file has more often than this says nothing of a place."""


def lines_of(old: bytes, shown: bytes) -> str:
    numbers: list[str] = []
    line, counted, found = 1, 0, shown.find(old)
    while found >= 0 and len(numbers) < _MOST_PLACES:
        line, counted = line + shown.count(b"\n", counted, found), found
        numbers.append(str(line))
        found = shown.find(old, found + 1)
    return f" It starts on lines {', '.join(numbers)}{' and more' if found >= 0 else ''}."


def nearest(old: bytes, shown: bytes) -> str:
    """The likeliest place, as `read` would show it. Empty if nothing is near."""
    lines, wanted = to_text(shown).split("\n"), to_text(old).strip("\n").split("\n")
    places = defaultdict[str, list[int]](list)
    for index, line in enumerate(lines):
        places[_gist(line)].append(index)
    gists = [_gist(line) for line in wanted]
    votes = Counter(
        index - offset
        for offset, gist in enumerate(gists)
        if gist and len(places.get(gist, ())) <= _COMMON
        for index in places.get(gist, ())
    )
    if votes:
        start = votes.most_common(1)[0][0]
    elif close := get_close_matches(max(gists, key=len), [*places][:_MOST_COMPARED], 1, 0.7):
        start = places[close[0]][0] - gists.index(max(gists, key=len))
    else:
        return ""
    start = max(start, 0)
    rows = [
        f"{number}\t{line[:_LONGEST_LINE]}{'…' * (len(line) > _LONGEST_LINE)}"
        for number, line in enumerate(lines[start:][: min(len(wanted), _MOST_LINES)], start + 1)
    ]
    return "\n".join([f" The nearest text starts on line {start + 1}:", *rows])


def _gist(line: str) -> str:
    return "".join(line[:_LONGEST_LINE].split())
