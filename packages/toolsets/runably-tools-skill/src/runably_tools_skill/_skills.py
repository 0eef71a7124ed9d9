"""Finds skills, and tells the model of them."""

import asyncio
from collections.abc import Callable, Iterable
from pathlib import Path

from msgspec import Struct

from runably_log import Component, get_logger
from runably_models import InvalidInputError, clean_text
from runably_tools_skill._manifest import read_header, split_manifest
from runably_tools_skill._places import name_of, places, resolved, valid_name
from runably_tools_skill._text import cause_of, inside, read_text

_MAX_SKILLS_IN_A_FOLDER = 500
_MAX_DESCRIPTION = 1024
_MAX_SECTION_CHARACTERS = 30_000
_MAX_REMEMBERED = 64
_TRUE = ("true", "yes", "on")

_Places = dict[str, tuple[Path, Path | None]]
"""By name, each skill's folder as it was reached, and the workspace if it is the workspace's."""
_last_seen: dict[tuple[Path | None, Path | None], _Places] = {}


class Skill(Struct, frozen=True):
    name: str
    description: str
    folder: Path
    """With every link resolved."""
    manifest: str
    """The name of its SKILL.md, in the letter case that it has on disk."""
    for_model: bool = True
    for_user: bool = True
    """Who may start it."""
    hint: str = ""


class FoundSkills(Struct, frozen=True):
    skills: tuple[Skill, ...]
    """In order of name."""
    problems: tuple[str, ...]
    """What was skipped or cut, and why."""


async def find_skills(
    root: Path | None, home: Path | None, may_read: Callable[[Path], bool] = lambda path: True
) -> FoundSkills:
    """The skills of a workspace and of the user. Of two with one name, the workspace's wins."""
    found = await asyncio.to_thread(discover, root, home, may_read)
    for problem in found.problems:
        get_logger(Component.TOOL).warning("%s", problem)
    return found


def describe_skills(skills: Iterable[Skill]) -> str:
    """The section of the system prompt that goes with the tool. It is empty if there are none."""
    lines = [f"- {skill.name}: {skill.description}" for skill in skills if skill.for_model]
    shown, room = list[str](), _MAX_SECTION_CHARACTERS
    for line in lines:
        if (room := room - len(line)) < 0:
            left = len(lines) - len(shown)
            shown.append(f"[{left} more did not fit. An empty name makes the tool list them all.]")
            break
        shown.append(line)
    heading = (
        "Skills hold instructions for particular tasks. When a task fits one, load it with the "
        "skill tool before you start:"
    )
    return "\n".join([heading, *shown]) if shown else ""


def discover(root: Path | None, home: Path | None, may_read: Callable[[Path], bool]) -> FoundSkills:
    search = _Search(may_read)
    for folder, workspace in places(root, home, "skills"):
        search.add_all(folder, workspace)
    if len(_last_seen) >= _MAX_REMEMBERED:
        _last_seen.clear()
    _last_seen[root, home] = search.places
    skills = tuple(search.skills[name] for name in sorted(search.skills))
    return FoundSkills(skills, tuple(map(clean_text, search.problems)))


def find_one(
    name: str, root: Path | None, home: Path | None, may_read: Callable[[Path], bool]
) -> Skill:
    """Read afresh from where the last search saw it. The others are read only if it has gone."""
    name, search = name_of(name), _Search(may_read)
    if place := _last_seen.get((root, home), {}).get(name):
        search.add(*place)
    if (skill := search.skills.get(name)) and skill.for_model:
        return skill
    skills = {each.name: each for each in discover(root, home, may_read).skills if each.for_model}
    if name not in skills:
        raise InvalidInputError(
            f"none has that name. The skills are: {', '.join(skills) or 'none'}"
        )
    return skills[name]


class _Search:
    def __init__(self, may_read: Callable[[Path], bool]) -> None:
        self._may_read = may_read
        self.skills: dict[str, Skill] = {}
        self.places: _Places = {}
        self.problems: list[str] = []

    def add_all(self, parent: Path, workspace: Path | None) -> None:
        try:
            if not parent.exists():
                return
            names = sorted(path.name for path in resolved(parent, workspace).iterdir())
        except (InvalidInputError, OSError) as error:
            self.problems.append(f"Skipped the skills in {parent}: {cause_of(error)}.")
            return
        names = [name for name in names if not name.startswith(".")]
        if len(names) > _MAX_SKILLS_IN_A_FOLDER:
            self.problems.append(f"Only the first {_MAX_SKILLS_IN_A_FOLDER} in {parent} were read.")
        for name in names[:_MAX_SKILLS_IN_A_FOLDER]:
            self.add(parent / name, workspace)

    def add(self, place: Path, workspace: Path | None) -> None:
        try:
            self._add(place, workspace)
        except (InvalidInputError, OSError) as error:
            self.problems.append(f"Skipped the skill {place}: {cause_of(error)}.")

    def _add(self, place: Path, workspace: Path | None) -> None:
        if place.is_file():
            if place.suffix.lower() == ".md" and place.stem.lower() != "readme":
                raise InvalidInputError("a skill is a folder. Move this file to NAME/SKILL.md")
            return
        folder = resolved(place, workspace)
        manifests = [path.name for path in folder.iterdir() if path.name.lower() == "skill.md"]
        if not manifests:
            raise InvalidInputError("it has no SKILL.md")
        manifest = min(manifests)
        path = inside(folder, manifest)
        if workspace and not self._may_read(path):
            raise InvalidInputError("the permission rules do not let it be read")
        header = read_header(split_manifest(read_text(path).content)[0])
        if not (description := header.get("description")):
            raise InvalidInputError("its front matter has no `description`. Say when to use it")
        name = valid_name(header.get("name") or place.name)
        if len(description) > _MAX_DESCRIPTION:
            description = description[: _MAX_DESCRIPTION - 1] + "…"
            self.problems.append(f"The description in {path} was cut at {_MAX_DESCRIPTION:,}.")
        skill = Skill(
            name,
            description,
            folder,
            manifest,
            for_model=header.get("disable-model-invocation", "").lower() not in _TRUE,
            for_user=header.get("user-invocable", "true").lower() in _TRUE,
            hint=header.get("argument-hint", ""),
        )
        first = self.skills.setdefault(name, skill)
        self.places.setdefault(name, (place, workspace))
        if first.description != description:  # People keep a copy for each of their agents.
            raise InvalidInputError(f"the name {name!r} is taken by {first.folder}")
