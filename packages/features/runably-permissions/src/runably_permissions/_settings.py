"""The rules in a workspace's settings. Only those that allow need trust."""

import os
from functools import lru_cache
from pathlib import Path
from typing import cast

from msgspec.structs import replace

from runably_disk import is_live_database
from runably_models import InvalidInputError, JsonObject, RunInfo
from runably_permissions._rules import PermissionRules, Rulebook

SETTINGS = ".runably/settings.toml"
_RULE_KEYS = ("permissions", "allow", "ask", "deny")
_MAX_BYTES = 256 * 1024


def rules_of(run: RunInfo, rules: Rulebook) -> Rulebook | str:
    """The rules with the workspace's added, or else what is wrong with those. It blocks."""
    if settings := run.trusted_files.get(SETTINGS):
        return _with_settings(rules, settings, trusted=True)
    # In the user's home folder, that file is the user's own settings, which are the host's to read.
    if run.root is None or run.home == (run.root / SETTINGS).parent:
        return rules
    try:
        return _with_settings(rules, _read(run.root / SETTINGS), trusted=False)
    except OSError as error:
        return _broken(f"It cannot be read ({error.strerror}).")


def _read(path: Path) -> bytes:
    if not path.is_file() or is_live_database(os.path.realpath(path)):
        return b""
    with path.open("rb") as file:
        return file.read(_MAX_BYTES + 1)


@lru_cache(maxsize=16)
def _with_settings(rules: Rulebook, settings: bytes, *, trusted: bool) -> Rulebook | str:
    if not settings:
        return rules
    if len(settings) > _MAX_BYTES:
        return _broken(f"It is larger than {_MAX_BYTES // 1024} KiB.")
    import tomllib

    try:
        own = _rules_in(tomllib.loads(settings.decode("utf-8-sig")))
    except UnicodeDecodeError:
        return _broken("It is not UTF-8 text.")
    except InvalidInputError as error:
        return _broken(str(error))
    except (ValueError, RecursionError) as error:
        return _broken(f"It is not valid TOML: {error}.")
    rules = rules.plus(own if trusted else PermissionRules(ask=own.ask, deny=own.deny))
    return replace(rules, own_limits=bool(own.ask or own.deny))


def _broken(problem: str) -> str:
    return (
        f"The workspace's {SETTINGS} is broken. {problem} It may forbid things, so mend it first."
    )


def _rules_in(document: dict[str, object]) -> PermissionRules:
    """Other tables are left to their owners, unless they look like rules that went astray."""
    for key, value in document.items():
        inner = cast("JsonObject", value) if isinstance(value, dict) else {}
        lists = (name for name, each in inner.items() if isinstance(each, list))
        if key != "permissions" and any(name.lower() in _RULE_KEYS for name in (key, *lists)):
            raise InvalidInputError(f"Rules belong in [permissions], and not in {key!r}.")
    return PermissionRules.from_table(document.get("permissions", {}))
