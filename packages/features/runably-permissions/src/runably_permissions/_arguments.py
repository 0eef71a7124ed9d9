"""Sorts a known program's arguments into options and operands, as its usage says."""

import re
from collections.abc import Iterator, Sequence

from msgspec import Struct
from msgspec.structs import replace

from runably_permissions._usage import ALWAYS, Usage, Use


class UnjudgedError(Exception):
    """There is no telling what a command does, because of this word."""

    def __init__(self, word: str) -> None:
        self.word = word


class Word(Struct, frozen=True):
    text: str
    one_of_many: bool = False
    """Whether it is among a glob's matches, whose order depends on the shell's locale."""


class Arguments(Struct):
    usage: Usage
    options: list[tuple[str, str | None]] = []
    operands: list[tuple[Use, str]] = []
    """With the files that options name."""
    separator: int | None = None
    """How many operands come before `--`."""

    def has(self, options: str) -> bool:
        names = options.split()
        return ALWAYS in names or any(name in names for name, _ in self.options)

    def values(self, option: str) -> list[str]:
        return [value for name, value in self.options if name == option and value]

    @property
    def only_looks(self) -> bool:
        effects = (Use.WRITE, Use.CHANGE, Use.ACTION)
        changes = self.usage.changes or self.usage.copies
        return not (changes or any(use in effects for use, _ in self.operands))


def sort_arguments(usage: Usage, words: Sequence[Word]) -> Arguments:
    """Raises `UnjudgedError` for any form that the usage does not list."""
    found, rest = Arguments(usage), iter(words)
    operands: list[Word] = []
    for word in rest:
        if word.text == "--":
            found.separator = len(operands)
            operands += rest
        elif word.text in usage.words.split() or re.fullmatch(r"-\d+", word.text):
            found.options.append((word.text, None))
        elif word.text.startswith("-") and word.text != "-":
            found.options += _options(usage, word.text, rest)
        else:
            operands.append(word)
    if found.has(usage.lists):
        found.usage = usage = replace(usage, operands=(Use.LIST,), first="")
    uses = usage.operands[1:] if found.has(usage.first) else usage.operands
    for position, word in enumerate(operands):
        use = uses[min(position, len(uses) - 1)]
        placed = position < len(uses) - 1 or (usage.copies and position == len(operands) - 1)
        if use is Use.UNKNOWN or (placed and word.one_of_many):
            raise UnjudgedError(word.text)
        in_place = use is Use.READ and found.has(usage.in_place)
        found.operands.append((Use.WRITE if in_place else use, word.text))
    for script in found.values("-e") or [word.text for word in operands[:1]]:
        if usage.script and not re.fullmatch(usage.script, script):
            raise UnjudgedError(script)
    return found


def files_of_options(arguments: Arguments) -> Iterator[tuple[Use, str]]:
    usage = arguments.usage
    for use, options in ((Use.READ, usage.reads), (Use.WRITE, usage.writes)):
        yield from ((use, value) for name in options.split() for value in arguments.values(name))


def _options(usage: Usage, word: str, rest: Iterator[Word]) -> Iterator[tuple[str, str | None]]:
    valued = f"{usage.text} {usage.reads} {usage.writes}".split()
    switches = usage.switches.split()
    if word.startswith("--") or word in valued:
        name, equals, value = word.partition("=")
        if name not in valued and name not in switches:
            raise UnjudgedError(word)
        yield name, value if equals else _value(word, rest) if name in valued else None
        return
    letters = "".join(each[1:] for each in switches if not each.startswith("--"))
    for position, letter in enumerate(word[1:], start=2):
        if f"-{letter}" in valued:
            yield f"-{letter}", word[position:] or _value(word, rest)
            return
        if letter in letters:
            yield f"-{letter}", None
        elif not letter.isdigit():
            raise UnjudgedError(word)


def _value(option: str, rest: Iterator[Word]) -> str:
    value = next(rest, None)
    if value is None or value.one_of_many:
        raise UnjudgedError(option)
    return value.text
