"""Rules as people write them, and as they are matched."""

import re
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from typing import TypeAlias, cast

from msgspec import Struct
from msgspec.structs import force_setattr

from runably_models import Custom, InvalidInputError, Mcp
from runably_permissions._globs import PathRule
from runably_permissions._hosts import HostRule
from runably_permissions._programs import CommandRule

_MAX_LENGTH = 1_000
_LISTS = ("allow", "ask", "deny")


class PermissionRules(Struct, frozen=True, kw_only=True):
    """Rules such as `read(secrets/**)` and `command(git status)`. Deny wins, then ask, then allow.

    The kinds are `read`, `write`, `command`, `url`, `mcp` and `custom`. A malformed rule raises
    `InvalidInputError`.
    """

    allow: Sequence[str] = ()
    ask: Sequence[str] = ()
    deny: Sequence[str] = ()

    def __post_init__(self) -> None:
        for name in _LISTS:
            force_setattr(self, name, _checked(name, getattr(self, name)))

    @classmethod
    def from_table(cls, table: object) -> "PermissionRules":
        """Read the `[permissions]` table of a TOML file."""
        if not isinstance(table, Mapping):
            raise InvalidInputError("permissions must be a table. Start it with [permissions].")
        lists = cast("Mapping[str, Sequence[str]]", table)
        if unknown := [key for key in lists if key not in _LISTS]:
            raise InvalidInputError(
                f"[permissions] has no key {unknown[0]!r}. The keys are allow, ask and deny."
            )
        return cls(**lists)


class NameRule(Struct, frozen=True):
    """A rule over an MCP server's tools, or over a custom resource."""

    text: str
    server: str | None
    name: str

    def covers(self, resource: Mcp | Custom, *, any_case: bool) -> bool:
        def matches(name: str, pattern: str) -> bool:
            pattern = pattern.replace("[", "[[]")
            return fnmatchcase(*(text.lower() if any_case else text for text in (name, pattern)))

        if isinstance(resource, Custom):
            return self.server is None and matches(resource.name, self.name)
        on_server = self.server is not None and matches(resource.server, self.server)
        return on_server and matches(resource.tool, self.name)


Rule: TypeAlias = PathRule | CommandRule | HostRule | NameRule


class Rulebook(Struct, frozen=True):
    allow: tuple[Rule, ...] = ()
    ask: tuple[Rule, ...] = ()
    deny: tuple[Rule, ...] = ()
    own_limits: bool = False
    """Whether the workspace's settings gave any that ask or deny."""

    def plus(self, rules: PermissionRules) -> "Rulebook":
        return Rulebook(
            (*self.allow, *map(_parse, rules.allow)),
            (*self.ask, *map(_parse, rules.ask)),
            (*self.deny, *map(_parse, rules.deny)),
            self.own_limits,
        )


def _checked(name: str, given: object) -> tuple[str, ...]:
    if isinstance(given, list | tuple):
        rules = tuple(cast("Sequence[object]", given))
        if all(isinstance(rule, str) and _parse(rule) for rule in rules):
            return cast("tuple[str, ...]", rules)
    raise InvalidInputError(f'{name} must be a list of rules, such as ["read(secrets/**)"].')


def _parse(text: str) -> Rule:
    try:
        return _parse_stripped(text.strip())
    except InvalidInputError as error:
        raise InvalidInputError(f"The rule {text[:100]!r} cannot be used: {error}.") from None


def _parse_stripped(text: str) -> Rule:
    if len(text) > _MAX_LENGTH or not text.isprintable():
        raise InvalidInputError(f"it must be at most {_MAX_LENGTH:,} printable characters")
    form = re.fullmatch(r"(\w+) *\((.*)\)", text)
    if not (form and (subject := form[2].strip())):
        raise InvalidInputError("write it as kind(what), such as read(secrets/**) or command(*)")
    match kind := form[1].lower():
        case "read" | "write":
            return PathRule.parse(text, subject, writes=kind == "write")
        case "command":
            return CommandRule.parse(text, subject)
        case "url":
            return HostRule.parse(text, subject)
        case "mcp":
            names = re.fullmatch(r"([^/,]*[^/, ]) *(?:/ *([^,]+))?", subject)
            if not names:
                raise InvalidInputError("write it as mcp(server) or mcp(server/tool)")
            return NameRule(text, names[1], names[2] or "*")
        case "custom":
            return NameRule(text, None, subject)
        case _:
            raise InvalidInputError("the kinds are read, write, command, url, mcp and custom")
