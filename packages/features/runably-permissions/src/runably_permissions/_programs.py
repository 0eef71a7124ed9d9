"""Rules over commands, and what a command's words say about the program that will run.

To allow, a rule must be the very words that a command starts with. To ask or deny, it is enough
that the program runs, behind whatever wrappers, and is given the rule's other words.
"""

import re
import shlex
from collections.abc import Iterator, Sequence
from itertools import dropwhile

from msgspec import Struct

from runably_models import InvalidInputError

_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*\+?=")
# Where a wrapper's own options end differs for each, so any later word may be the program.
_WRAPPER = re.compile(
    r"builtin|busybox|bunx|caffeinate|chroot|chrt|command|coproc|doas|env|exec|fakeroot|flock"
    r"|g?timeout|ionice|ltrace|nice|nohup|npx|nsenter|parallel|pkexec|runuser|setsid|stdbuf|strace"
    r"|sudo|taskset|time|unbuffer|unshare|uvx|watch|xargs|xvfb-run"
)
_RUNNER = re.compile(r"bundle|conda|direnv|find|hatch|mise|p?npm|pdm|pipenv|pipx|poetry|uv|yarn")
_RUNS = frozenset({"run", "exec", "dlx", "-exec", "-execdir", "-ok", "-okdir"})
_SHELL = re.compile(r"(?:a|ba|c|da|fi|k|mk|tc|z)?sh|source|\.")
# These take shell code, or the name of a variable, in which a subscript is code.
_EVALUATES = re.compile(
    r"alias|compgen|enable|eval|hash|let|mapfile|parallel|read|readarray|runuser|script|su|trap"
    r"|watch"
)
_EVALUATES_WITH = {
    "env": {"-S", "--split-string"},
    "flock": {"-c", "--command"},
    "printf": {"-v"},
    "sudo": {"-i", "-s", "--login", "--shell"},
    "test": {"-v"},
}
_ADDS_ARGUMENTS = frozenset({"find", "xargs"})
_MOVES = frozenset({"cd", "popd", "pushd", "source", "."})


class Part(Struct, frozen=True):
    """One simple command: its assignments, program and arguments, with the quotes removed."""

    words: tuple[str, ...]
    globs: frozenset[int] = frozenset()
    """The positions of the words that the shell may replace with names of files."""

    def programs(self) -> dict[str, int]:
        """The name of each program that it may run, and the position where that first occurs."""
        found: dict[str, int] = {}
        for position in self._starts():
            found.setdefault(_name(self.words[position]), position)
        return found

    def code(self) -> Sequence[str] | None:
        """The words that may be run as shell code, or None if it runs none."""
        for name, position in self.programs().items():
            if name in _EVALUATES_WITH or _SHELL.fullmatch(name) or _EVALUATES.fullmatch(name):
                arguments = self.words[position + 1 :]
                if _evaluates(name, arguments, wrapped=position > min(self._starts())):
                    return arguments
        return None

    @property
    def hides_program(self) -> bool:
        return not self.globs.isdisjoint(self._starts())

    @property
    def hides_arguments(self) -> bool:
        return bool(self.globs) or not _ADDS_ARGUMENTS.isdisjoint(list(self.programs())[:-1])

    @property
    def changes_folder(self) -> bool:
        return not _MOVES.isdisjoint(self.programs())

    def _starts(self) -> Iterator[int]:
        wrapped = False
        words = dropwhile(lambda each: _ASSIGNMENT.match(each[1]), enumerate(self.words))
        for position, word in words:
            yield position
            name = _name(word)
            if wrapped or _WRAPPER.fullmatch(name):
                wrapped = True
            elif _RUNNER.fullmatch(name):
                wrapped = any(later in _RUNS for _, later in words)
            else:
                return


class CommandRule(Struct, frozen=True):
    text: str
    words: tuple[str, ...]
    """Empty for every command."""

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
        if not any(Part(words).programs()):
            raise InvalidInputError("it names no program")
        return cls(text, words)

    def allows(self, part: Part) -> bool:
        return part.words[: len(self.words)] == self.words

    def catches(self, part: Part) -> bool:
        wanted, given = self._arguments(Part(self.words)), self._arguments(part)
        return wanted is not None and given is not None and _traits(wanted) <= _traits(given)

    def may_catch(self, part: Part) -> bool:
        """Whether it runs the rule's program, with arguments that are not written down."""
        return self._arguments(part) is not None and part.hides_arguments

    def _arguments(self, part: Part) -> Sequence[str] | None:
        position = part.programs().get(next(iter(Part(self.words).programs()), ""))
        return None if position is None else part.words[position + 1 :]


def _name(word: str) -> str:
    return word.rpartition("/")[2].lower()


def _evaluates(name: str, arguments: Sequence[str], *, wrapped: bool) -> bool:
    if name in _EVALUATES_WITH:
        return not _EVALUATES_WITH[name].isdisjoint(_traits(arguments))
    if name == "." and wrapped and not arguments:
        return False  # This one is a folder.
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
