"""The permission port that sessions use: a mode, rules, and what people have already allowed."""

import asyncio
from pathlib import Path
from threading import Lock

from msgspec import Struct

from runably_models import Command, ReadPath, RunId, RunInfo, WritePath
from runably_permissions._findings import ALLOWED, UNDECIDED, Finding, Level
from runably_permissions._globs import as_prefix
from runably_permissions._grants import Grants
from runably_permissions._judge import Judge
from runably_permissions._paths import PathJudge
from runably_permissions._rules import PermissionRules, Rulebook
from runably_permissions._settings import rules_of
from runably_tool import Allow, Ask, Deny, ForceReject, PermissionDecision, PermissionRequest

_NO_RULES = PermissionRules()
_MAX_RUNS = 256
_ALL_EDITS = ("write(**)",)


class _Known(Struct):
    """What is kept of one run."""

    rules: Rulebook | str
    """Or why the workspace's settings cannot be used."""
    reads: PathJudge | None = None
    """For `may_read`, as of the latest check of a path or a command."""


class _Ruling(Struct, frozen=True):
    finding: Finding
    only_looks: bool = False
    rules: tuple[str, ...] = ()
    """They might allow the call."""


class ModePolicy:
    """Read-only mode needs little here: the loop denies any call that does not only look."""

    def __init__(self, grants: Grants, rules: PermissionRules = _NO_RULES) -> None:
        self._grants = grants
        self._rules = Rulebook().plus(rules)
        self._runs: dict[RunId, _Known] = {}
        self._lock = Lock()

    async def check(self, request: PermissionRequest) -> PermissionDecision:
        run = request.call.run
        if not (known := self._runs.get(run.id)):
            known = await asyncio.to_thread(self._learn, run) if run.root else _Known(self._rules)
        if isinstance(rules := known.rules, str):
            return ForceReject(rules)
        ruling = await _rule(request, rules, known)
        if ruling.finding.level is Level.ASK:
            if await self._grants.cover(request):
                return Allow(read_only=ruling.only_looks)
            if remembered := await self._grants.rules_for(run.session):
                rules = rules.plus(PermissionRules(allow=remembered))
                ruling = await _rule(request, rules, known)
        match ruling.finding.level:
            case Level.ALLOW:
                return Allow(read_only=ruling.only_looks)
            case Level.DENY:
                return Deny(ruling.finding.reason)
            case _:
                offer = ruling.rules if await _would_allow(request, rules, ruling) else ()
                return Ask(ruling.finding.reason, rules=offer, read_only=ruling.only_looks)

    def may_read(self, request: PermissionRequest, path: Path) -> bool:
        run, own = request.call.run, request.resource
        known = self._runs.get(run.id) or self._learn(run)
        if isinstance(known.rules, str):
            return False
        reads = known.reads = known.reads or Judge(known.rules, run).reads
        if isinstance(own, Command):
            # It was allowed to run. No mode opens a guarded file to it: only a rule that names one.
            return not reads.guards(path)
        finding = reads.judge(path)
        if finding is ALLOWED or not isinstance(own, ReadPath):
            return finding is ALLOWED
        # The call was approved. That opens its own path, and below it only ordinary files.
        if finding is UNDECIDED:
            return as_prefix(path).startswith(own.path.rstrip("/") + "/") and ".." not in path.parts
        return finding.level is not Level.DENY and str(path) == own.path

    def _learn(self, run: RunInfo) -> _Known:
        known = _Known(rules_of(run, self._rules))
        with self._lock:
            self._runs[run.id] = known
            if len(self._runs) > _MAX_RUNS:
                del self._runs[next(iter(self._runs))]
        return known


async def _rule(request: PermissionRequest, rules: Rulebook, known: _Known) -> _Ruling:
    judge = Judge(rules, request.call.run)
    if not isinstance(request.resource, ReadPath | WritePath | Command):
        return _judge(request, judge)
    ruling, known.reads = await asyncio.to_thread(lambda: (_judge(request, judge), judge.reads))
    return ruling


async def _would_allow(request: PermissionRequest, rules: Rulebook, ruling: _Ruling) -> bool:
    if not (ruling.rules and ruling.finding is UNDECIDED):
        return False
    judge = Judge(rules.plus(PermissionRules(allow=ruling.rules)), request.call.run)
    trial = await asyncio.to_thread(_judge, request, judge, asks_git=False)
    return trial.finding.level is Level.ALLOW


def _judge(request: PermissionRequest, judge: Judge, *, asks_git: bool = True) -> _Ruling:
    resource = request.resource
    by_name = judge.tool(request.call.tool, resource)
    if not isinstance(resource, Command):
        offer = _ALL_EDITS if isinstance(resource, WritePath) else ()
        return _Ruling(max(judge.judge(resource), by_name), rules=offer)
    from runably_permissions._commands import CommandJudge
    from runably_permissions._prefixes import rule_for

    line = CommandJudge(judge, resource.command, asks_git=asks_git)
    offer = dict.fromkeys(filter(None, map(rule_for, line.without_rule)))
    return _Ruling(max(line.finding, by_name), line.only_looks, tuple(offer))
