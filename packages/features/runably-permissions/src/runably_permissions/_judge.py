"""Judges each kind of resource: deny rules first, then ask rules, then what allows."""

import os
from collections.abc import Callable, Iterator
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from runably_models import (
    Command,
    Custom,
    Mcp,
    PermissionMode,
    ReadPath,
    Resource,
    RunInfo,
    Url,
    WritePath,
)
from runably_permissions._findings import ALLOWED, UNDECIDED, Finding, Level, limited_by
from runably_permissions._globs import PathRule
from runably_permissions._hosts import HostRule, host_of
from runably_permissions._paths import PathJudge
from runably_permissions._programs import CommandRule, Part
from runably_permissions._rules import NameRule, Rule, Rulebook
from runably_permissions._shell import Redirection, parse

R = TypeVar("R", bound=Rule)


class Judge:
    """It blocks on paths and commands. It notes where links lead, so it serves for one check."""

    def __init__(self, rules: Rulebook, run: RunInfo) -> None:
        self._rules = rules
        self._run = run
        self._by_mode = ALLOWED if run.session.mode is PermissionMode.BYPASS else UNDECIDED

    @cached_property
    def reads(self) -> PathJudge:
        return PathJudge(self._rules, self._run, writes=False)

    @cached_property
    def writes(self) -> PathJudge:
        return PathJudge(self._rules, self._run, writes=True)

    def judge(self, resource: Resource) -> Finding:
        match resource:
            case ReadPath(path):
                return self.reads.judge(Path(path))
            case WritePath(path):
                return self.writes.judge(Path(path))
            case Command(command):
                return max(self._script(command))
            case Url(url):
                return self._url(url)
            case Mcp() | Custom():
                return self._named(resource)

    def _named(self, resource: Mcp | Custom) -> Finding:
        if limit := self._limit(NameRule, lambda rule: rule.covers(resource, any_case=True)):
            return limit
        if isinstance(resource, Custom) and resource.always_ask:
            return UNDECIDED
        return self._allowance(NameRule, lambda rule: rule.covers(resource, any_case=False))

    def _url(self, url: str) -> Finding:
        host = host_of(url)
        if limit := self._limit(HostRule, lambda rule: rule.covers(host or "")):
            return limit
        if host is None:
            return self._unknown(HostRule, lambda _: True)
        return self._allowance(HostRule, lambda rule: rule.covers(host))

    def _script(self, command: str) -> Iterator[Finding]:
        yield self._limit(CommandRule, lambda rule: not rule.words) or ALLOWED
        script = parse(command)
        if script.opaque:
            yield self._unknown(CommandRule, lambda _: True)
        yield from map(self._part, script.parts or [Part(())])
        yield from map(self._redirection, script.redirections)

    def _part(self, part: Part) -> Finding:
        return (
            self._limit(CommandRule, lambda rule: rule.catches(part))
            or self._doubt(CommandRule, lambda rule: rule.may_catch(part))
            or self._allowance(CommandRule, lambda rule: rule.allows(part))
        )

    def _redirection(self, redirection: Redirection) -> Finding:
        if redirection.path == os.devnull:
            return ALLOWED
        if path := _locate(redirection.path, self._run.root):
            return (self.writes if redirection.writes else self.reads).judge(path)
        return self._unknown(PathRule, lambda rule: rule.writes == redirection.writes)

    def _limit(self, kind: type[R], applies: Callable[[R], bool]) -> Finding | None:
        if rule := _first(self._rules.deny, kind, applies):
            return limited_by(rule, Level.DENY)
        if rule := _first(self._rules.ask, kind, applies):
            return limited_by(rule, Level.ALWAYS_ASK)
        return None

    def _doubt(self, kind: type[R], may_apply: Callable[[R], bool]) -> Finding | None:
        if rule := _first(self._rules.deny + self._rules.ask, kind, may_apply):
            return Finding(Level.ALWAYS_ASK, f"Its text does not show whether {rule.text} applies.")
        return None

    def _unknown(self, kind: type[R], may_apply: Callable[[R], bool]) -> Finding:
        """No rule allows what cannot be seen, and bypass mode does only if no limit may apply."""
        return self._doubt(kind, may_apply) or self._by_mode

    def _allowance(self, kind: type[R], applies: Callable[[R], bool]) -> Finding:
        return ALLOWED if _first(self._rules.allow, kind, applies) else self._by_mode


def _first(rules: tuple[Rule, ...], kind: type[R], applies: Callable[[R], bool]) -> R | None:
    return next((rule for rule in rules if isinstance(rule, kind) and applies(rule)), None)


def _locate(written: str | None, root: Path | None) -> Path | None:
    """Where a shell that starts at the root would find a path."""
    if written is None or root is None:
        return None
    path = root / os.path.expanduser(written)  # noqa: PTH111
    # What is in these depends on which process looks.
    if Path(os.path.normpath(path)).parts[1:2] in (("dev",), ("proc",)):
        return None
    return Path(os.path.realpath(path))
