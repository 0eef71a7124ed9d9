"""What the rules and the mode say of a resource, before remembered answers are looked at."""

from enum import IntEnum

from msgspec import Struct

from runably_permissions._rules import Rule


class Level(IntEnum):
    ALLOW = 0
    ASK = 1
    """A remembered answer will do."""
    ALWAYS_ASK = 2
    DENY = 3


class Finding(Struct, frozen=True, order=True):
    """The greater of two is the stricter, or else the one with a reason."""

    level: Level
    reason: str = ""


ALLOWED = Finding(Level.ALLOW)
UNDECIDED = Finding(Level.ASK)


def limited_by(rule: Rule, level: Level) -> Finding:
    verb = "forbids it" if level is Level.DENY else "asks for approval"
    return Finding(level, f"The rule {rule.text} {verb}.")
