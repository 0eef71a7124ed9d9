"""Judges the files that one simple command's arguments reach, from one folder. It blocks."""

# Unlike those of Path, the tests in os.path take any word, however long or odd.
# ruff: noqa: PTH111, PTH112, PTH113

import os
import re
from collections.abc import Callable, Iterator, Sequence
from fnmatch import fnmatchcase
from functools import cache
from itertools import pairwise
from pathlib import Path

from msgspec import Struct

from runably_permissions._arguments import Arguments, UnjudgedError, files_of_options
from runably_permissions._disk import Disk, brought_back, skips_nothing
from runably_permissions._findings import ALLOWED, UNDECIDED, Finding, Level
from runably_permissions._git import is_plain_config
from runably_permissions._paths import PathJudge
from runably_permissions._usage import PROGRAMS, RG_TYPES, Use

_STREAMS = ("-", os.devnull, "/dev/stdin", "/dev/stdout", "/dev/stderr")
_ARCHIVER = re.compile(r"7z|ack|ag|cpio|gzip|rgrep|rsync|scp|tar|ugrep|zip|zstd")
# With these, a program runs another, or changes files that the line does not name.
_ACTS = {
    "fd": r"-[a-zA-Z]*[xX].*|--exec.*",
    "gzip": r"-[a-z\d]*r.*|--rec.*",
    "rsync": r"-[a-zA-Z]*e.*|--(del|remove|rsh|rsync-path).*",
    "tar": r"-[a-zA-Z]*[xIF].*|--(checkpoint-|ext|get|info|new-vol|rem|rmt|rsh|to-c|use).*",
    "zip": r"-[a-zA-Z]*[mT].*|--(move|unzip-command).*",
}
# These check or run the files that they are given, and write only where an option says.
_CHECKER = re.compile(
    r"(?:ba)?sh|cargo|check|flake8|go|jest|make|mocha|mypy|node|p?npm|pylint|pyright|pytest"
    r"|python[\d.]*|rspec|test|tsc|vitest|yarn"
)
_FIXES = ("--fix", "--write")
_PIECE = re.compile(r"""[^\s=:,@'"`()\[\]{}<>|;&]+""")


class Access(Struct, frozen=True):
    reads: PathJudge
    writes: PathJudge
    disk: Disk
    folder: Path

    def of_known(self, arguments: Arguments, spelt: set[str]) -> Iterator[Finding]:
        """`spelt` has the words of the rules that allow it. A write that they spell is allowed."""
        operands, usage = arguments.operands, arguments.usage
        in_place = not spelt.isdisjoint(usage.in_place.split())
        if usage.copies and len(operands) > 1:
            *operands, (_, destination) = operands
            for _, source in operands:
                yield from self._copy(source, destination)
        for given, text in (*files_of_options(arguments), *operands):
            if given in (Use.TEXT, Use.ACTION) or (text in _STREAMS and given is Use.READ):
                continue
            use = Use.CHANGE if given is Use.WRITE and (in_place or text in spelt) else given
            path = self.locate(text)
            if use is not Use.REVISION or os.path.lexists(path):
                yield self.judge(use, path)
            if arguments.has(usage.recursive):
                yield from self._below(use, path, arguments)

    def of_unknown(self, words: Sequence[str]) -> Iterator[Finding]:
        """Any word that names a file may have it read, or written."""
        archives = any(_ARCHIVER.fullmatch(Path(word).name) for word in words[:1])
        checks = any(_CHECKER.fullmatch(Path(word).name) for word in words[:4])
        checks = checks and not any(word in _FIXES for word in words)
        for before, word in pairwise(words):
            attached = re.match(r"-[\w-]*=|\w+=|-\w(?=.)", word)
            name = word[attached.end() :] if attached else word
            output = bool(attached) or before.startswith(("--", "-o"))
            if name and (name not in _STREAMS or words[0] == "ln"):
                yield from self._named(self.locate(name), name, written=output or not checks)
                if archives:
                    yield from self._files(Use.READ, self.locate(name))
            for piece in _PIECE.findall(word):
                if os.path.isfile(path := self.folder / os.path.expanduser(piece)):
                    yield _at_most_asks(self.judge(Use.READ, path))
        if word := _acting_word(words):
            raise UnjudgedError(word)

    def locate(self, text: str) -> Path:
        path = self.folder / text
        # What is in these depends on which process looks.
        if text != os.devnull and re.match(r"/+(dev|proc)(/|$)", os.path.normpath(path)):
            raise UnjudgedError(text)
        return path

    def judge(self, use: Use, path: Path) -> Finding:
        """By its name, and by where its links lead."""
        if str(path) == os.devnull:
            if use is Use.CHANGE:  # It takes any write, but root can remove or replace it.
                raise UnjudgedError(os.devnull)
            return ALLOWED
        resolved = Path(os.path.realpath(path))
        if use not in (Use.WRITE, Use.CHANGE):
            return self._about(path, self.reads.judge(resolved, path))
        if path.name.startswith("-"):  # A later glob would make an option of it.
            raise UnjudgedError(path.name)
        finding = self.writes.judge(resolved, path)
        free = use is Use.CHANGE and finding is UNDECIDED and self.writes.is_inside(resolved)
        return ALLOWED if free else self._about(path, finding)

    def shown(self, path: Path) -> Finding:
        """For a file that is reached on the way, and whose links are not followed."""
        finding = self.reads.judge(path)
        plain = finding.level is Level.ASK and finding.reason and is_plain_config(path)
        return ALLOWED if plain else self._about(path, finding)

    def _named(self, path: Path, name: str, *, written: bool) -> Iterator[Finding]:
        if exists := os.path.lexists(path) and name != "/":
            yield self.judge(Use.READ, path)
        top = name.removeprefix("./").partition("/")[0]
        placed = os.path.isdir(path.parent) or (top and os.path.isdir(self.folder / top))
        new = re.fullmatch(r"\S*[./]\S*", name) and len(path.parts) > 2 and placed
        if written and (exists or new) and not path.name.startswith("-"):
            finding = self.judge(Use.CHANGE, path)
            yield _at_most_asks(finding) if exists or finding.reason else finding

    def _below(self, use: Use, folder: Path, arguments: Arguments) -> Iterator[Finding]:
        names_brought_back = cache(brought_back)
        hidden = arguments.has(arguments.usage.hidden)
        chosen = _chosen_by_rg(arguments)
        # With both, grep takes a file that neither names if --exclude comes first.
        excluded = arguments.values("--exclude")
        included = [] if excluded else arguments.values("--include") or chosen
        excluded = [] if arguments.has("--include") else excluded

        def skips(path: Path, is_folder: bool) -> bool:
            if not hidden and path.name.startswith("."):
                return not _matches(path.name, [*chosen, *names_brought_back(path.parent)])
            if is_folder:
                return path.name in arguments.values("--exclude-dir")
            wanted = not included or _matches(path.name, included)
            return not wanted or _matches(
                path.name, [each for each in excluded if _is_simple(each)]
            )

        follows = arguments.has(arguments.usage.follows)
        return self._files(use, folder, skips, follows=follows)

    def _files(
        self,
        use: Use,
        folder: Path,
        skips: Callable[[Path, bool], bool] = skips_nothing,
        *,
        follows: bool = False,
    ) -> Iterator[Finding]:
        if use is Use.LIST and not self.reads.has_limits:
            return
        for entry in self.disk.walk(Path(os.path.realpath(folder)), skips):
            path = Path(entry.path)
            if use is Use.LIST:
                # A secret's name is no secret, but a rule also covers the names below a folder.
                finding = self.reads.judge(path.parent)
                yield (
                    _at_most_asks(self._about(path.parent, finding))
                    if finding.level > Level.ASK
                    else ALLOWED
                )
            elif use is not Use.READ:
                yield self.judge(use, path) if not entry.is_symlink() else self._link(path)
            elif not entry.is_symlink():
                yield self.shown(path)
            elif follows and os.path.isdir(path):
                raise UnjudgedError(entry.name)
            elif follows:
                yield self.judge(use, path)

    def _link(self, path: Path) -> Finding:
        finding = self.writes.judge(path)
        return ALLOWED if finding is UNDECIDED else self._about(path, finding)

    def _copy(self, source: str, destination: str) -> Iterator[Finding]:
        start, end = self.locate(source), self.locate(destination)
        # Which of the two it is can depend on an earlier command.
        ends = [end, end / start.name] if os.path.isdir(end) or not os.path.lexists(end) else [end]
        below = [Path(entry.path) for entry in self.disk.walk(start, skips_nothing)]
        if any(map(os.path.islink, (start, *below))):  # One may lead elsewhere from its new place.
            raise UnjudgedError(source)
        for name in (Path(), *(path.relative_to(start) for path in below)):
            yield from (self.judge(Use.CHANGE, each / name) for each in ends)

    def _about(self, path: Path, finding: Finding) -> Finding:
        if not finding.reason:
            return finding
        return Finding(finding.level, f"It reaches {self.reads.name_of(path)}. {finding.reason}")


def _at_most_asks(finding: Finding) -> Finding:
    """For a guess at what a command does, which a person can correct."""
    return (
        Finding(min(finding.level, Level.ALWAYS_ASK), finding.reason) if finding.reason else ALLOWED
    )


def _acting_word(words: Sequence[str]) -> str | None:
    acts = _ACTS.get(Path(words[0]).name) if words else None
    for position, word in enumerate(words[1:] if acts else ()):
        bare = words[0] == "tar" and position == 0 and not word.startswith("-")
        if acts and re.fullmatch(acts, "-" * bare + word, re.DOTALL):
            return word
    return None


def _chosen_by_rg(arguments: Arguments) -> list[str]:
    """Patterns for the only names that it searches, hidden or not. Empty if it is not told."""
    if arguments.usage is not PROGRAMS["rg"]:
        return []
    names: list[str] = []
    for glob in (*arguments.values("-g"), *arguments.values("--glob")):
        if choice := re.fullmatch(r"([^!{}\\]*)\{([\w.,]+)\}([^{}]*)", glob):
            names += (choice[1] + each + choice[3] for each in choice[2].split(","))
        elif not glob.startswith("!"):
            names.append(glob)
    for kind in (*arguments.values("-t"), *arguments.values("--type")):
        names += [f"*.{each}" for each in RG_TYPES[kind].split()] if kind in RG_TYPES else ["*"]
    plain = (re.fullmatch(r"(?:[\w.*/-]*/)?([\w.*-]+)", name) for name in names)
    return [each[1] if each else "*" for each in plain]


def _is_simple(pattern: str) -> bool:
    return {"[", "{", "\\", "/"}.isdisjoint(pattern)


def _matches(name: str, patterns: Sequence[str]) -> bool:
    return any(not _is_simple(each) or fnmatchcase(name, each) for each in patterns)
