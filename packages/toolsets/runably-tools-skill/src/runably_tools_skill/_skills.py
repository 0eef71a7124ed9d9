"""Finds skills, and tells the model of them."""

import asyncio
import re
from collections.abc import Callable, Iterable
from pathlib import Path

from msgspec import Struct

from runably_log import Component, get_logger
from runably_models import InvalidInputError, clean_text
from runably_tools_skill._manifest import read_header, split_manifest
from runably_tools_skill._text import cause_of, inside, read_text

_WORKSPACE_FOLDERS = (".runably/skills", ".agents/skills")
_MAX_SKILLS_IN_A_FOLDER = 500
_MAX_DESCRIPTION = 1024
_MAX_SECTION_CHARACTERS = 30_000
_NAME = re.compile(r"\w[\w.:-]{0,63}")


class Skill(Struct, frozen=True):
    name: str
    description: str
    folder: Path
    """With every link resolved."""
    manifest: str
    """The name of its SKILL.md, in the letter case that it has on disk."""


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
    lines = [f"- {skill.name}: {skill.description}" for skill in skills]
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
    if root:
        for name in _WORKSPACE_FOLDERS:
            search.add_all(root / name, workspace=root)
    if home:
        search.add_all(home / "skills", workspace=None)
    skills = tuple(search.skills[name] for name in sorted(search.skills))
    return FoundSkills(skills, tuple(map(clean_text, search.problems)))


def name_of(written: str) -> str:
    return "-".join(written.lower().split())


class _Search:
    def __init__(self, may_read: Callable[[Path], bool]) -> None:
        self._may_read = may_read
        self.skills: dict[str, Skill] = {}
        self.problems: list[str] = []

    def add_all(self, parent: Path, workspace: Path | None) -> None:
        try:
            if not parent.exists():
                return
            names = sorted(path.name for path in _resolved(parent, workspace).iterdir())
        except (InvalidInputError, OSError) as error:
            self.problems.append(f"Skipped the skills in {parent}: {cause_of(error)}.")
            return
        names = [name for name in names if not name.startswith(".")]
        if len(names) > _MAX_SKILLS_IN_A_FOLDER:
            self.problems.append(f"Only the first {_MAX_SKILLS_IN_A_FOLDER} in {parent} were read.")
        for name in names[:_MAX_SKILLS_IN_A_FOLDER]:
            try:
                self._add(parent / name, workspace)
            except (InvalidInputError, OSError) as error:
                self.problems.append(f"Skipped the skill {parent / name}: {cause_of(error)}.")

    def _add(self, place: Path, workspace: Path | None) -> None:
        if place.is_file():
            if place.suffix.lower() == ".md" and place.stem.lower() != "readme":
                raise InvalidInputError("a skill is a folder. Move this file to NAME/SKILL.md")
            return
        folder = _resolved(place, workspace)
        manifests = [path.name for path in folder.iterdir() if path.name.lower() == "skill.md"]
        if not manifests:
            raise InvalidInputError("it has no SKILL.md")
        manifest = min(manifests)
        path = inside(folder, manifest)
        if workspace and not self._may_read(path):
            raise InvalidInputError("the permission rules do not let it be read")
        header = read_header(split_manifest(read_text(path).content)[0])
        if header.get("disable-model-invocation", "").lower() in ("true", "yes", "on"):
            raise InvalidInputError("it sets `disable-model-invocation`")
        if not (description := header.get("description")):
            raise InvalidInputError("its front matter has no `description`. Say when to use it")
        name = name_of(header.get("name") or place.name)
        if not _NAME.fullmatch(name):
            raise InvalidInputError(f"its name {name!r} is not 1 to 64 letters, digits and hyphens")
        if len(description) > _MAX_DESCRIPTION:
            description = description[: _MAX_DESCRIPTION - 1] + "…"
            self.problems.append(f"The description in {path} was cut at {_MAX_DESCRIPTION:,}.")
        first = self.skills.setdefault(name, Skill(name, description, folder, manifest))
        if first.folder != folder:
            raise InvalidInputError(f"the name {name!r} is taken by {first.folder}")


def _resolved(folder: Path, workspace: Path | None) -> Path:
    """The user's own links may lead anywhere. A repository's may not."""
    folder.stat()  # Raises an `OSError` for a loop of links, which `resolve` does not always do.
    folder = folder.resolve()
    if workspace and not folder.is_relative_to(workspace):
        raise InvalidInputError("it is a link that leads outside the workspace")
    return folder
