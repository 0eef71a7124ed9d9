"""What a Markdown agent file means."""

import io
import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from pathlib import PurePath
from typing import Any

from msgspec import Struct

from runably_agents._fields import with_fields
from runably_agents._front_matter import Value, split
from runably_agents._tool_names import BUILT_IN_TOOLS, SHELL
from runably_models import AgentDefinition, AgentId, InvalidInputError, ModelRef

MAX_FILE_BYTES = 100_000

_SETTINGS = ("name", "description", "model", "tools", "deny", "read_only", "delegates")
# Files written for other coding agents use these names.
_OTHER_SETTINGS = {"allowedtools": "tools", "disallowedtools": "deny", "color": "color"}
_OTHER_TOOLS = {
    "AskUserQuestion": "ask_user",
    "Glob": "list",
    "Grep": "search",
    "LS": "list",
    "MultiEdit": "edit",
    "Task": "agent",
    "WebFetch": "fetch",
}
_SPELLINGS = {name.replace("_", ""): name for name in _SETTINGS} | _OTHER_SETTINGS
_BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}

_ID = re.compile(r"\w[\w.-]{0,63}")
_MCP_TOOL = re.compile(r"mcp__.+__.+")
_NAME_LINE = re.compile(
    rb"""^[ \t]*["']?name["']?[ \t]*:[ \t]*["']?([^\n"'#]+)""", re.IGNORECASE | re.MULTILINE
)


class AgentFile(Struct, frozen=True):
    path: str
    key: str
    fields: Mapping[str, Any]
    """Only those that the file sets."""

    def over(self, original: AgentDefinition | None, ids: Mapping[str, AgentId]) -> AgentDefinition:
        """`ids` gives the real spelling of each agent's id, by its key."""
        agent, changes = original or AgentDefinition(AgentId(self.key)), dict(self.fields)
        # A tool that was denied comes back only by being named.
        kept = [tool for tool in agent.tools.deny if tool not in (changes.get("allow") or ())]
        changes["deny"] = tuple(dict.fromkeys([*kept, *changes.get("deny", ())]))
        if delegates := changes.get("delegates"):
            changes["delegates"] = tuple(ids.get(key, key) for key in map(key_of, delegates))
        return with_fields(agent, changes)


class BadFile(Struct, frozen=True):
    path: str
    cause: str
    keys: tuple[str, ...]
    """The agents that it may have been meant to restrict."""


def key_of(name: str) -> str:
    """What an id is matched by, so that "Code Reviewer" and `code-reviewer.md` are one agent."""
    return "-".join(name.lower().split())


@lru_cache(maxsize=256)
def parse(path: str, data: bytes, host_tools: frozenset[str]) -> AgentFile | BadFile:
    stem = PurePath(path).stem
    try:
        settings, prompt = split(_decoded(data))
        fields = dict(_fields(settings, host_tools))
        name = fields.pop("name", stem)
        if not _ID.fullmatch(key_of(name)):
            raise InvalidInputError(f"its name {name!r} is not 1 to 64 letters, digits and hyphens")
    except InvalidInputError as error:
        # With no NULs, a name can be made out in UTF-16 too.
        named = _NAME_LINE.search(data.replace(b"\0", b"").replace(b"\r", b"\n"))
        names = (stem, named[1].decode(errors="replace")) if named else (stem,)
        return BadFile(path, str(error), tuple(map(key_of, names)))
    return AgentFile(path, key_of(name), fields | {"prompt": prompt} if prompt else fields)


def _decoded(data: bytes) -> str:
    if len(data) > MAX_FILE_BYTES:
        raise InvalidInputError(f"it is over {MAX_FILE_BYTES:,} bytes")
    try:
        return io.TextIOWrapper(io.BytesIO(data), "utf-8-sig").read()
    except UnicodeDecodeError as error:
        raise InvalidInputError("it is not UTF-8. Save it as UTF-8") from error


def _fields(
    settings: list[tuple[str, Value]], host_tools: frozenset[str]
) -> Iterator[tuple[str, Any]]:
    seen: set[str | None] = set()
    for written, value in settings:
        setting = _SPELLINGS.get(re.sub(r"[-_ ]", "", written.lower()))
        if setting in seen:
            raise InvalidInputError(f"`{setting}` is set twice")
        seen.add(setting)
        match setting, value:
            case None, _:
                raise InvalidInputError(f"{written!r} is no setting. Use {', '.join(_SETTINGS)}")
            case ("color", _) | ("name" | "description" | "model", ""):
                pass
            case "name" | "description", str():
                yield setting, " ".join(value.split())
            case "model", str():
                yield setting, None if value.lower() == "inherit" else str(ModelRef.parse(value))
            case "read_only", str() if value.lower() in _BOOLEANS:
                yield setting, _BOOLEANS[value.lower()]
            case "tools", _:
                yield "allow", _tools(_names(written, value), host_tools)
            case "deny", _:
                yield setting, _known(_tools(_names(written, value), host_tools), host_tools)
            case "delegates", _:
                yield setting, _names(written, value)
            case _:
                wanted = "true or false" if setting == "read_only" else "text, in quotes if need be"
                raise InvalidInputError(f"`{written}` must be {wanted}")


def _names(setting: str, value: Value) -> tuple[str, ...]:
    if value in ("", "~", "null"):
        raise InvalidInputError(f"`{setting}` is empty. Write [] for none, or remove the line")
    if value in ("all", "All", "*"):
        raise InvalidInputError(f"`{setting}` takes names. Remove the line for no limit")
    names = re.findall(r"[^\s,;]+", value if isinstance(value, str) else " ".join(value))
    if odd := [name for name in names if not _ID.fullmatch(name)]:
        raise InvalidInputError(f"`{setting}` takes plain names, not patterns such as {odd[0]!r}")
    return tuple(names)


def _tools(names: tuple[str, ...], host_tools: frozenset[str]) -> tuple[str, ...]:
    known = (*sorted(host_tools), *BUILT_IN_TOOLS)
    spelling = {tool.lower(): tool for tool in known}
    tools: list[str] = []
    for name in names:
        respelt = spelling.get(name.lower()) or _OTHER_TOOLS.get(name, name)
        tool = name if name in known else respelt
        tools += SHELL if tool == "bash" else [tool]
    return tuple(dict.fromkeys(tools))


def _known(denied: tuple[str, ...], host_tools: frozenset[str]) -> tuple[str, ...]:
    """A misspelt name would deny nothing, and leave the agent the tool that was meant."""
    for tool in denied:
        if not (tool in BUILT_IN_TOOLS or tool in host_tools or _MCP_TOOL.fullmatch(tool)):
            known = ", ".join(sorted({*BUILT_IN_TOOLS, *host_tools}))
            raise InvalidInputError(f"it denies {tool!r}, which is no tool. The tools are {known}")
    return denied
