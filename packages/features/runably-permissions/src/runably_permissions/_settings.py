"""The rules in a trusted workspace's settings."""

from functools import lru_cache
from typing import cast

from runably_models import InvalidInputError, JsonObject
from runably_permissions._rules import PermissionRules, Rulebook

SETTINGS = ".runably/settings.toml"
_RULE_KEYS = ("permissions", "allow", "ask", "deny")


@lru_cache(maxsize=16)
def with_settings(rules: Rulebook, settings: bytes) -> Rulebook | str:
    """The rules with the file's own added, or else a message that says what is wrong with it."""
    import tomllib

    try:
        return rules.plus(_rules_in(tomllib.loads(settings.decode("utf-8-sig"))))
    except UnicodeDecodeError:
        problem = "It is not UTF-8 text."
    except InvalidInputError as error:
        problem = str(error)
    except (ValueError, RecursionError) as error:
        problem = f"It is not valid TOML: {error}."
    return f"The workspace's {SETTINGS} is broken. {problem} Mend it, and trust it again."


def _rules_in(document: dict[str, object]) -> PermissionRules:
    """Other tables are left to their owners, unless they look like rules that went astray."""
    for key, value in document.items():
        inner = cast("JsonObject", value) if isinstance(value, dict) else {}
        if key != "permissions" and any(name.lower() in _RULE_KEYS for name in (key, *inner)):
            raise InvalidInputError(f"Rules belong in [permissions], and not in {key!r}.")
    return PermissionRules.from_table(document.get("permissions", {}))
