"""Which files a Git command would show the contents of. Git is asked, so all of it blocks."""

import os
import re
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path

from runably_permissions._arguments import Arguments, UnjudgedError
from runably_permissions._disk import small_text
from runably_permissions._usage import GIT_LAYOUT, GIT_PATCH, GIT_SUMMARY, Use

_SECONDS = 20
_FATAL = 128
_PASSED_ON = ("HOME", "XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL", "GIT_DIR", "GIT_WORK_TREE")
# The question is asked before any approval and outside any sandbox, so it may start no program.
_INERT = {
    "core.fsmonitor": "false",
    "core.hooksPath": os.devnull,
    "diff.autoRefreshIndex": "false",
    "diff.relative": "false",
    "log.showSignature": "false",
}
_NAMES = ("--name-only", "-z", "--no-renames", "--no-ext-diff", "--no-textconv")
_CREDENTIAL = re.compile(
    r"https?://[^/\s]*@|://[^/\s]*:[^/\s]*@|^\s*[\w-]*(header|token|pass|secret|key)[\w-]*\s*=",
    re.IGNORECASE | re.MULTILINE,
)


def is_plain_config(path: Path) -> bool:
    """Whether it is a repository's settings, with no credential in them. Most have none."""
    named = path.name == "config" and ".git" in path.parts
    return named and bool(text := small_text(path)) and not _CREDENTIAL.search(text)


def in_bare_repository(folder: Path, root: Path) -> bool:
    """Anyone who may write ordinary files can make one, with settings that start programs."""
    folders = (each for each in (folder, *folder.parents) if each.is_relative_to(root))
    return any(os.path.lexists(each / "HEAD") for each in folders)


def shown_files(
    command: str, arguments: Arguments, folder: Path, root: Path, *, stale: bool
) -> Iterator[Path]:
    """With `stale`, an earlier command will have changed the index or the history by then."""
    if not _shows_contents(command, arguments):
        return
    operands = [text for use, text in arguments.operands if use is Use.REVISION]
    git = _Git(folder, root)
    if not (found := git.run("rev-parse", "--show-toplevel").removesuffix("\n")):
        if operands or in_bare_repository(folder, root):  # `git diff` compares any two files.
            raise UnjudgedError("the lack of a repository")
        return
    top = Path(found)
    if not root.is_relative_to(top):  # A command in the sandbox may have made this repository.
        raise UnjudgedError("a repository inside the workspace")
    if command in ("config", "remote"):
        yield top / git.run("rev-parse", "--path-format=absolute", "--git-path", "config").strip()
        return
    git.turn_filters_off()
    if stale:
        yield from git.paths(top, "ls-files", "-coz", "--exclude-standard", "--full-name", ":/")
    kinds = {each: git.kinds(each) for each in operands}
    for each in operands:
        inside = Path(os.path.realpath(folder / each)).is_relative_to(top)
        if command == "show" and kinds[each] <= {"blob"} and ":" in each:
            names = (each[colon.end() :] for colon in re.finditer(":", each))
            yield from (
                Path(os.path.normpath(start / name)) for name in names for start in (top, folder)
            )
        elif not inside or kinds[each] - ({"commit", "tag"} if command != "grep" else set()):
            raise UnjudgedError(each)
    if command == "grep":
        yield from git.paths(top, "ls-files", "-z", "--full-name", "--", *operands)
    elif not operands or any(kind != {"blob"} for kind in kinds.values()):
        if arguments.separator is not None:
            operands.insert(arguments.separator, "--")
        rest = [each for each in operands if kinds.get(each) != {"blob"}]
        listing = (*_NAMES, "--ignore-submodules=all", "--format=", *_choosing(arguments))
        yield from git.paths(top, command, *listing, *rest)


def _shows_contents(command: str, arguments: Arguments) -> bool:
    if command not in ("diff", "log", "show"):
        return command in ("config", "grep", "remote")
    patch = arguments.has(f"{GIT_PATCH} -G -S")
    return patch or not (command == "log" or arguments.has(GIT_SUMMARY))


def _choosing(arguments: Arguments) -> Iterator[str]:
    """The options that choose what is compared."""
    for name, value in arguments.options:
        if name not in GIT_LAYOUT.split():
            yield name if value is None else f"{name}{'=' * name.startswith('--')}{value}"


class _Git:
    def __init__(self, folder: Path, root: Path) -> None:
        places = (Path(each) for each in os.get_exec_path())
        outside = (str(each) for each in places if each.is_absolute() and root not in each.parents)
        self._program = shutil.which("git", path=os.pathsep.join(outside)) or os.devnull
        self._folder = folder
        self._settings = dict(_INERT)

    def turn_filters_off(self) -> None:
        for key in self.run("config", "-z", "--name-only", "--get-regexp", r"^filter\.").split(
            "\0"
        ):
            self._settings |= {key: "false" if key.endswith("required") else ""} if key else {}

    def kinds(self, operand: str) -> set[str]:
        """Of the objects that it names."""
        names = "\n".join([operand, *re.split(r"\.\.\.?", operand.removeprefix("^")), ""])
        peeled = re.sub(r"(?m)^([^:\n]+)$", r"\1^{}", names)
        answer = self.run("cat-file", "--batch-check=%(objecttype)", given=peeled)
        return {line for line in answer.splitlines() if not line.endswith(" missing")}

    def paths(self, top: Path, *words: str) -> Iterator[Path]:
        names = {name.lstrip("\n") for name in self.run(*words).split("\0")}
        return (top / name for name in sorted(names) if name)

    def run(self, *words: str, given: str = "") -> str:
        """What it prints. If it fails as the command itself would, that is nothing."""
        variables = {name: os.environ[name] for name in _PASSED_ON if name in os.environ}
        variables |= {"GIT_ALLOW_PROTOCOL": "", "GIT_OPTIONAL_LOCKS": "0"}
        variables["GIT_CONFIG_COUNT"] = str(len(self._settings))
        for number, (key, value) in enumerate(self._settings.items()):
            variables |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
        try:
            done = subprocess.run(
                [self._program, *words],
                cwd=self._folder,
                env=variables,
                input=os.fsencode(given),
                capture_output=True,
                timeout=_SECONDS,
                check=False,
            )
        except (OSError, ValueError, subprocess.TimeoutExpired) as error:
            raise UnjudgedError("a failure of Git") from error
        if not 0 <= done.returncode <= _FATAL or (done.returncode == _FATAL and done.stdout):
            raise UnjudgedError("a failure of Git")
        return os.fsdecode(done.stdout)
