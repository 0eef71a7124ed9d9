"""One word of a command, as it was written and as bash reads it."""

import re

_QUOTED = re.compile(r"""\\(.)|'([^']*)'|"((?:[^"\\$`]|\\.|\$(?="))*)\"""")
_LITERAL = re.compile(rf"""(?!#)(?:{_QUOTED.pattern}|[^\s'"\\$`;&|<>()])+""")
_BRACES = re.compile(r"\{(?:[^,]*,|.*\.\.)|^\{(?!\}$)")
"""Those that expand, as in `{a,b}`, group commands, or name a descriptor, as in `{fd}>file`."""
_PRINTED = re.compile(r"""([\w=-]*)"\$\(cat <<[ ]?'(\w+)'\n(.*?)\n\2\n[ \t]*\)\"""", re.DOTALL)
_PLAIN_PARENTHESES = re.compile(r"""(?<!\\)\([^()'"`\\#\n]*\)""")


def simplified(word: str) -> str:
    """The same word in plain quotes, if it only prints a quoted here-document."""
    if not (form := _PRINTED.fullmatch(word)):
        return word
    start, end, text = form.groups()
    # An old bash ends the substitution at a stray parenthesis, even one in the document.
    if f"\n{end}" in f"\n{text}" or ")" in _PLAIN_PARENTHESES.sub("", text):
        return word
    return start + "'{}'".format(text.rstrip("\n").replace("'", r"'\''"))


def is_literal(word: str) -> bool:
    return bool(_LITERAL.fullmatch(word)) and not _BRACES.search(_QUOTED.sub("_", word))


def is_glob(word: str) -> bool:
    return not {"*", "?", "["}.isdisjoint(_QUOTED.sub("", word))


def unquoted(word: str) -> str:
    return _QUOTED.sub(lambda q: q[1] or q[2] or re.sub(r'\\([$`"\\])', r"\1", q[3] or ""), word)


def as_path(word: str) -> str | None:
    """Unquoted, with ./ before a ~ that is no home. None if only running it would tell."""
    if not is_literal(word) or re.match(r"~[^/]|.*[=:]~", _QUOTED.sub("_", word)):
        return None
    path = unquoted(word)
    return f"./{path}" if path.startswith("~") and not word.startswith("~") else path
