"""The permission port that sessions use: a mode, rules, and what people have already allowed."""

import asyncio
from pathlib import Path
from threading import Lock

from runably_models import Command, ReadPath, Resource, RunId, RunInfo, WritePath
from runably_permissions._findings import ALLOWED, UNDECIDED, Finding, Level
from runably_permissions._globs import as_prefix
from runably_permissions._grants import Grants
from runably_permissions._judge import Judge
from runably_permissions._paths import PathJudge
from runably_permissions._rules import PermissionRules, Rulebook
from runably_permissions._settings import SETTINGS, with_settings
from runably_tool import Allow, Ask, Deny, ForceReject, PermissionDecision, PermissionRequest

_NO_RULES = PermissionRules()
_MAX_RUNS = 256


class ModePolicy:
    """Read-only mode needs nothing here: the loop denies such calls whatever the port says."""

    def __init__(self, grants: Grants, rules: PermissionRules = _NO_RULES) -> None:
        self._grants = grants
        self._rules = Rulebook().plus(rules)
        self._reads: dict[RunId, PathJudge] = {}
        """For `may_read`, as of each run's latest check of a path."""
        self._lock = Lock()

    async def check(self, request: PermissionRequest) -> PermissionDecision:
        run, resource = request.call.run, request.resource
        if resource is None:
            return Allow()
        if isinstance(resource, ReadPath | WritePath | Command) or SETTINGS in run.trusted_files:
            finding = await asyncio.to_thread(self._judge, run, resource)
        else:
            finding = self._judge(run, resource)
        match finding:
            case str():
                return ForceReject(finding)
            case Finding(Level.ALLOW):
                return Allow()
            case Finding(Level.DENY):
                return Deny(finding.reason)
            case Finding(Level.ASK) if await self._grants.cover(run.session, resource):
                return Allow()
            case Finding():
                return Ask(finding.reason)

    def may_read(self, request: PermissionRequest, path: Path) -> bool:
        run, own = request.call.run, request.resource
        if not (reads := self._reads.get(run.id)):
            if isinstance(rules := self._rules_of(run), str):
                return False
            reads = self._keep(run, Judge(rules, run).reads)
        finding = reads.judge(path)
        if isinstance(own, Command):
            return finding in (ALLOWED, UNDECIDED)
        if finding is ALLOWED or not isinstance(own, ReadPath):
            return finding is ALLOWED
        # The call was approved. That opens its own path, and below it only ordinary files.
        if finding is UNDECIDED:
            return as_prefix(path).startswith(own.path.rstrip("/") + "/") and ".." not in path.parts
        return finding.level is not Level.DENY and str(path) == own.path

    def _judge(self, run: RunInfo, resource: Resource) -> Finding | str:
        """A finding, or why the workspace's settings cannot be used."""
        if isinstance(rules := self._rules_of(run), str):
            return rules
        judge = Judge(rules, run)
        if isinstance(resource, ReadPath | WritePath):
            self._keep(run, judge.reads)
        return judge.judge(resource)

    def _rules_of(self, run: RunInfo) -> Rulebook | str:
        settings = run.trusted_files.get(SETTINGS)
        return with_settings(self._rules, settings) if settings else self._rules

    def _keep(self, run: RunInfo, reads: PathJudge) -> PathJudge:
        with self._lock:
            self._reads[run.id] = reads
            if len(self._reads) > _MAX_RUNS:
                del self._reads[next(iter(self._reads))]
        return reads
