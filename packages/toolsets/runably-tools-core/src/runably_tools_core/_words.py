r"""`\w` and `\b` for every script. RE2 has them for ASCII alone.

So on a line that is not ASCII, each character is put in a frame of ASCII that says whether it is
part of a word: `é` becomes `_␀é_`, and `—` becomes ` ␀— `. Each atom of the pattern takes one,
RE2's own `\b` is then right, and the time stays linear.
"""

import re
from functools import lru_cache
from unicodedata import category

from runably_models import lazy_regex

FRAME_LENGTH = 4

_TOKEN = lazy_regex(
    r"""
      \\Q (?P<quoted> .*? ) (?: \\E | \Z )
    | (?P<set>       \[ \^? \]? (?: \[:\^?[a-z]+:\] | \\. | [^\]] )*+ \] )
    | (?P<structure> \(\? [a-zA-Z-]* [:)] | \(\?P?< [^>]* > | [()|*+?^$] | \{ \d+ ,? \d* \}
                   | \\[bBAz] )
    | \\ (?: [pPx] \{ [^}]* \} | [pP]. | x.. | [0-7]{1,3} | . )
    | .
    """,
    re.DOTALL | re.VERBOSE,
)
_ESCAPE = lazy_regex(r"\\.", re.DOTALL)
_EVERYTHING, _NOTHING = r"\x01-\x{10ffff}", r"\x00-\x00"


def is_about_words(pattern: str) -> bool:
    return not {r"\w", r"\W", r"\b", r"\B"}.isdisjoint(_ESCAPE.findall(pattern))


def framed_pattern(pattern: str) -> str:
    return _TOKEN.sub(_framed_token, pattern)


def framed_text(text: str) -> str:
    return "".join(map(_frame, text))


@lru_cache(maxsize=8192)
def _frame(character: str) -> str:
    if character == "\n":
        return character
    side = "_" if character == "_" or category(character)[0] in "LMN" else " "
    return f"{side}\0{max(character, chr(1))}{side}"


def _framed_token(token: re.Match[str]) -> str:
    if token["structure"]:
        return token[0]
    if token["quoted"] is not None:
        return "".join(_framed_atom(f"\\x{{{ord(each):x}}}") for each in token["quoted"])
    return _framed_atom(f"[{token[0]}]" if token[0] in (r"\w", r"\W") else token[0])


def _framed_atom(atom: str) -> str:
    def given(word: str, other: str) -> str:
        return _ESCAPE.sub(lambda found: {r"\w": word, r"\W": other}.get(found[0], found[0]), atom)

    in_word, outside = given(_EVERYTHING, _NOTHING), given(_NOTHING, _EVERYTHING)
    if in_word == outside:
        return rf"(?:[_ ]\x00{atom}[_ ])"
    return rf"(?:_\x00{in_word}_| \x00{outside} )"
