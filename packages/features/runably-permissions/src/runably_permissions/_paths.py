"""Who may read or write a path: the rules, then the defaults, then the mode."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from msgspec import Struct

from runably_disk import INSTRUCTION_NAMES, PROJECT_FOLDERS, personal_folders
from runably_models import PermissionMode, RunInfo, lazy_regex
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
    lazy_regex(
        r"""
        \.(?:env|envrc|jks|kdbx|key|keystore|keytab|ovpn|p8|p12|pem|pfx|ppk|tfstate|tfvars)
          (?:~|\#|\.backup|\.bak|\.old|\.orig|\.swp)?/$  # With the copies that editors leave.
        | /\.(?:env|dev\.vars)[.*_-](?!(?:[^/]*\.)?(?:dist|example|sample|template)/)[^/]*/$
        | /id_(?:dsa|ecdsa|ed25519|rsa)[^/]*(?<!\.pub)/$
        | /[._](?:authinfo|boto|claude\.json|databrickscfg|dev\.vars|dockercfg|flaskenv|htpasswd
            |git-credentials|my\.cnf|mylogin\.cnf|netrc|npmrc|pgpass|pg_service\.conf|pypirc|s3cfg
            |secrets|terraformrc|vault-token|vault_pass(?:word)?(?:\.txt)?
            |(?:bash|mysql|node_repl|psql|python|zsh)_history)(?:~|\.bak)?/$
        | /(?:\.?credentials|secrets?|[^/]*_credentials)
          (?:\.tfrc)?\.(?:ini|json|toml|ya?ml)(?:~|\.bak)?/$
        | /(?:client_secret|service[_-]?account)[^/]*\.json/$
        | (?:/(?:local\.settings|token)|\.tfvars|-firebase-adminsdk-[^/]*)\.json/$
        | /(?:\.authinfo\.gpg|\.msmtprc|\.sentryclirc|ssh_host_\w+_key|wp-config\.php)/$
        | /(?:\.bundle/config|\.?pip/pip\.conf)/$
        | /kubeconfig(?:\.ya?ml)?/$
        | /\.(?:aws|azure|gnupg|kube|oci|password-store|ssh)/
        | /\.(?:cargo|gem|config/git)/credentials/$
        | /\.config/(?:doctl|gcloud|gh|github-copilot|glab-cli|hub|op|rclone|sops)/
        | /\.(?:docker/config\.json|m2/settings\.xml|gradle/gradle\.properties)/
        | /\.local/share/keyrings/
        | /\.(?:codex|composer|config/[^/]+|local/share/[^/]+)/auth\.(?:json|toml)/$
        | /\.(?:cache/)?huggingface/(?:stored_tokens|token)/$
        | /\.git/(?:modules/.*/)?config/$  # A remote's address or header may hold a token.
        | /[0-9a-f]{64}/[0-9a-f]{64}/$  # A stored attachment, such as undo's copy of a secret.
        """,
        re.VERBOSE,
    ),
    (".env",),
    Finding(Level.ASK, "Such a file often holds secrets."),
)
_SETTINGS = _Guard(
    lazy_regex(
        r"""
        /\.(?:git|runably|mcp\.json)/
        | /\.(?:gitconfig|githooks|gitmodules|husky|pre-commit-config\.ya?ml)/ | /\.?lefthook[^/]*/
        | /\.(?:bash(?:rc|_aliases|_login|_logout|_profile)|bashrc\.d|t?cshrc|kshrc|login|profile)/
        | /\.(?:zlogin|zlogout|zprofile|zshenv|zshrc|oh-my-zsh|direnvrc|xprofile|xinitrc)/
        | /\.config/(?:autostart|direnv|environment\.d|fish|git|nushell|powershell|systemd|zsh)/
        | /\.(?:bash_completion|pam_environment|xsession(?:rc)?|(?:ba|z)shrc\.local)/
        | /library/launchagents/
        | /\.(?:claude/settings[^/]*|(?:cursor|vscode)/mcp|vscode/tasks)\.json/
        """,
        re.VERBOSE,
    ),
    (".git", ".runably", ".mcp.json", ".gitconfig", ".bashrc", ".profile", ".zshrc"),
    Finding(Level.ASK, "What is written there can start programs or change permissions."),
)
_HOME = Finding(Level.ALWAYS_ASK, "Runably keeps credentials and conversations in that folder.")
_TRUSTED = Finding(
    Level.ALWAYS_ASK, "After that change, none of the workspace's trusted settings would count."
)
_OWN_LIMITS = Finding(Level.ALWAYS_ASK, "That file holds rules that limit this agent.")
_MAX_LINKS = 40
_TRUSTABLE = (SETTINGS, *(f"{folder}/agents" for folder in PROJECT_FOLDERS), ".mcp.json")
_INSTRUCTIONS = tuple(f"/{name}/" for name in INSTRUCTION_NAMES)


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
        self._own_limits = (
            _places([root / SETTINGS]) if root and writes and rules.own_limits else ()
        )
        self._root = as_prefix(root) if root else None
        self._home = fold(as_prefix(run.home)) if run.home else None
        self._scratch = as_prefix(run.scratch) if run.scratch and not writes else None
        self._skills = _skill_folders(run.home) if run.home and not writes else ()
        self._above = root.parents if root and not writes else ()
        self._bypass = mode is PermissionMode.BYPASS
        self._free_inside = not writes or mode is PermissionMode.ACCEPT_EDITS

    @property
    def has_limits(self) -> bool:
        return bool(self._deny or self._ask)

    def is_inside(self, resolved: Path) -> bool:
        return bool(self._root and as_prefix(resolved).startswith(self._root))

    def name_of(self, path: Path) -> str:
        return path.as_posix().removeprefix(self._root or "")

    def judge(self, resolved: Path, via: Path | None = None) -> Finding:
        """What limits any name on the way from `via` to the file limits the file. That blocks."""
        finding = self._judge(resolved, bypass=self._bypass)
        for name in _names(via) if via and via != resolved else ():
            if (named := self._judge(name, bypass=self._bypass)) is not UNDECIDED:
                finding = max(finding, named)
        return finding

    def guards(self, path: Path) -> bool:
        """Whether a rule or a default keeps it back, in whatever mode."""
        return bool(self._judge(path, bypass=False).reason)

    def _judge(self, resolved: Path, *, bypass: bool) -> Finding:
        path = as_prefix(resolved)
        if "/../" in path:
            # The tool did not resolve it, so the most that is known is where it seems to lead.
            seeming = self._judge(Path(os.path.normpath("/" / resolved)), bypass=bypass)
            return seeming if bypass else max(seeming, UNDECIDED)
        folded = fold(path)
        if rule := self._deny.find(folded):
            return limited_by(rule, Level.DENY)
        if rule := self._ask.find(folded):
            return limited_by(rule, Level.ALWAYS_ASK)
        if self._scratch and path.startswith(self._scratch):
            return ALLOWED
        if path.startswith(self._skills):
            secret = _SECRETS.names.search(fold(path[path.index("/skills/") :]))
            return _SECRETS.finding if secret else ALLOWED
        if self._home and folded.startswith(self._home):
            return _HOME
        if folded.startswith(self._trusted):
            return _TRUSTED
        if folded.startswith(self._own_limits):
            return _OWN_LIMITS
        if bypass or (folded.endswith(_INSTRUCTIONS) and self._is_above(resolved)):
            return ALLOWED
        below = path[len(self._root) - 1 :] if self._root and path.startswith(self._root) else None
        for guard, links, exceptions in self._guards:
            guarded = guard.names.search(fold(below or path)) or folded.startswith(links)
            if guarded and not exceptions.find(path):
                return guard.finding
        return ALLOWED if (below and self._free_inside) or self._allow.find(path) else UNDECIDED

    def _is_above(self, file: Path) -> bool:
        return (file.parent.parent if file.parent.name == ".claude" else file.parent) in self._above


def _skill_folders(home: Path) -> tuple[str, ...]:
    shared = (Path(os.path.realpath(folder)) for folder in personal_folders())
    return tuple(as_prefix(folder / "skills") for folder in (home, *shared))


def _names(path: Path) -> Iterator[Path]:
    """A path, and each that its links lead through, as written and in its real folder."""
    for _ in range(_MAX_LINKS):
        yield Path(os.path.normpath(path))
        path = Path(os.path.realpath(path.parent), path.name)
        yield Path(os.path.normpath(path))
        if not os.path.islink(path):  # noqa: PTH114
            return
        path = path.parent / path.readlink()


def _over_paths(rules: tuple[Rule, ...]) -> list[PathRule]:
    return [rule for rule in rules if isinstance(rule, PathRule)]


def _places(paths: Iterable[Path]) -> tuple[str, ...]:
    """Where each leads, as a folded prefix."""
    return tuple(fold(as_prefix(Path(os.path.realpath(path)))) for path in paths)
