"""Literal text that every match of a pattern must hold.

RE2 skips quickly to a literal that starts a pattern, and otherwise takes a step for every byte. So
looking for the literal alone first rules out most files at a fraction of the cost.
"""

import re

from runably_models import lazy_regex

_MOST_NEEDLES = 3  # Each takes a pass, and any more cost as much as the pattern itself.
_LONGEST_NEEDLE = 64
_TOKEN = lazy_regex(
    r"""
      (?P<flags>  \(\? [a-zA-Z-]* \) )
    | (?P<open>   \( (?: \? [a-zA-Z-]* : | \?P?< [^>]* > )? )
    | (?P<close>  \) )
    | (?P<bar>    \| )
    | (?P<repeat> [*+?] | \{ \d+ ,? \d* \} )
    | (?P<other>  [.^$]
                | \[ \^? \]? (?: \\. | [^\]] )*+ \]
                | \\ (?: [pPx] \{ [^}]* \} | [pP]. | x.. | \d+ | [a-zA-Z] ) )
    | \\? (?P<literal> . )
    """,
    re.DOTALL | re.VERBOSE,
)
_IGNORES_CASE = lazy_regex(r"\(\?[a-zA-Z]*i")
# Without case these also match the Kelvin sign and the long s, and RE2 then cannot skip.
_NOT_FOLDED_SIMPLY = "kKsS"

_Choice = list[str]
"""Texts of which a match holds at least one."""
_Branch = list[str | _Choice | None]
"""One alternative's atoms: a character, a group, or None for one of which nothing is known."""


def literals(pattern: str) -> list[str]:
    """Literal patterns, of which one matches wherever the valid `pattern` does. There may be none.

    Whatever is not plainly required is left out, so a literal never hides a match.
    """
    if not pattern.isascii() or r"\Q" in pattern or "[:" in pattern:
        return []
    caseless = bool(_IGNORES_CASE.search(pattern))
    groups: list[list[_Branch]] = [[[]]]  # A stack, since groups can nest deeper than calls.
    for token in _TOKEN.finditer(pattern):
        branch = groups[-1][-1]
        match token.lastgroup:
            case "flags":
                pass
            case "open":
                groups.append([[]])
            case "close":
                choice = _group_choice(groups.pop())
                groups[-1][-1].append(choice)
            case "bar":
                groups[-1].append([])
            case "repeat":
                branch[-1:] = [None]
            case "literal" if not (caseless and token["literal"] in _NOT_FOLDED_SIMPLY):
                branch.append(token["literal"])
            case _:
                branch.append(None)
    flags = "(?i)" if caseless else ""
    return [flags + re.escape(text[:_LONGEST_NEEDLE]) for text in _group_choice(groups[0]) or ()]


def _group_choice(branches: list[_Branch]) -> _Choice | None:
    texts: _Choice = []
    for branch in branches:
        if not (best := _best_choice(branch)):
            return None
        texts += best
    return texts if len(texts) <= _MOST_NEEDLES else None


def _best_choice(branch: _Branch) -> _Choice | None:
    """The run of characters, or the group, whose shortest text is longest."""
    choices: list[_Choice] = []
    run = ""
    for atom in [*branch, None]:
        if isinstance(atom, str):
            run += atom
        else:
            choices += filter(None, ([run] if run else None, atom))
            run = ""
    return max(choices, key=lambda texts: min(map(len, texts)), default=None)
