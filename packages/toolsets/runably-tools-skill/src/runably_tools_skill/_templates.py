"""Prompts that a user starts by name: Markdown templates, and skills."""

import asyncio
import os
import re
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path

from msgspec import Struct

from runably_models import InvalidInputError, NotFoundError, clean_text, lazy_regex
from runably_tools_skill._manifest import read_header, split_manifest, starts_with_header
from runably_tools_skill._places import name_of, places, resolved, valid_name
from runably_tools_skill._skills import discover
from runably_tools_skill._text import MAX_CHARACTERS, cause_of, read_text

_MAX_TEMPLATES_IN_A_FOLDER = 500
_MAX_DESCRIPTION = 200
_ALL = "$ARGUMENTS"
_PLACEHOLDER = lazy_regex(
    r"(?P<code> ^[ ]*``` .*? ^[ ]*``` ) | \$ARGUMENTS\b | \$(?P<number>[1-9]) (?! [.,]?\d )",
    re.DOTALL | re.MULTILINE | re.VERBOSE,
)
# Not a shell's rules, under which an apostrophe or a Windows path would be an error.
_ARGUMENT = lazy_regex(r""""([^"]*)"(?!\S)|'([^']*)'(?!\S)|(\S+)""")


class PromptTemplate(Struct, frozen=True):
    """A prompt that a user can start by name, such as with a slash command."""

    name: str
    description: str
    argument_hint: str
    """What to type after the name, if its author said."""
    path: Path
    is_skill: bool = False


class FoundTemplates(Struct, frozen=True):
    templates: tuple[PromptTemplate, ...]
    """In order of name."""
    problems: tuple[str, ...]


async def find_templates(
    root: Path, home: Path, may_read: Callable[[Path], bool]
) -> FoundTemplates:
    """Of two with one name, the workspace's wins, and a template wins over a skill."""
    return await asyncio.to_thread(_find, root, home, may_read)


async def expand_template(found: FoundTemplates, name: str, arguments: str) -> str:
    """The prompt. Arguments that it has no place for follow it."""
    template = next((each for each in found.templates if each.name == name_of(name)), None)
    if template is None:
        raise NotFoundError("prompt template", name)
    try:
        _, body = await asyncio.to_thread(_read, template.path)
    except (InvalidInputError, OSError) as error:
        raise InvalidInputError(f"Cannot use {template.path}: {cause_of(error)}.") from error
    arguments = arguments.strip()
    words = [] if template.is_skill else ["".join(each) for each in _ARGUMENT.findall(arguments)]
    text, placed = _filled(body, arguments, words)
    heading = f"Follow the skill {template.name}. Paths in it start from {template.path.parent}"
    parts = [heading * template.is_skill, text, "" if placed else arguments]
    return clean_text("\n\n".join(filter(None, parts)))


def _filled(body: str, arguments: str, words: list[str]) -> tuple[str, bool]:
    """The text, and whether all of the arguments are in it. A `$1` in a code block is code."""
    used: set[int] = set()

    def value(found: re.Match[str]) -> str:
        if not found["number"]:
            return found[0].replace(_ALL, arguments)
        if (number := int(found["number"])) > len(words):
            return found[0]
        used.add(number)
        return words[number - 1]

    text = _PLACEHOLDER.sub(value, body)
    return text, bool(re.search(r"\$ARGUMENTS\b", body)) or 0 < len(used) == len(words)


def _find(root: Path, home: Path, may_read: Callable[[Path], bool]) -> FoundTemplates:
    templates: dict[str, PromptTemplate] = {}
    problems: list[str] = []
    for folder, workspace in places(root, home, "commands", "prompts"):
        try:
            files = list(islice(_files(folder, workspace), _MAX_TEMPLATES_IN_A_FOLDER + 1))
        except (InvalidInputError, OSError) as error:
            problems.append(f"Skipped the templates in {folder}: {cause_of(error)}.")
            continue
        if len(files) > _MAX_TEMPLATES_IN_A_FOLDER:
            problems.append(f"Only the first {_MAX_TEMPLATES_IN_A_FOLDER} in {folder} were read.")
        for file in files[:_MAX_TEMPLATES_IN_A_FOLDER]:
            try:
                path = resolved(folder / file, workspace)
                if workspace and not may_read(path):
                    raise InvalidInputError("the permission rules do not let it be read")
                template = _template(":".join(file.with_suffix("").parts), path)
                templates.setdefault(template.name, template)
            except (InvalidInputError, OSError) as error:
                problems.append(f"Skipped the template {folder / file}: {cause_of(error)}.")
    for skill in discover(root, home, may_read).skills:
        if skill.for_user:
            path = skill.folder / skill.manifest
            template = PromptTemplate(skill.name, skill.description, skill.hint, path, True)
            templates.setdefault(skill.name, template)
    ordered = tuple(templates[name] for name in sorted(templates))
    return FoundTemplates(ordered, tuple(map(clean_text, problems)))


def _files(folder: Path, workspace: Path | None) -> Iterator[Path]:
    """From `folder`, at any depth."""
    if not folder.exists():
        return
    top = resolved(folder, workspace)
    for parent, folders, names in os.walk(top):
        folders[:] = sorted(name for name in folders if name[0] != ".")
        for name in sorted(names):
            if name[0] != "." and name.lower().endswith(".md") and name.lower() != "readme.md":
                yield Path(parent, name).relative_to(top)


def _template(name: str, path: Path) -> PromptTemplate:
    header, body = _read(path)
    if not body:
        raise InvalidInputError("it has no text")
    description = header.get("description") or body.partition("\n")[0].lstrip("# ")
    hint = header.get("argument-hint", "")
    return PromptTemplate(valid_name(name), description[:_MAX_DESCRIPTION], hint, path)


def _read(path: Path) -> tuple[dict[str, str], str]:
    if not path.is_file():  # Opening a named pipe would never return.
        raise InvalidInputError("it is not a file")
    text = read_text(path)
    if text.cut:
        raise InvalidInputError(f"it is over {MAX_CHARACTERS:,} characters")
    content = text.content
    header, body = split_manifest(content) if starts_with_header(content) else ("", content)
    return read_header(header), body.strip()
