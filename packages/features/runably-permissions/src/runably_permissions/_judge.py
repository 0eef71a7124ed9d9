"""Judges a path, a URL or a name: deny rules first, then ask rules, then what allows."""

from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from runably_models import (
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
from runably_permissions._hosts import HostRule, host_of
from runably_permissions._paths import PathJudge
from runably_permissions._rules import NameRule, Rule, Rulebook

R = TypeVar("R", bound=Rule)


class Judge:
    """It blocks on paths. It notes where links lead, so it serves for one check."""

    def __init__(self, rules: Rulebook, run: RunInfo) -> None:
        self._rules = rules
        self.run = run
        self.by_mode = ALLOWED if run.session.mode is PermissionMode.BYPASS else UNDECIDED

    @cached_property
    def reads(self) -> PathJudge:
        return PathJudge(self._rules, self.run, writes=False)

    @cached_property
    def writes(self) -> PathJudge:
        return PathJudge(self._rules, self.run, writes=True)

    def tool(self, name: str, resource: Resource | None) -> Finding:
        """A limit on a custom name binds the tool of that name, whatever its resource is."""

        def binds(rule: NameRule) -> bool:
            has_own_kind = rule.name == "*" and not isinstance(resource, Custom | None)
            return not has_own_kind and rule.covers(Custom(name), any_case=True)

        has_limits = self._rules.deny or self._rules.ask
        return (self.limit(NameRule, binds) if has_limits else None) or ALLOWED

    def judge(self, resource: ReadPath | WritePath | Url | Mcp | Custom | None) -> Finding:
        match resource:
            case None:
                return ALLOWED
            case ReadPath(path, via) | WritePath(path, via):
                paths = self.reads if isinstance(resource, ReadPath) else self.writes
                return paths.judge(Path(path), Path(via) if via else None)
            case Url(url):
                return self._url(url)
            case Mcp() | Custom():
                return self._named(resource)

    def _named(self, resource: Mcp | Custom) -> Finding:
        if limit := self.limit(NameRule, lambda rule: rule.covers(resource, any_case=True)):
            return limit
        if isinstance(resource, Custom) and resource.always_ask:
            return UNDECIDED
        return self._allowance(NameRule, lambda rule: rule.covers(resource, any_case=False))

    def _url(self, url: str) -> Finding:
        host = host_of(url)
        if limit := self.limit(HostRule, lambda rule: rule.covers(host or "")):
            return limit
        if host is None:
            return self.unknown(HostRule, lambda _: True)
        return self._allowance(HostRule, lambda rule: rule.covers(host))

    def limit(self, kind: type[R], applies: Callable[[R], bool]) -> Finding | None:
        if rule := _first(self._rules.deny, kind, applies):
            return limited_by(rule, Level.DENY)
        if rule := _first(self._rules.ask, kind, applies):
            return limited_by(rule, Level.ALWAYS_ASK)
        return None

    def doubt(self, kind: type[R], may_apply: Callable[[R], bool]) -> Finding | None:
        if rule := _first(self._rules.deny + self._rules.ask, kind, may_apply):
            return Finding(Level.ALWAYS_ASK, f"Its text does not show whether {rule.text} applies.")
        return None

    def unknown(self, kind: type[R], may_apply: Callable[[R], bool]) -> Finding:
        """No rule allows what cannot be seen, and bypass mode does only if no limit may apply."""
        return self.doubt(kind, may_apply) or self.by_mode

    def allowing(self, kind: type[R], applies: Callable[[R], bool]) -> list[R]:
        return [rule for rule in self._rules.allow if isinstance(rule, kind) and applies(rule)]

    def _allowance(self, kind: type[R], applies: Callable[[R], bool]) -> Finding:
        return ALLOWED if _first(self._rules.allow, kind, applies) else self.by_mode


def _first(rules: tuple[Rule, ...], kind: type[R], applies: Callable[[R], bool]) -> R | None:
    return next((rule for rule in rules if isinstance(rule, kind) and applies(rule)), None)
