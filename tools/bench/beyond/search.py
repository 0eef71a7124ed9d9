"""`search`, called by an agent under the default permission rules, against `rg -j1`."""

import asyncio
import re
import resource
import shutil
import subprocess
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from verdicts import Verdict

from beyond.rig import Options, WrongWorkError, require
from beyond.source_tree import source_tree
from runably_sdk import Agent, MockLlmClient, ToolPart, ToolSuccess, Turn, default_tools

_MOST = 4
# The last has too many alternatives for `search` to look for their literal text first.
_ABSENT = [
    "zqxjkv",
    "def zqxjkv",
    r"\w+Zqxj\(",
    "(?i)zqxjk|wvvqz",
    r"^\s*zq[0-9]{3}xj\b",
    "zqxa|zqxb|wvvq|jjqz",
]
_COMMON = ["TODO|FIXME", r"^\s*(def|func) \w+\(.*\):?$"]
# With these, ripgrep picks the files that `search` picks.
_SAME_FILES = ["--hidden", "--glob=!.git", "--no-require-git", "--no-ignore-dot"]

Line = tuple[str, int]


def run(options: Options) -> Iterator[Verdict]:
    if not shutil.which("rg"):
        raise WrongWorkError("This benchmark needs ripgrep. Put `rg` on PATH.")
    tree = options.tree or source_tree(options.cache, 100 if options.quick else 50_000)
    files = _ripgrep(tree, "--files", "--sort=path").splitlines()
    for pattern in _ABSENT:
        require(f"lines with {pattern}", _search(tree, pattern)[0], [])
        programs = partial(_search, tree, pattern), partial(_ripgrep, tree, "-e", pattern)
        rounds = [list(map(_cpu_seconds, programs)) for _ in range(1 if options.quick else 3)]
        ours, theirs = map(min, zip(*rounds, strict=True))
        yield Verdict(
            f"`{pattern}`, in none of {len(files):,} files",
            f"{ours / theirs:.1f} times `rg -j1` ({ours:.2f} and {theirs:.2f} s of CPU)",
            f"at most {_MOST}",
            ours / theirs <= _MOST,
        )
    for pattern in [*_COMMON, *_rare_patterns(tree, files)]:
        found, truncated = _search(tree, pattern)
        expected = _ripgrep_lines(tree, pattern)
        figure = f"{len(found):,} of rg's {len(expected):,} lines"
        if truncated:
            figure, expected = f"the first {figure}", expected[: len(found)]
        require(f"lines with {pattern}", found, expected)
        yield Verdict(f"`{pattern}`", figure)


def _rare_patterns(tree: Path, files: list[str]) -> list[str]:
    """Made of long names from the last files, so that a search has to cross the whole tree."""
    text = "".join(Path(tree, file).read_text("latin-1") for file in files[-20:])
    names = sorted(set(re.findall(r"[A-Za-z_]{8,32}", text)), key=lambda name: (len(name), name))
    if len(names) < 4:
        raise WrongWorkError(f"The last files in {tree} hold no source code. Give another --tree.")
    *_, first, second, third, fourth = names
    return [first, rf"\w+{second[3:]}\b", f"(?i){third.swapcase()}|{fourth.swapcase()}"]


def _cpu_seconds(program: Callable[[], object]) -> float:
    def clock() -> float:
        children = resource.getrusage(resource.RUSAGE_CHILDREN)
        return time.process_time() + children.ru_utime + children.ru_stime

    start = clock()
    program()
    return clock() - start


def _search(tree: Path, pattern: str) -> tuple[list[Line], bool]:
    """The lines, and whether the tool stopped at its limit."""

    async def call() -> Any:
        model = MockLlmClient.from_turns(Turn().tool_call("search", {"pattern": pattern}), "Done.")
        tools = [tool for tool in default_tools() if tool.name == "search"]
        async with Agent(model, tools=tools, system="Search.", workspace=tree) as agent:
            await agent.prompt("Go.")
            parts = [part for message in (await agent.state()).messages for part in message.parts]
        [result] = (part.result for part in parts if isinstance(part, ToolPart))
        if not (isinstance(result, ToolSuccess) and result.data):
            raise WrongWorkError(f"The search for {pattern} failed: {result}")
        return result.data.value

    data = asyncio.run(call())
    lines = [(match["path"], match["line"]) for match in data["matches"]]
    if data["truncated"] and not lines:
        raise WrongWorkError(f"The search for {pattern} ran out of time.")
    return lines, data["truncated"]


def _ripgrep_lines(tree: Path, pattern: str) -> list[Line]:
    flags = ["--sort=path", "--crlf", "--no-unicode", "--line-number", "--null", "--max-columns=1"]
    output = _ripgrep(tree, *flags, "-e", pattern)
    return [(path, int(line)) for path, line in re.findall(r"(?m)^(.*)\0(\d+):", output)]


def _ripgrep(tree: Path, *arguments: str) -> str:
    command = ["rg", "-j1", "--no-config", "--no-ignore-global", *_SAME_FILES, *arguments]
    done = subprocess.run(
        command, cwd=tree, stdin=subprocess.DEVNULL, capture_output=True, errors="replace"
    )
    if done.returncode > 1:
        raise WrongWorkError(f"rg failed: {done.stderr}")
    return done.stdout
