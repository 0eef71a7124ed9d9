"""The lines around a file's matches."""

import os
from collections.abc import Callable, Collection

from runably_tools_core._scanner import excerpt
from runably_tools_core._text import CHUNK_BYTES, line_blocks, open_for_reading


def lines_around(
    path: str, matches: Collection[int], reach: int, checkpoint: Callable[[], None]
) -> dict[int, str]:
    wanted = {line for match in matches for line in range(match - reach, match + reach + 1)}
    found: dict[int, str] = {}
    first, last = 1, max(wanted)
    descriptor = open_for_reading(path)
    try:
        head = os.read(descriptor, CHUNK_BYTES)
        for block, cut in line_blocks(descriptor, head, CHUNK_BYTES, checkpoint):
            lines = block.split(b"\n")[: 1 if cut else -1]
            for number in wanted.intersection(range(first, first + len(lines))):
                found[number] = excerpt(lines[number - first], 0)[0]
            if (first := first + len(lines)) > last:
                break
    finally:
        os.close(descriptor)
    return found
