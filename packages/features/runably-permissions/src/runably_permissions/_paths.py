"""Who may read or write a path: the rules, then the defaults, then the mode."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from msgspec import Struct

from runably_models import PermissionMode, RunInfo
from runably_permissions._findings import ALLOWED, UNDECIDED, Finding, Level, limited_by
from runably_permissions._globs import PathRule, PathSet, as_prefix, fold
from runably_permissions._rules import Rule, Rulebook
from runably_permissions._settings import SETTINGS


class _Guard(Struct, frozen=True):
    """Paths that ask unless the mode is bypass, or an allow rule spells out such a name."""

    names: re.Pattern[str]
    links: tuple[str, ...]
    """Names at the workspace's root that are guarded wherever they lead."""
    finding: Finding

    def link_targets(self, root: Path | None) -> tuple[str, ...]:
        return _places(filter(os.path.islink, (root / name for name in self.links))) if root else ()

    def exceptions(self, allowing: Iterable[PathRule], root: Path | None) -> PathSet:
        naming = (rule for rule in allowing if self.names.search(fold(f"/{rule.glob}/")))
        return PathSet(naming, root, limits=False)


_SECRETS = _Guard(
    re.compile(
        r"""
        \.(?:env|envrc|jks|key|keystore|p12|pem|pfx|ppk)/$
        | /\.env[.*_-](?!(?:[^/]*\.)?(?:dist|example|sample|template)/)[^/]*/$
        | /id_(?:dsa|ecdsa|ed25519|rsa)[^/]*(?<!\.pub)/$
        | /\.(?:git-credentials|netrc|npmrc|pgpass|pypirc)/$
        | /\.(?:aws|gnupg|ssh)/
        | /\.git/(?:modules/.*/)?config/$  # A remote's address or header may hold a token.
        | /[0-9a-f]{64}/[0-9a-f]{64}/$  # A stored attachment, such as undo's copy of a secret.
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
_TRUSTED = Finding(
    Level.ALWAYS_ASK, "After that change, none of the workspace's trusted settings would count."
)
_TRUSTABLE = (SETTINGS, ".runably/agents", ".mcp.json")


class PathJudge:
    """For reads or for writes. Making one blocks; after that it is quick, and never changes.

    What limits reading a path limits writing it too: an edit's outcome tells what a file holds,
    and a write would replace what nobody has looked at.
    """

    def __init__(self, rules: Rulebook, run: RunInfo, *, writes: bool) -> None:
        def limits(listed: tuple[Rule, ...]) -> PathSet:
            binding = (rule for rule in _over_paths(listed) if writes or not rule.writes)
            return PathSet(binding, root, limits=True)

        root, mode = run.root, run.session.mode
        allowing = [rule for rule in _over_paths(rules.allow) if rule.writes == writes]
        self._deny, self._ask = limits(rules.deny), limits(rules.ask)
        self._allow = PathSet(allowing, root, limits=False)
        self._guards = [
            (guard, guard.link_targets(root), guard.exceptions(allowing, root))
            for guard in ((_SETTINGS, _SECRETS) if writes else (_SECRETS,))
        ]
        trusted = {*_TRUSTABLE, *run.trusted_files} if writes and run.trusted_files else ()
        self._trusted = _places(root / name for name in trusted) if root else ()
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
            secret = _SECRETS.names.search(fold(path[len(self._skills) - 1 :]))
            return _SECRETS.finding if secret else ALLOWED
        if self._home and folded.startswith(self._home):
            return _HOME
        if folded.startswith(self._trusted):
            return _TRUSTED
        if self._bypass:
            return ALLOWED
        below = path[len(self._root) - 1 :] if self._root and path.startswith(self._root) else None
        for guard, links, exceptions in self._guards:
            guarded = guard.names.search(fold(below or path)) or folded.startswith(links)
            if guarded and not exceptions.find(path):
                return guard.finding
        return ALLOWED if (below and self._free_inside) or self._allow.find(path) else UNDECIDED


def _over_paths(rules: tuple[Rule, ...]) -> list[PathRule]:
    return [rule for rule in rules if isinstance(rule, PathRule)]


def _places(paths: Iterable[Path]) -> tuple[str, ...]:
    """Where each leads, as a folded prefix."""
    return tuple(fold(as_prefix(Path(os.path.realpath(path)))) for path in paths)
