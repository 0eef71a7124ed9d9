"""The `glob` argument of `list` and `search`."""

import re

from runably_models import InvalidInputError, JsonObject, clean_text, lazy_regex
from runably_tools_core._regex import RegexSet
from runably_tools_core._wildcards import Wildcard, translate
from runably_tools_core._wording import printable

GLOB_PARAMETER: JsonObject = {
    "type": "string",
    "description": "With no slash, matches names at any depth: *.py or *.{ts,tsx}. With a slash, "
    "matches paths from `path`: src/**/test_*.py. A leading ! picks everything else.",
}

_MAX_LENGTH = 1000
_MAX_ALTERNATIVES = 100
_BRACES = lazy_regex(r"(?<!\\)\{([^{}]*)(?<!\\)\}")
_NAME_IN_BRACKETS = lazy_regex(r"(?<![^/])\[\[?[\w.=-]+\]")
_SPECIAL = lazy_regex(r"[*?\[\\]")


class Glob:
    """Paths are given from the folder where the walk starts."""

    def __init__(self, glob: str) -> None:
        if len(glob) > _MAX_LENGTH:
            raise InvalidInputError(f"A glob may have {_MAX_LENGTH:,} characters. Shorten it.")
        self._negated = glob.startswith("!")
        patterns = [
            each.removeprefix(".") if each.startswith("./") else each
            for each in _expand(clean_text(glob).removeprefix("!"))
        ]
        # Web frameworks name folders and files `[id]`, so such a name also stands for itself.
        patterns += [_NAME_IN_BRACKETS.sub(_literally, each) for each in patterns if "[" in each]
        self._wildcards = [_translate(pattern) for pattern in patterns]
        self._set = RegexSet((each.regex for each in self._wildcards), bytewise=False)
        self._starts = {_plain_start(pattern) for pattern in patterns}

    def selects(self, path: str, *, is_folder: bool) -> bool:
        matching = self._set.matching(path.encode(errors="replace"))
        return self._negated != any(
            is_folder or not self._wildcards[index].folders_only for index in matching
        )

    def may_select_below(self, folder: str) -> bool:
        if self._negated:
            return self.selects(folder, is_folder=True)
        folder += "/"
        return any(folder.startswith(start) or start.startswith(folder) for start in self._starts)


def _expand(glob: str) -> list[str]:
    """`*.{c,h}` is `*.c` and `*.h`."""
    done: list[str] = []
    pending = [glob]
    while pending:
        pattern = pending.pop()
        if braces := _BRACES.search(pattern):
            before, after = pattern[: braces.start()], pattern[braces.end() :]
            pending.extend(before + choice + after for choice in braces[1].split(","))
        else:
            done.append(pattern)
        if len(done) > _MAX_ALTERNATIVES:
            raise InvalidInputError(
                f"The glob's braces give more than {_MAX_ALTERNATIVES} patterns. Use fewer."
            )
    return done


def _literally(name: re.Match[str]) -> str:
    return name[0].replace("[", r"\[")


def _translate(pattern: str) -> Wildcard:
    wildcard = translate(pattern)
    if wildcard is None:
        raise InvalidInputError(
            f"The glob {printable(pattern)} has a malformed [set], or ends in a backslash. "
            "Put a backslash before a [ that is meant literally."
        )
    return wildcard


def _plain_start(pattern: str) -> str:
    """The text with which every matching path begins."""
    anchored = "/" in pattern.removesuffix("/")
    return _SPECIAL.split(pattern.removeprefix("/"))[0] if anchored else ""
