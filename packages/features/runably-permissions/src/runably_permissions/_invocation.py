"""One program as the shell will start it: in a folder, with its globs expanded. It blocks."""

import os
import re
from pathlib import Path

from msgspec import Struct

from runably_permissions._arguments import (
    Arguments,
    UnjudgedError,
    files_of_options,
    sort_arguments,
)
from runably_permissions._disk import Disk
from runably_permissions._git import in_bare_repository
from runably_permissions._programs import Part, count_assignments
from runably_permissions._usage import GIT, GIT_LOOKING, LOOKING, PRINTING, PROGRAMS, Use
from runably_permissions._words import is_literal

_STARTS_HERE = re.compile(r"du|find|ls|rg|tree|[ef]?grep")


class Invocation(Struct, frozen=True):
    program: str
    folder: Path
    words: tuple[str, ...]
    arguments: Arguments | None = None
    """None for a program whose usage is not known."""
    git_command: str = ""

    @classmethod
    def of(cls, part: Part, folder: Path, disk: Disk) -> "Invocation":
        """Raises `UnjudgedError`."""
        first, *written = part.written[count_assignments(part.words) :] or ("",)
        program, command = part.program, ""
        if program in PRINTING:
            return cls(program, folder, (first,), Arguments(PROGRAMS[program]))
        known = program in PROGRAMS
        # What is not written down makes the whole script opaque, so no rule allows it anyway.
        shown = (each for each in written if known or is_literal(each))
        words = [word for each in shown for word in disk.expand(each, folder)]
        texts = (program, *(word.text for word in words))
        if not known:
            return cls(program, folder, texts)
        while program == "git" and words and not command:
            if (word := words.pop(0)).text == "-C" and words and not words[0].one_of_many:
                folder = Path(os.path.realpath(folder / words.pop(0).text))
            elif word.text in GIT and not word.one_of_many:
                command = word.text
            elif word.text not in ("-P", "--no-pager", "--version"):
                raise UnjudgedError(word.text)
        arguments = sort_arguments(GIT[command] if command else PROGRAMS[program], words)
        use = arguments.usage.operands[-1]
        starts_here = _STARTS_HERE.fullmatch(program) and not (program == "rg" and part.is_piped)
        if starts_here and all(each is not use for each, _ in arguments.operands):
            arguments.operands.append((use, "."))
        for each, text in arguments.operands if command else ():
            if each is Use.CHANGE and re.search(r"^:|[*?[\\]", text):  # Git expands these itself.
                raise UnjudgedError(text)
        return cls(program, folder, texts, arguments, command)

    @property
    def only_looks(self) -> bool:
        if not (self.arguments and self.arguments.only_looks):
            return False
        return all(use is Use.READ for use, _ in files_of_options(self.arguments))

    def needs_no_rule(self, root: Path, *, trusted: bool) -> bool:
        """Whether a built-in rule allows it, provided that it only reaches what `read` may."""
        if self.git_command in GIT_LOOKING:
            # Git starts whatever programs a repository's settings name.
            listed = trusted and not in_bare_repository(self.folder, root)
        else:
            listed = self.program in LOOKING
        places = (self.folder / each / self.program for each in os.get_exec_path())
        planted = (place for place in places if os.path.lexists(place) and root in place.parents)
        return listed and self.only_looks and not any(planted)
