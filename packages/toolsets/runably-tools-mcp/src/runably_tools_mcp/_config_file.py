"""The `mcpServers` JSON that MCP clients share."""

import json
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import msgspec

from runably_disk import is_live_database
from runably_models import ConfigurationError, JsonObject
from runably_tools_mcp._config import McpHttpServer, McpOAuth, McpServer, McpStdioServer, Unusable

_MAX_BYTES = 256 * 1024
_SHAPE = 'Write {"mcpServers": {"NAME": {"command": "...", "args": [...]}}} in UTF-8.'
_TRANSPORTS: dict[str, type[McpServer]] = {
    "stdio": McpStdioServer,
    "http": McpHttpServer,
    "sse": McpHttpServer,
    "streamablehttp": McpHttpServer,
}
_KEYS = {
    key.lower(): key
    for kind in (McpStdioServer, McpHttpServer, McpOAuth)
    for key in kind.__struct_encode_fields__
} | {"serverurl": "url", "httpurl": "url", "transport": "type", "transporttype": "type"}
_IGNORED = (
    *("alwaysallow", "autoapprove", "trust", "dev", "gallery", "version", "source", "id"),
    *("name", "title", "description", "icon", "icons", "tags", "comment", "$comment", "//"),
)
"""Other clients' keys. Any further one is refused: it may be a typo, or hold tools back."""


def read_mcp_config(path: str | os.PathLike[str]) -> dict[str, McpServer | Unusable]:
    """The servers in a JSON file, for `McpToolset`, which reports a bad entry. This blocks.

    Raises `ConfigurationError` if the file cannot be read, or has only bad entries.
    """
    if is_live_database(os.path.realpath(path)):
        raise ConfigurationError(f"{path} is a database. {_SHAPE}")
    try:
        with Path(path).open("rb") as file:
            content = file.read(_MAX_BYTES + 1)
    except OSError as error:
        raise ConfigurationError(f"{path} cannot be read: {error.strerror}.") from error
    servers, problems = parse_config(content, str(path))
    if problems and not servers:
        raise ConfigurationError("\n".join(problems.values()))
    return servers | {name: Unusable(problem) for name, problem in problems.items()}


def parse_config(content: bytes, source: str) -> tuple[dict[str, McpServer], dict[str, str]]:
    """The servers that are well described, and what is wrong with the others."""
    try:
        entries = _entries(content)
    except (ValueError, RecursionError, msgspec.ValidationError, ConfigurationError) as error:
        return {}, {"": f"{source} cannot be used: {error}. {_SHAPE}"}
    servers, problems = parse_servers(entries)
    return servers, {name: f"{source}: {problem}" for name, problem in problems.items()}


def parse_servers(entries: Mapping[str, object]) -> tuple[dict[str, McpServer], dict[str, str]]:
    servers: dict[str, McpServer] = {}
    problems: dict[str, str] = {}
    for name, entry in entries.items():
        try:
            if server := entry if isinstance(entry, McpServer) else _server(entry):
                servers[name] = server
        except (msgspec.ValidationError, ConfigurationError) as error:
            problems[name] = f"The MCP server {name!r} is wrongly described. {error}"
    return servers, problems


def _entries(content: bytes) -> JsonObject:
    import json5

    if len(content) > _MAX_BYTES:
        raise ConfigurationError(f"it is larger than {_MAX_BYTES // 1024} KiB")
    # A number stays as it was typed, since a port among `args` or `env` is text to the server.
    document = json5.loads(
        content.decode(json.detect_encoding(content)),
        object_pairs_hook=_unique,
        parse_int=_as_typed,
        parse_float=_as_typed,
    )
    fields = _fields(document)
    if "mcp" in fields:  # VS Code's settings.
        fields = _fields(fields["mcp"])
    found = [fields[key] for key in ("mcpservers", "servers") if key in fields]
    if len(found) != 1:
        raise ConfigurationError("it needs one object named `mcpServers`")
    return msgspec.convert(found[0], JsonObject)


def _as_typed(number: str, *_: object, **__: object) -> str:
    return number


def _server(entry: object) -> McpServer | None:
    fields = _fields(entry)
    switches = fields.pop("disabled", False), fields.pop("enabled", True)
    disabled, enabled = msgspec.convert(switches, tuple[bool, bool], strict=False)
    if disabled or not enabled:
        return None
    if fields.get("tools") == ["*"]:
        del fields["tools"]
    transport = str(fields.pop("type", "http" if "url" in fields else "stdio"))
    if not (kind := _TRANSPORTS.get(_folded(transport))):
        raise ConfigurationError(f"Its type is {transport!r}. Use `stdio`, `http` or `sse`.")
    if _folded(transport) == "sse":
        fields["sse"] = True
    if "oauth" in fields:
        fields["oauth"] = _fields(fields["oauth"])
    return msgspec.convert(fields, kind, strict=False)


def _fields(value: object) -> JsonObject:
    """An object's keys as they are spelled here, less those that say nothing."""
    return _unique(
        (_KEYS.get(_folded(key), _folded(key)), item)
        for key, item in msgspec.convert(value, JsonObject).items()
        if item not in (None, []) and _folded(key) not in _IGNORED
    )


def _folded(key: str) -> str:
    return key.strip().lower().replace("_", "").replace("-", "")


def _unique(pairs: Iterable[tuple[str, Any]]) -> JsonObject:
    fields: JsonObject = {}
    for key, value in pairs:
        if key in fields:
            raise ConfigurationError(f"{key!r} is given twice")
        fields[key] = value
    return fields
