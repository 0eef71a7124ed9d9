"""Judges a command line: each program, what its arguments reach, and each redirection."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from runably_permissions._access import Access
from runably_permissions._arguments import UnjudgedError
from runably_permissions._disk import Disk
from runably_permissions._findings import ALLOWED, UNDECIDED, Finding, Level
from runably_permissions._folders import folders_of
from runably_permissions._git import shown_files
from runably_permissions._globs import PathRule
from runably_permissions._invocation import Invocation
from runably_permissions._judge import Judge
from runably_permissions._programs import CommandRule, Part, count_assignments
from runably_permissions._shell import Redirection, parse
from runably_permissions._usage import PRINTING, Use


class CommandJudge:
    """Making one judges the line, and blocks. Without `asks_git`, Git is taken to show no file."""

    def __init__(self, judge: Judge, command: str, *, asks_git: bool = True) -> None:
        self._judge = judge
        self._root = judge.run.root
        self._script = script = parse(command)
        self._disk = Disk()
        self._asks_git = asks_git
        self._git_changes = False
        self._writes = any(each.writes and each.path != os.devnull for each in script.redirections)
        self.only_looks = bool(self._root and script.parts) and not (script.opaque or self._writes)
        self.without_rule: list[Part] = []
        self.finding = max(self._findings())

    def _findings(self) -> Iterator[Finding]:
        judge, script = self._judge, self._script
        yield judge.limit(CommandRule, lambda rule: not rule.words) or ALLOWED
        if script.opaque:
            yield judge.unknown(CommandRule, lambda _: True)
        parts = script.parts or [Part(())]
        folders = folders_of(parts, self._root) if self._root else [set[Path]()] * (len(parts) + 1)
        for part, places in zip(parts, folders, strict=False):
            yield (
                judge.limit(CommandRule, lambda rule, part=part: rule.catches(part))
                or judge.doubt(CommandRule, lambda rule, part=part: rule.may_catch(part))
                or ALLOWED
            )
            yield from self._part(part, places)
        for each in script.redirections:
            yield from self._redirection(each, folders[each.part])

    def _part(self, part: Part, folders: set[Path] | None) -> Iterator[Finding]:
        rules = self._rules_for(part)
        allowed = bool(rules) or self._judge.by_mode is ALLOWED
        built_in = False
        try:
            invocations = self._invocations(part, folders)
            plain = part.words[:1] == (part.program,) and part.innermost() is part
            self.only_looks &= plain and all(each.only_looks for each in invocations)
            built_in = plain and not self._writes and self._need_no_rule(invocations)
            for each in invocations:
                yield from self._arguments(each, rules, may_run=allowed or built_in)
        except UnjudgedError as error:
            self.only_looks, self._git_changes, built_in = False, True, False
            for folder in folders or ():
                with suppress(UnjudgedError):
                    yield from self._access(folder).of_unknown(part.words)
            if allowed and not any(error.word in rule.words for rule in rules):
                yield self._unjudged(error.word, rules)
        if not (allowed or built_in):
            self.without_rule.append(part)
            yield UNDECIDED

    def _rules_for(self, part: Part) -> Sequence[CommandRule]:
        """To allow `timeout` or `env` is not to allow whatever they are given."""
        rules, inner = self._judge.allowing(CommandRule, lambda rule: rule.allows(part)), part
        if rules and part.only_wraps and (inner := part.innermost()) is not part:
            outer = part.words[: -len(inner.words)]
            rules = [rule for rule in rules if not 0 < len(rule.words) <= len(outer)]
            if not any(count_assignments([word]) for word in outer):
                rules += self._judge.allowing(CommandRule, lambda rule: rule.allows(inner))
        return rules

    def _invocations(self, part: Part, folders: set[Path] | None) -> list[Invocation]:
        inner = part.innermost()
        if folders is None:
            if inner.program not in PRINTING:
                raise UnjudgedError("the folder that it runs in")
            return []
        if part.program == "ln" and len(self._script.parts) > 1:
            raise UnjudgedError("the link that it makes")
        if "xargs" in part.programs() and inner.program not in PRINTING:
            raise UnjudgedError("the arguments that xargs adds")
        found = [
            Invocation.of(each, folder, self._disk) for folder in folders for each in {part, inner}
        ]
        return [
            each
            for each in found
            if each.arguments or inner is part or each.program == part.program
        ]

    def _need_no_rule(self, invocations: Sequence[Invocation]) -> bool:
        root, trusted = self._root, self._judge.run.trusted
        return bool(root and invocations) and all(
            root and each.needs_no_rule(root, trusted=trusted) for each in invocations
        )

    def _arguments(
        self, call: Invocation, rules: Iterable[CommandRule], *, may_run: bool
    ) -> Iterator[Finding]:
        access, arguments = self._access(call.folder), call.arguments
        if arguments is None:
            yield from access.of_unknown(call.words)
            return
        yield from access.of_known(arguments, {word for rule in rules for word in rule.words})
        if call.git_command and self._root:
            yield access.judge(Use.LIST, call.folder)
            matters = self._judge.by_mode is not ALLOWED or self._judge.reads.has_limits
            if may_run and matters and self._asks_git:
                stale = self._git_changes
                shown = shown_files(
                    call.git_command, arguments, call.folder, self._root, stale=stale
                )
                yield from map(access.shown, shown)
            self._git_changes |= not call.only_looks

    def _unjudged(self, word: str, rules: Sequence[CommandRule]) -> Finding:
        """Bypass mode and `command(*)` allow even this, unless a rule over paths may apply."""
        if doubt := self._judge.doubt(PathRule, lambda _: True):
            return doubt
        if self._judge.by_mode is ALLOWED or not all(rule.words for rule in rules):
            return ALLOWED
        return Finding(Level.ASK, f"No rule can tell what it does, because of {word[:80]}.")

    def _redirection(self, each: Redirection, folders: set[Path] | None) -> Iterator[Finding]:
        if each.path == os.devnull:
            return
        if each.path and (folders or each.path.startswith(("/", "~"))):
            use, name = Use.WRITE if each.writes else Use.READ, os.path.expanduser(each.path)  # noqa: PTH111
            with suppress(UnjudgedError):
                for access in map(self._access, folders or [Path("/")]):
                    yield access.judge(use, access.locate(name))
                return
        yield self._judge.unknown(PathRule, lambda rule: each.writes or not rule.writes)

    def _access(self, folder: Path) -> Access:
        return Access(self._judge.reads, self._judge.writes, self._disk, folder)
