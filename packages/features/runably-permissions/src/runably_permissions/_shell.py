"""What a shell command would do, as far as its text can tell.

tree-sitter finds the tokens and says what constructs they form. It reads some text otherwise than
bash does, and flags no error, so nothing else is taken on trust: a construct must be one of a few
simple kinds, and each word and each gap between tokens must be one that bash reads the same way.
Anything else makes the script opaque. Its commands are still collected, for the limits to catch.
"""

import os
import re
from collections.abc import Iterator
from functools import cache
from itertools import islice
from typing import TYPE_CHECKING, Literal

from msgspec import Struct

from runably_permissions._programs import Part, count_assignments
from runably_permissions._words import as_path, is_glob, is_literal, simplified, unquoted

if TYPE_CHECKING:
    from tree_sitter import Language, Node

# The parser's time and memory grow with the square of the punctuation in a malformed command.
_MAX_LENGTH = 10_000
_MAX_PUNCTUATION = 1_000
_MAX_SCRIPTS = 8

_COMMANDS = {"command", "command_name", "declaration_command", "unset_command", "file_redirect"}
_SIMPLE = _COMMANDS | {
    "program",
    "list",
    "pipeline",
    "subshell",
    "redirected_statement",
    "variable_assignments",
}
_SUBSTITUTIONS = {"command_substitution", "process_substitution"}
_WORDS = _SUBSTITUTIONS | {
    "concatenation",
    "string",
    "translated_string",
    "variable_assignment",
    "arithmetic_expansion",
    "brace_expression",
    "expansion",
    "simple_expansion",
}
_SEPARATORS = {";", "&", "&&", "||", "|", "|&", "(", ")"}
_REDIRECTIONS = {"<", "<&", "<&-", ">", ">>", ">|", ">&", ">&-", "&>", "&>>"}

_GAP = re.compile(rb"(?:[ \t\n](?:\\\n)*)*")
_DESCRIPTOR = re.compile(r"[0-9]{1,9}")
_DOCUMENT = re.compile(r"(?<![<\d])<< ?(['\"])(\w+)\1(?= |\n)([^\n\\]*)\n")
_FROM_DOCUMENT = "/dev/null/here-document"
_TAKES_TEXT = ("cat", "git", "grep", "head", "sort", "tee", "wc")


class Redirection(Struct, frozen=True):
    path: str | None
    """As written, but with ./ before a ~ that is no home. None if only running it would tell."""
    writes: bool
    part: int = -1
    """The position of its command."""


class Script(Struct):
    parts: list[Part] = []
    redirections: list[Redirection] = []
    opaque: bool = False
    """Whether it may do more than its parts and redirections say."""


def parse(command: str) -> Script:
    """It blocks."""
    return _with_document(command) or _parse(command)


def _with_document(command: str) -> Script | None:
    """A line that ends in a quoted here-document, which only gives a program text to read."""
    start = _DOCUMENT.search(command, 0, _MAX_LENGTH)
    if not start or _FROM_DOCUMENT in command:
        return None
    lines = command[start.end() :].rstrip("\n").split("\n")
    if start[2] in lines[:-1] or lines[-1] != start[2]:
        return None
    # If what stands in its place is read as a redirection, then so is the original.
    script = _parse(f"{command[: start.start()]}< {_FROM_DOCUMENT}{start[3]}")
    for position, each in enumerate(script.redirections):
        readers = [part.program for part in script.parts[each.part :][:1]]
        if each.path == _FROM_DOCUMENT and not script.opaque and set(readers) & set(_TAKES_TEXT):
            script.redirections[position] = Redirection(os.devnull, writes=False)
            return script
    return None


def _parse(command: str) -> Script:
    script, texts = Script(), [command]
    # The list grows, by the code that is handed to `bash -c` or `eval`.
    for text in islice(texts, _MAX_SCRIPTS):
        known = len(script.parts)
        _read_into(script, text)
        texts += (code for part in script.parts[known:] if (code := part.code()) is not None)
    for text in texts[_MAX_SCRIPTS:]:
        _give_up(script, text)
    script.opaque |= len(texts) > 1 or any(part.hides_program for part in script.parts)
    return script


def _read_into(script: Script, command: str) -> None:
    from tree_sitter import Parser

    if len(command) > _MAX_LENGTH or sum(map(command.count, "|&;<>(){}[]")) > _MAX_PUNCTUATION:
        _give_up(script, command)
        return
    source = command.encode(errors="replace")
    root = Parser(_bash()).parse(source).root_node
    if root.has_error or "\0" in command:
        _give_up(script, command)
    pending = _Reader(script, source).read(root.children, 0, len(source))
    while pending:
        node = pending.pop()
        pending += _Reader(script, source).read(node.children, node.start_byte, node.end_byte)


def _give_up(script: Script, text: str) -> None:
    """Note a piece that cannot be read, and that may redirect to anywhere."""
    script.opaque = True
    script.redirections += (Redirection(None, writes=sign == ">") for sign in "<>" if sign in text)


@cache
def _bash() -> "Language":
    import tree_sitter_bash
    from tree_sitter import Language

    return Language(tree_sitter_bash.language())


class _Reader:
    """Groups tokens into commands as bash does. The tree hangs some on the wrong command."""

    def __init__(self, script: Script, source: bytes) -> None:
        self._script = script
        self._source = source
        self._words: list[str] = []
        self._joints: set[str] = set()
        """The separators since the last command."""
        self._redirection = ""
        """An operator that waits for its target."""
        self._touching: Literal["argument", "target"] | None = None
        """The word, if any, that ends just where the next token starts."""

    def read(self, nodes: list["Node"], start: int, stop: int) -> list["Node"]:
        """Returns the substitutions, which are scripts of their own."""
        substitutions: list[Node] = []
        for node, in_command in self._tokens(nodes):
            text = self._source[node.start_byte : node.end_byte].decode(errors="replace")
            self._gap(self._source[start : node.start_byte])
            start = node.end_byte
            if text in _REDIRECTIONS and in_command:
                self._operator(text)
            elif node.type == "comment":
                self._script.opaque |= bool(self._touching)
            elif text not in _SEPARATORS and (in_command or node.type == "variable_assignment"):
                self._word(simplified(text))
            else:
                self._script.opaque |= text not in _SEPARATORS
                self._end_command()
                self._joints.add(text)
            substitutions += _substitutions(node) if simplified(text) == text else ()
        self._gap(self._source[start:stop])
        self._end_command()
        return substitutions

    def _tokens(self, nodes: list["Node"]) -> Iterator[tuple["Node", bool]]:
        """Each token, and whether it is part of a simple command."""
        # A stack, since a chain of commands nests deeper than Python's calls.
        stack = [(node, "program") for node in reversed(nodes)]
        while stack:
            node, parent = stack.pop()
            if node.type in _WORDS or not node.child_count:
                yield node, parent in _COMMANDS or parent == "ERROR"
            else:
                self._script.opaque |= node.type not in _SIMPLE
                stack += [(child, node.type) for child in reversed(node.children)]

    def _gap(self, gap: bytes) -> None:
        self._script.opaque |= not _GAP.fullmatch(gap)
        if gap:
            self._touching = None
        if b"\n" in gap.replace(b"\\\n", b""):
            ends = bool(self._words)  # After `&&` or `|`, a new line only continues.
            self._end_command()
            self._joints |= {";"} if ends else set()

    def _operator(self, text: str) -> None:
        takes_descriptor = self._touching == "argument" and not text.startswith("&")
        descriptor = 0 if "<" in text else 1
        if takes_descriptor and _DESCRIPTOR.fullmatch(self._words[-1]):
            descriptor = int(self._words.pop())
        self._joints |= set() if descriptor else {"<"}
        self._script.opaque |= bool(self._redirection)
        self._redirection = "" if text.endswith("-") else text
        self._touching = None

    def _word(self, text: str) -> None:
        self._script.opaque |= bool(self._touching) or not is_literal(text)
        self._touching = "target" if self._redirection else "argument"
        if not self._redirection:
            self._words.append(text)
            return
        operator, self._redirection = self._redirection, ""
        if not operator.endswith("&"):
            path, part = None if is_glob(text) else as_path(text), len(self._script.parts)
            self._script.redirections.append(Redirection(path, ">" in operator, part))
        elif text != "-" and not _DESCRIPTOR.fullmatch(text):
            # Bash expands any other word here twice, and splits one that starts with a dash.
            _give_up(self._script, operator)

    def _end_command(self) -> None:
        self._script.opaque |= bool(self._redirection)
        if words := self._words:
            globs = frozenset(position for position, word in enumerate(words) if is_glob(word))
            part = Part(tuple(map(unquoted, words)), globs, tuple(words), frozenset(self._joints))
            self._joints = set()
            self._script.parts.append(part)
            # With a quote in its name, what looks like an assignment is a program.
            self._script.opaque |= count_assignments(part.words) != count_assignments(words)
        self._words, self._redirection, self._touching = [], "", None


def _substitutions(token: "Node") -> Iterator["Node"]:
    stack = [token]
    while stack:
        if (node := stack.pop()).type in _SUBSTITUTIONS:
            yield node
        else:
            stack += node.children
