"""The prompt of `run`: its argument, and then what is piped in."""

import asyncio
import os
import stat
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from runably_cli._input import comes_within, on_terminal, piped
from runably_sdk import InvalidInputError

_MAX_PIPED = 4 * 2**20
_QUIET_SECONDS = 3
_PATIENCE_SECONDS = 10
_STILL_READING = "Waiting for standard input to end. If it is not for the agent, add </dev/null."
_NOTHING_CAME = (
    f"Standard input is open, but nothing came on it in {_PATIENCE_SECONDS} seconds. If it is not "
    "for the agent, close it or add </dev/null. To wait for it, pipe the whole prompt in."
)


async def whole_prompt(argument: str, warn: Callable[[str], None]) -> str:
    words = "" if argument == "-" else argument
    pieces = [words]
    if sys.stdin and not on_terminal():
        pieces.append(await _piped_text(warn, asked_for=not words.strip()))
    if prompt := "\n\n".join(piece for piece in pieces if piece.strip()):
        return prompt
    raise InvalidInputError(
        "The prompt is empty. Give one as an argument or pipe one in. "
        "For a session, start runably on a terminal whose TERM is not dumb."
    )


async def _left_unused() -> bool:
    """Many programs give a child a pipe for its input, and neither write to it nor close it."""
    # In this order, so that a command that has just ended is known by what it wrote.
    return not (await asyncio.to_thread(_ends_a_pipeline) or await comes_within(_PATIENCE_SECONDS))


def _ends_a_pipeline() -> bool:
    """Whether the input is some command's standard output, which only Linux can tell."""
    processes = Path("/proc")
    is_pipe = stat.S_ISFIFO(os.fstat(sys.stdin.fileno()).st_mode)
    for process in processes.glob("[0-9]*") if is_pipe else ():
        with suppress(OSError):  # It has ended, or is another user's.
            if (process / "fd/1").readlink() == (processes / "self/fd/0").readlink():
                return True
    return False


async def _piped_text(warn: Callable[[str], None], *, asked_for: bool) -> str:
    """All of it, however slowly it comes, since a prompt without it would be another prompt."""
    notice = asyncio.get_running_loop().call_later(_QUIET_SECONDS, warn, _STILL_READING)
    try:
        if not asked_for and await _left_unused():
            raise InvalidInputError(_NOTHING_CAME)
        content = await piped(_MAX_PIPED)
    finally:
        notice.cancel()
    with suppress(UnicodeDecodeError):
        if b"\0" not in content:  # Valid as UTF-8, but the mark of UTF-16 or of a binary.
            return content.decode("utf-8-sig")
    raise InvalidInputError(
        "Standard input is not UTF-8 text. Convert it, or name its file in the prompt."
    )
