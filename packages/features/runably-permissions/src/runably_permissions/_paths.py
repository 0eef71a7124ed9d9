"""Who may read or write a path: the rules, then the defaults, then the mode."""

import os
import re
from pathlib import Path

from msgspec import Struct

from runably_models import PermissionMode, RunInfo
from runably_permissions._findings import ALLOWED, UNDECIDED, Finding, Level, limited_by
from runably_permissions._globs import PathRule, PathSet, as_prefix, fold
from runably_permissions._rules import Rule, Rulebook


class _Guard(Struct, frozen=True):
    """Paths that ask unless the mode is bypass, or an allow rule spells out such a name."""

    names: re.Pattern[str]
    links: tuple[str, ...]
    """Names at the workspace's root that are guarded wherever they lead."""
    finding: Finding


_SECRETS = _Guard(
    re.compile(
        r"""
        \.(?:env|envrc|jks|key|keystore|p12|pem|pfx|ppk)/$
        | /\.env[.*_-](?!(?:[^/]*\.)?(?:dist|example|sample|template)/)[^/]*/$
        | /id_(?:dsa|ecdsa|ed25519|rsa)[^/]*(?<!\.pub)/$
        | /\.(?:git-credentials|netrc|npmrc|pgpass|pypirc)/$
        | /\.(?:aws|gnupg|ssh)/
        """,
        re.VERBOSE,
    ),
    (".env",),
    Finding(Level.ASK, "Such a file often holds secrets."),
)
_SETTINGS = _Guard(
    re.compile(r"/\.(?:git|runably|mcp\.json)/"),
    (".git", ".runably", ".mcp.json"),
    Finding(Level.ASK, "What is written there can start programs or change permissions."),
)
_HOME = Finding(Level.ALWAYS_ASK, "Runably keeps credentials and conversations in that folder.")


class PathJudge:
    """For reads or for writes. Making one blocks; after that it is quick, and never changes."""

    def __init__(self, rules: Rulebook, run: RunInfo, *, writes: bool) -> None:
        def own(listed: tuple[Rule, ...]) -> list[PathRule]:
            return [rule for rule in listed if isinstance(rule, PathRule) and rule.writes == writes]

        root, mode = run.root, run.session.mode
        self._guard = guard = _SETTINGS if writes else _SECRETS
        naming = [rule for rule in own(rules.allow) if guard.names.search(fold(f"/{rule.glob}/"))]
        self._deny = PathSet(own(rules.deny), root, limits=True)
        self._ask = PathSet(own(rules.ask), root, limits=True)
        self._allow = PathSet(own(rules.allow), root, limits=False)
        self._unguard = PathSet(naming, root, limits=False)
        self._links = _link_targets(root, guard.links) if root else ()
        self._root = as_prefix(root) if root else None
        self._home = fold(as_prefix(run.home)) if run.home else None
        self._scratch = as_prefix(run.scratch) if run.scratch and not writes else None
        self._skills = as_prefix(run.home / "skills") if run.home and not writes else None
        self._bypass = mode is PermissionMode.BYPASS
        self._free_inside = not writes or mode is PermissionMode.ACCEPT_EDITS

    def judge(self, resolved: Path) -> Finding:
        path = as_prefix(resolved)
        if "/../" in path:
            # The tool did not resolve it, so the most that is known is where it seems to lead.
            seeming = self.judge(Path(os.path.normpath("/" / resolved)))
            return seeming if self._bypass else max(seeming, UNDECIDED)
        folded = fold(path)
        if rule := self._deny.find(folded):
            return limited_by(rule, Level.DENY)
        if rule := self._ask.find(folded):
            return limited_by(rule, Level.ALWAYS_ASK)
        if self._scratch and path.startswith(self._scratch):
            return ALLOWED
        if self._skills and path.startswith(self._skills):
            secret = self._guard.names.search(fold(path[len(self._skills) - 1 :]))
            return self._guard.finding if secret else ALLOWED
        if self._home and folded.startswith(self._home):
            return _HOME
        if self._bypass:
            return ALLOWED
        below = path[len(self._root) - 1 :] if self._root and path.startswith(self._root) else None
        if self._guard.names.search(fold(below or path)) or folded.startswith(self._links):
            return ALLOWED if self._unguard.find(path) else self._guard.finding
        return ALLOWED if (below and self._free_inside) or self._allow.find(path) else UNDECIDED


def _link_targets(root: Path, names: tuple[str, ...]) -> tuple[str, ...]:
    links = filter(os.path.islink, (root / name for name in names))
    return tuple(fold(as_prefix(Path(os.path.realpath(link)))) for link in links)
