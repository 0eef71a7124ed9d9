"""Rules over commands, and what a command's words say about the program that will run.

To allow, a rule must be the very words that a command starts with. To ask or deny, it is enough
that the program runs, behind whatever wrappers, and is given the rule's other words.
"""

import re
import shlex
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from itertools import islice, takewhile

from msgspec import Struct

from runably_models import InvalidInputError, lazy_regex

_ASSIGNMENT = lazy_regex(r"[A-Za-z_]\w*\+?=", re.ASCII)
# Where a wrapper's own options end differs for each, so any later word may be the program.
_WRAPPER = lazy_regex(
    r"builtin|busybox|bunx|caffeinate|chroot|chrt|command|coproc|doas|env|exec|fakeroot|flock"
    r"|g?timeout|ionice|ltrace|nice|nohup|npx|nsenter|parallel|pkexec|runuser|setsid|stdbuf|strace"
    r"|sudo|taskset|time|unbuffer|unshare|uvx|watch|xargs|xvfb-run"
)
_RUNNER = lazy_regex(r"bundle|conda|direnv|find|hatch|mise|p?npm|pdm|pipenv|pipx|poetry|uv|yarn")
_RUNS = frozenset({"run", "exec", "dlx", "-exec", "-execdir", "-ok", "-okdir"})
_SHELL = lazy_regex(r"(?:a|ba|c|da|fi|k|mk|tc|z)?sh|source|\.")
# These take shell code, or the name of a variable, in which a subscript is code.
_EVALUATES = lazy_regex(
    r"alias|compgen|declare|enable|eval|hash|let|local|mapfile|parallel|read|readarray|runuser"
    r"|script|su|trap|typeset|unset|watch"
)
_EVALUATES_WITH = {
    "env": {"-S", "--split-string"},
    "flock": {"-c", "--command"},
    "printf": {"-v"},
    "sudo": {"-i", "-s", "--login", "--shell"},
    "test": {"-v"},
}
_CODE_OPTION = lazy_regex(r"-[a-z]*[cS]|--command|--split-string")
_ADDS_ARGUMENTS = frozenset({"find", "xargs"})
_MOVES = frozenset({"cd", "popd", "pushd"})
# Only the shell's own wrappers can run these. After any other, they are ordinary arguments.
_BUILTINS = _MOVES | {".", "source", "enable", "eval", "hash", "let", "local", "read", "test"}
_SHELL_WRAPPERS = frozenset({"builtin", "command", "coproc", "time"})
_ONLY_WRAP = _SHELL_WRAPPERS | {
    "env",
    "exec",
    "nice",
    "nohup",
    "setsid",
    "stdbuf",
    "timeout",
    "xargs",
}


class Part(Struct, frozen=True):
    """One simple command: its assignments, program and arguments, with the quotes removed."""

    words: tuple[str, ...]
    globs: frozenset[int] = frozenset()
    """The positions of the words that the shell may replace with names of files."""
    written: tuple[str, ...] = ()
    """The words with their quotes."""
    joints: frozenset[str] = frozenset()
    """The separators between it and the command before, and `<` if its input is redirected."""

    @property
    def program(self) -> str:
        return next(iter(self.programs()), "")

    @property
    def is_piped(self) -> bool:
        return set(self.joints) in ({"|"}, {"|&"})

    @property
    def only_wraps(self) -> bool:
        return self.program in _ONLY_WRAP

    def innermost(self) -> "Part":
        """The command that its wrappers seem to run, or else itself."""
        for position in islice(self._starts(), 1, None) if self.program != "find" else ():
            word = self.words[position]
            skipped = _WRAPPER.fullmatch(word) or _ASSIGNMENT.match(word) or word in _RUNS
            if not (skipped or re.match(r"[-{\d]", word)):
                return Part(
                    self.words[position:], written=self.written[position:], joints=self.joints
                )
        return self

    def programs(self) -> dict[str, int]:
        """The name of each program that it may run, in order, with its first position."""
        found: dict[str, int] = {}
        for position in self._starts():
            name = name_of(self.words[position])
            if name not in _BUILTINS or not found or next(iter(found)) in _SHELL_WRAPPERS:
                found.setdefault(name, position)
        return found

    def code(self) -> str | None:
        """The shell code that it is given, as far as it is written down. None if it runs none."""
        for name, position in self.programs().items():
            if name in _EVALUATES_WITH or _SHELL.fullmatch(name) or _EVALUATES.fullmatch(name):
                arguments = self.words[position + 1 :]
                if _evaluates(name, arguments):
                    return " ".join("\n" if _CODE_OPTION.fullmatch(a) else a for a in arguments)
        return None

    def may_expand_to(self, program: str) -> bool:
        """Whether a glob stands where a program may, and could become this one."""
        patterns = (name_of(self.words[at]) for at in self.globs.intersection(self._starts()))
        return any("[" in pattern or fnmatchcase(program, pattern) for pattern in patterns)

    @property
    def hides_program(self) -> bool:
        return next(self._starts(), None) in self.globs

    @property
    def hides_arguments(self) -> bool:
        return bool(self.globs) or not _ADDS_ARGUMENTS.isdisjoint(list(self.programs())[:-1])

    @property
    def changes_folder(self) -> bool:
        return not _MOVES.isdisjoint(self.programs())

    def _starts(self) -> Iterator[int]:
        wrapped = False
        words = islice(enumerate(self.words), count_assignments(self.words), None)
        for position, word in words:
            yield position
            name = name_of(word)
            if wrapped or _WRAPPER.fullmatch(name):
                wrapped = True
            elif _RUNNER.fullmatch(name):
                # This also skips the words before its `run`.
                wrapped = any(later in _RUNS for _, later in words)
            else:
                return


class CommandRule(Struct, frozen=True):
    text: str
    words: tuple[str, ...]
    """Empty for every command."""
    program: str = ""
    traits: frozenset[str] = frozenset()

    @classmethod
    def parse(cls, text: str, command: str) -> "CommandRule":
        if command == "*":
            return cls(text, ())
        if odd := re.search(r"[*;&|<>()$`]|,\s", command):
            raise InvalidInputError(
                f"{odd[0].strip()!r} has no meaning here. Give the first words of one command, "
                "such as git status, which covers any arguments that follow"
            )
        try:
            words = tuple(shlex.split(command))
        except ValueError as error:
            raise InvalidInputError("a quote or an escape is not finished") from error
        program, position = next(iter(Part(words).programs().items()), ("", 0))
        if not program:
            raise InvalidInputError("it names no program")
        return cls(text, words, program, frozenset(_traits(words[position + 1 :])))

    def allows(self, part: Part) -> bool:
        return part.words[: len(self.words)] == self.words

    def catches(self, part: Part) -> bool:
        position = part.programs().get(self.program)
        return position is not None and self.traits <= _traits(part.words[position + 1 :])

    def may_catch(self, part: Part) -> bool:
        """Whether it might, once the words that are not written down are filled in."""
        runs_program = self.program in part.programs()
        return (runs_program and part.hides_arguments) or part.may_expand_to(self.program)


def count_assignments(words: Sequence[str]) -> int:
    """Those that stand before the program."""
    return len(list(takewhile(_ASSIGNMENT.match, words)))


def name_of(word: str) -> str:
    return word.rpartition("/")[2].lower()


def _evaluates(name: str, arguments: Sequence[str]) -> bool:
    if name in _EVALUATES_WITH:
        return not _EVALUATES_WITH[name].isdisjoint(_traits(arguments))
    if _SHELL.fullmatch(name):
        # To run a script's file is to run a program like any other.
        return not arguments or arguments[0].startswith(("-", "+", "/dev/", "/proc/"))
    return True


def _traits(arguments: Sequence[str]) -> set[str]:
    """Arguments in no order, so that `-rf x` is `x -f -r`, and `--force=yes` has `--force`."""
    traits: set[str] = set()
    for word in arguments:
        if letters := re.match(r"-([A-Za-z]+)(.*)", word, re.DOTALL):
            traits.update(f"-{letter}" for letter in letters[1])
            traits.update(filter(None, [letters[2]]))
        elif word.startswith("--"):
            traits.update(word.split("=", 1))
        else:
            traits.add(word.rstrip("/") or word)
    return traits
