"""Time `search` against `rg -j1`, both finding nothing. Give it a folder of source files."""

import asyncio
import os
import subprocess
import sys
from pathlib import Path

from runably_tool import ToolContext
from runably_tools_core import SearchTool

PATTERNS = ["zqxjkv", "def zqxjkv", r"\w+Zqxj\(", "(?i)zqxjk|wvvqz"]


def search(root, pattern):
    ctx = ToolContext(context=None, root=root)
    assert not asyncio.run(SearchTool().invoke({"pattern": pattern}, ctx)).data.value["matches"]


def ripgrep(root, pattern):
    command = ["rg", "-j1", "--hidden", "--glob=!.git", pattern, "."]
    assert subprocess.run(command, cwd=root).returncode == 1


def seconds(program, root, pattern):
    """CPU time, with that of child processes, which a busy machine skews less than the clock."""
    start = sum(os.times()[:4])
    program(root, pattern)
    return sum(os.times()[:4]) - start


if __name__ == "__main__":
    root = Path(sys.argv[1]).resolve()
    for pattern in PATTERNS:
        rounds = [[seconds(each, root, pattern) for each in (search, ripgrep)] for _ in range(5)]
        ours, theirs = map(min, zip(*rounds, strict=True))
        print(f"{pattern:20} search {ours:.2f} s  rg {theirs:.2f} s  {ours / theirs:.1f}x")
