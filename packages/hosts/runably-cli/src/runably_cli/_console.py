"""A rich console that takes every string literally."""

import os
from typing import TextIO, cast

from rich.console import Console

from runably_cli._streams import Stream


def console_on(stream: Stream) -> Console:
    """It leaves long lines to the terminal, so that a command can be copied whole."""
    return Console(
        file=cast(TextIO, stream),
        color_system=None if os.environ.get("NO_COLOR") else "auto",
        soft_wrap=True,
        markup=False,
        emoji=False,
        highlight=False,
    )
