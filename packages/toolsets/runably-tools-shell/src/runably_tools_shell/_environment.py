"""The variables that a command is given."""

import os
import re
from collections.abc import Iterable

from runably_models import ConfigurationError, lazy_regex

_UNATTENDED = {
    **dict.fromkeys(("PAGER", "GIT_PAGER", "GH_PAGER", "MANPAGER", "SYSTEMD_PAGER"), "cat"),
    **dict.fromkeys(("EDITOR", "VISUAL", "GIT_EDITOR", "GIT_SEQUENCE_EDITOR"), "true"),
    **dict.fromkeys(("AWS_PAGER", "GIT_ASKPASS", "GPG_TTY"), ""),
    "DEBIAN_FRONTEND": "noninteractive",
    "GCM_INTERACTIVE": "never",
    "GIT_TERMINAL_PROMPT": "0",
    "NO_COLOR": "1",
    "PYTHONUNBUFFERED": "1",
    "SSH_ASKPASS_REQUIRE": "never",
    "TERM": "dumb",
}

_SECRET_NAME = lazy_regex(
    r"""
      ^RUNABLY_ (?! (HOME|OFFLINE) $ )
    | PASS(WORD|WD|PHRASE) | SECRET | CONN(ECTION)?_?STR
    | (ACCESS|API|APP|AUTH|ENCRYPTION|LICENSE|MASTER|PRIVATE|SIGNING|SSH)_?KEY
    | TOKEN (?![SI]) | (ACCESS|API|AUTH)_TOKENS
    | (^|_) (KEYS?|(DB|PG|SSH)?PASS|PASSCODE|PAT|PW|AUTH(ORIZATION)?|BEARER|COOKIES?|CREDENTIALS?
        |CREDS|DSN|JWT|SALT|WEBHOOK) \d* (_|$)
    | _PWD(_|$) | ^(BW|OP)_SESSION | ^OTEL_.*_HEADERS$
    """,
    re.VERBOSE,
)
# Each names a place and holds no secret, and Git fails without the ones that it counts.
_PLAIN_NAME = lazy_regex(r"SSH_AUTH_SOCK|GIT_CONFIG_KEY_\d+|.*_(FILE|PATH|DIR)")
_SECRET_VALUE = lazy_regex(
    r"""
      ://[^/\s:@]*:(?!\d+/)\S+@ | https?://[^/\s:@]{20,}@  # A password, or a token as the user.
    | ^\w+:\S+@(tcp|unix)\( | ^(sk-|sk_live_|gh[opsu]_|github_pat_|glpat-|xox[abp]-)[\w-]{16,}$
    | \b(password|pwd|token|secret|api_?key|sig)= | authorization: | PRIVATE[ ]KEY-----
    """,
    re.VERBOSE | re.IGNORECASE,
)
# With it, `cd src` could lead somewhere other than where the rules judged it to.
_MISLEADING = "CDPATH"

_declared: set[str] = set()


def declare_secret_variables(names: Iterable[str]) -> None:
    """Keep variables from every command of this process, since they share one environment."""
    _declared.update(name.upper() for name in names)


class Environment:
    def __init__(self, hidden: Iterable[str], allowed: Iterable[str]) -> None:
        self._hidden = _names(hidden, "hidden_variables") | {_MISLEADING}
        self._allowed = _names(allowed, "allowed_variables")

    def variables(self) -> dict[str, str]:
        """The host's variables as they are now, less its secrets, and set to wait for nobody."""
        variables = dict(_UNATTENDED)
        for name, value in os.environ.copy().items():
            key = name.upper()
            if key in self._allowed or not (
                name in _UNATTENDED or key in self._hidden or _is_secret(key, value)
            ):
                variables[name] = value
            elif name.startswith("GIT_CONFIG_VALUE_"):
                variables[name] = ""  # Git fails if one that it was told of is missing.
        return variables


def _is_secret(name: str, value: str) -> bool:
    by_name = _SECRET_NAME.search(name) and not _PLAIN_NAME.fullmatch(name)
    return bool(by_name or name in _declared or _SECRET_VALUE.search(value))


def _names(names: Iterable[str], option: str) -> frozenset[str]:
    if isinstance(names, str):
        raise ConfigurationError(f"`{option}` takes several names. Write [{names!r}].")
    return frozenset(name.upper() for name in names)
