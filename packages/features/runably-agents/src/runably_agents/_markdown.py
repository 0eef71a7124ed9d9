"""What a Markdown agent file means."""

import io
import re
from collections.abc import Mapping
from functools import lru_cache
from pathlib import PurePath
from typing import Any, get_args

from msgspec import Struct

from runably_agents import _foreign
from runably_agents._fields import with_fields
from runably_agents._front_matter import Table, Value, split
from runably_agents._tool_names import BUILT_IN_TOOLS, SHELL
from runably_models import AgentDefinition, AgentId, Effort, InvalidInputError, ModelRef, lazy_regex

MAX_FILE_BYTES = 100_000

_SETTINGS = ("name", "description", "model", "effort", "tools", "deny", "read_only", "delegates")
_SPELLINGS = {name.replace("_", ""): name for name in _SETTINGS} | _foreign.SETTINGS
_LIMITS = frozenset(("tools", "deny", "read_only", "delegates", "disallowedTools"))
_EFFORTS = {name: name for name in get_args(Effort)} | {"xhigh": "max"}
_BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_ON = _BOOLEANS | {"allow": True, "deny": False}
_WANTED = {
    "read_only": "true or false",
    "effort": f"one of {', '.join(get_args(Effort))}",
} | dict.fromkeys(("tools", "deny", "delegates"), "a list of names")

_ID = lazy_regex(r"\w[\w.-]{0,63}")
_MCP_TOOL = lazy_regex(r"mcp__.+__.+")
_NAME_LINE = lazy_regex(
    rb"""^[ \t]*["']?name["']?[ \t]*:[ \t]*["']?([^\n"'#]+)""", re.IGNORECASE | re.MULTILINE
)


class AgentFile(Struct, frozen=True):
    path: str
    key: str
    fields: Mapping[str, Any]
    """Only those that the file sets."""
    notes: tuple[str, ...]
    """What it asks for and does not get."""

    def over(self, original: AgentDefinition | None, ids: Mapping[str, AgentId]) -> AgentDefinition:
        """`ids` gives the real spelling of each agent's id, by its key."""
        agent, changes = original or AgentDefinition(self.key), dict(self.fields)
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


@lru_cache(maxsize=1024)
def parse(path: str, data: bytes, host_tools: frozenset[str]) -> AgentFile | BadFile:
    stem = PurePath(path).stem
    try:
        settings, prompt = split(_decoded(data))
        reading = _Reading(settings, host_tools)
        fields = reading.fields
        name = fields.pop("name", stem)
        if not _ID.fullmatch(key_of(name)):
            raise InvalidInputError(f"its name {name!r} is not 1 to 64 letters, digits and hyphens")
    except InvalidInputError as error:
        # With no NULs, a name can be made out in UTF-16 too.
        named = _NAME_LINE.search(data.replace(b"\0", b"").replace(b"\r", b"\n"))
        names = (stem, named[1].decode(errors="replace")) if named else (stem,)
        return BadFile(path, str(error), tuple(map(key_of, names)))
    fields |= {"prompt": prompt} if prompt else {}
    return AgentFile(path, key_of(name), fields, tuple(reading.notes))


def _decoded(data: bytes) -> str:
    if len(data) > MAX_FILE_BYTES:
        raise InvalidInputError(f"it is over {MAX_FILE_BYTES:,} bytes")
    try:
        return io.TextIOWrapper(io.BytesIO(data), "utf-8-sig").read()
    except UnicodeDecodeError as error:
        raise InvalidInputError("it is not UTF-8. Save it as UTF-8") from error


class _Reading:
    """The fields that a file's settings give, and what its author should be told."""

    def __init__(self, settings: list[tuple[str, Value]], host_tools: frozenset[str]) -> None:
        self.fields: dict[str, Any] = {}
        self.notes: list[str] = []
        self._known = (*sorted(host_tools), *BUILT_IN_TOOLS)
        seen: set[str] = set()
        for written, value in settings:
            plain = re.sub(r"[-_ ]", "", written.lower())
            if (setting := _SPELLINGS.get(plain, plain)) in seen:
                raise InvalidInputError(f"`{setting}` is set twice")
            seen.add(setting)
            if setting not in _foreign.WITHOUT_EFFECT:
                self._take(setting, written, value)
            elif isinstance(value, Table) and _LIMITS.intersection(key for key, _ in value.rows):
                raise InvalidInputError(f"a restriction is indented under `{written}`. Move it out")

    def _take(self, setting: str, written: str, value: Value) -> None:
        fields = self.fields
        match setting, value:
            case "name" | "description" | "model" | "effort", "":
                pass
            case "name" | "description", str():
                fields[setting] = " ".join(value.split())
            case "model", str():
                fields[setting] = self._model(value)
            case "effort", str() if value.lower() in _EFFORTS:
                fields["reasoning_effort"] = _EFFORTS[value.lower()]
            case "read_only", str() if value.lower() in _BOOLEANS:
                fields[setting] = fields.get(setting) or _BOOLEANS[value.lower()]
            case "permissionmode", str() if value.lower() in _foreign.PERMISSION_MODES:
                if _foreign.PERMISSION_MODES[value.lower()]:
                    fields["read_only"] = True
            case "tools" | "permission", Table(rows) if all(v.lower() in _ON for _, v in rows):
                off = [name for name, state in rows if not _ON[state.lower()]]
                # There, `edit` stands for every tool that changes a file.
                self._deny(written, off + ["write"] * (setting == "permission" and "edit" in off))
            case "tools", str() | list():
                self._allow(_names(written, value))
            case "deny", str() | list():
                self._deny(written, value)
            case "delegates", str() | list():
                fields[setting] = _names(written, value)
            case _ if setting in _SETTINGS:
                wanted = _WANTED.get(setting, "text, in quotes if need be")
                raise InvalidInputError(f"`{written}` must be {wanted}")
            case _:
                raise InvalidInputError(
                    f"{written!r} is no setting that Runably can keep, and may be a restriction. "
                    f"Use {', '.join(_SETTINGS)}"
                )

    def _model(self, value: str) -> str | None:
        """Without a provider it is another client's name, and the conversation's model is used."""
        if "/" in value:
            return str(ModelRef.parse(value))
        if value.lower().removesuffix("[1m]") not in _foreign.MODEL_FAMILIES:
            self.notes.append(f"names no provider for {value!r}, so it runs on its caller's model")
        return None

    def _allow(self, names: tuple[str, ...]) -> None:
        tools = self._respelt(names)
        absent = [tool for tool in tools if not self._exists(tool)]
        # A capital marks another client's tool. Any other may come with a run, which checks it.
        foreign = [t for t in absent if t[:1].isupper() or t in _foreign.ABSENT_TOOLS]
        self.fields["allow"] = tuple(tool for tool in tools if tool not in foreign)
        if absent:
            self.notes.append(f"names tools that Runably lacks: {', '.join(absent)}")

    def _deny(self, written: str, value: str | list[str]) -> None:
        """A misspelt name would deny nothing, and leave the agent the tool that was meant."""
        tools = self._respelt(_names(written, value))
        for tool in tools:
            if not (self._exists(tool) or tool.lower() in _foreign.ABSENT_TOOLS):
                known = ", ".join(sorted({*self._known}))
                raise InvalidInputError(
                    f"it denies {tool!r}, which is no tool. The tools are {known}"
                )
        self.fields["deny"] = (*self.fields.get("deny", ()), *filter(self._exists, tools))

    def _exists(self, tool: str) -> bool:
        return tool in self._known or bool(_MCP_TOOL.fullmatch(tool))

    def _respelt(self, names: tuple[str, ...]) -> tuple[str, ...]:
        spelling = _foreign.TOOLS | {tool.lower(): tool for tool in self._known}
        tools: list[str] = []
        for name in names:
            tool = name if name in self._known else spelling.get(name.lower(), name)
            tools += SHELL if tool == "bash" else [tool]
        return tuple(dict.fromkeys(tools))


def _names(setting: str, value: str | list[str]) -> tuple[str, ...]:
    if value in ("", "~", "null"):
        raise InvalidInputError(f"`{setting}` is empty. Write [] for none, or remove the line")
    if value in ("all", "All", "*"):
        raise InvalidInputError(f"`{setting}` takes names. Remove the line for no limit")
    names = re.findall(r"[^\s,;]+", value if isinstance(value, str) else " ".join(value))
    if odd := [name for name in names if not _ID.fullmatch(name.replace(":", "-"))]:
        raise InvalidInputError(f"`{setting}` takes plain names, not patterns such as {odd[0]!r}")
    return tuple(names)
