"""The `skill` tool."""

import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

from runably_models import (
    EarlyAction,
    Ignore,
    InvalidInputError,
    JsonObject,
    ReadPath,
    SetDisplay,
    ToolFailure,
    ToolOutcome,
    ToolSpec,
    ToolSuccess,
    clean_text,
)
from runably_tool import Tool, ToolContext, run_in_thread
from runably_tools_skill._manifest import split_manifest
from runably_tools_skill._skills import Skill, find_one
from runably_tools_skill._text import MAX_CHARACTERS, cause_of, inside, place_of, read_text

_MAX_LISTED = 200
_NOT_LISTED = ("node_modules", "__pycache__")


class SkillTool(Tool):
    """A call reads one file, and is judged as that read. `allowed-tools` grants nothing."""

    name = "skill"
    spec = ToolSpec(
        name,
        "Load one of the listed skills: its instructions, and the names of its other files. When "
        "the instructions point to one of those, call again with `file` to read it.",
        {
            "type": "object",
            "properties": {
                "name": {"type": "string", "description": "The name of a listed skill."},
                "file": {
                    "type": ["string", "null"],
                    "description": "A path from the skill's folder, such as references/api.md.",
                },
            },
            "required": ["name"],
            "additionalProperties": False,
        },
    )

    def is_read_only(self, arguments: JsonObject) -> bool:
        return True

    def on_early_param(self, name: str, value: Any) -> EarlyAction:
        return SetDisplay(value) if name == "name" and isinstance(value, str) else Ignore()

    async def permission_resource(
        self, arguments: JsonObject, ctx: ToolContext[Any]
    ) -> ReadPath | None:
        try:
            skill, name = await run_in_thread(lambda: _locate(arguments, ctx))
            # A missing file is judged too, or the error would tell which denied ones exist.
            path = await run_in_thread(lambda: place_of(skill.folder, name))
        except (InvalidInputError, OSError):
            return None  # `invoke` says what is wrong.
        return ReadPath.reached(
            Path(clean_text(path)), skill.folder / clean_text(name).replace("\0", "?")
        )

    async def invoke(self, arguments: JsonObject, ctx: ToolContext[Any]) -> ToolOutcome:
        try:
            return ToolSuccess(clean_text(await run_in_thread(lambda: _load(arguments, ctx))))
        except (InvalidInputError, OSError) as error:
            return ToolFailure(f"Cannot load the skill {arguments['name']!r}: {cause_of(error)}.")


def _locate(arguments: JsonObject, ctx: ToolContext[Any]) -> tuple[Skill, str]:
    skill = find_one(arguments["name"], ctx.root, ctx.home, ctx.may_read)
    return skill, arguments.get("file") or skill.manifest


def _load(arguments: JsonObject, ctx: ToolContext[Any]) -> str:
    skill, name = _locate(arguments, ctx)
    path = inside(skill.folder, name)
    if not ctx.may_read(path):
        raise InvalidInputError("the permission rules do not let that file be read")
    text = read_text(path)
    line = text.content.count("\n") + 1
    cut = f"[Cut at {MAX_CHARACTERS:,} characters. Read {path} from offset={line}.]" * text.cut
    if arguments.get("file"):
        parts = [text.content or "[The file is empty.]", cut]
    else:
        heading = f"The skill {skill.name}. Paths in it start from {skill.folder}"
        parts = [
            heading,
            split_manifest(text.content)[1].strip(),
            cut,
            _listing(skill, ctx.may_read),
        ]
    return "\n\n".join(filter(None, parts))


def _listing(skill: Skill, may_read: Callable[[Path], bool]) -> str:
    files = list(islice(_files(skill), _MAX_LISTED + 1))
    shown = [name for name, path in files[:_MAX_LISTED] if may_read(path)]
    lines = ["Its files, to read with `file`:", *shown] if shown else []
    if hidden := len(files[:_MAX_LISTED]) - len(shown):
        lines.append(f"[Files left out because reading them needs permission: {hidden}.]")
    if len(files) > _MAX_LISTED:
        lines.append(f"[There are over {_MAX_LISTED}. List the folder to see the rest.]")
    return "\n".join(lines)


def _files(skill: Skill) -> Iterator[tuple[str, Path]]:
    """Those that a call could ask for, apart from hidden and generated ones."""
    for parent, folders, names in os.walk(skill.folder):
        folders[:] = sorted(name for name in folders if name[0] != "." and name not in _NOT_LISTED)
        for name in sorted(names):
            relative = Path(parent, name).relative_to(skill.folder).as_posix()
            if name[0] != "." and relative != skill.manifest and relative.isprintable():
                with suppress(InvalidInputError, OSError):
                    yield relative, inside(skill.folder, relative)
