"""What the session asks Git about the workspace."""

import asyncio
import re
from subprocess import DEVNULL, PIPE

from rich.text import Text

from runably_cli._drawing import draw_diff
from runably_cli._text import one_line
from runably_sdk import InvalidInputError

_MOST_LINES = 2000


async def list_files(root: str, *kinds: str) -> list[str]:
    """Those that are not ignored, of kinds such as `--cached` and `--others`."""
    return (await _git(root, "ls-files", "-z", "--exclude-standard", *kinds)).split("\0")[:-1]


async def draw_changes(root: str) -> Text:
    new = await list_files(root, "--others")
    plain = ("--no-color", "--no-ext-diff", "--no-textconv", "--no-prefix", "--no-renames")
    diff = await _git(root, "diff", *plain, "--relative", "HEAD", "--")
    lines: list[Text] = []
    for file in re.split("(?m)^diff --git ", diff)[1:]:
        names, _, rest = file.partition("\n")
        notes, start, hunks = rest.partition("\n--- ")
        lines.append(Text(one_line(names[: len(names) // 2]), "bold"))
        rows = draw_diff(start[1:] + hunks) or [Text(one_line(notes.splitlines()[-1]), "dim")]
        lines += [Text.assemble(("  │ ", "dim"), row) for row in rows]
    lines += [Text.assemble((one_line(name), "bold"), ("  new", "green")) for name in new]
    if (more := len(lines) - _MOST_LINES) > 0:
        lines[_MOST_LINES:] = [Text(f"… {more:,} more lines, which `git diff` shows", "dim")]
    return Text("\n").join(lines or [Text("Nothing has changed since the last commit.")])


async def _git(root: str, *words: str) -> str:
    # A folder's own configuration could name any program as its monitor.
    options = ("-c", "core.fsmonitor=false", "-c", "core.quotePath=false", "--no-optional-locks")
    process = await asyncio.create_subprocess_exec(
        "git", *options, *words, cwd=root, stdin=DEVNULL, stdout=PIPE, stderr=PIPE
    )
    output, complaint = await process.communicate()
    if process.returncode:
        raise InvalidInputError(f"Git says: {complaint.decode(errors='replace').strip()}")
    return output.decode(errors="replace")
