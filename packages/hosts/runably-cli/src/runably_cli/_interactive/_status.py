"""The lines that say what the session is doing."""

from rich.text import Text

from runably_cli._drawing import start_of
from runably_cli._interactive._setup import Setup
from runably_cli._tally import Tally
from runably_cli._text import one_line
from runably_sdk import PermissionMode

FRAME_SECONDS = 0.08
_SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"
_MODE_STYLES = {
    PermissionMode.DEFAULT: "dim",
    PermissionMode.ACCEPT_EDITS: "yellow",
    PermissionMode.READ_ONLY: "green",
    PermissionMode.BYPASS: "bold red",
}


def spinner(seconds: float) -> str:
    return _SPINNER[int(seconds / FRAME_SECONDS) % len(_SPINNER)]


def draw_work(doing: str, seconds: float) -> Text:
    advice = f"  {int(seconds)} s · type to steer · Ctrl-C interrupts"
    return Text.assemble((f"{spinner(seconds)} {doing}", "cyan"), (advice, "dim"), no_wrap=True)


def draw_queued(line: str) -> Text:
    return Text(f"  queued: {one_line(start_of(line))}", "dim", no_wrap=True)


def draw_footer(setup: Setup, tally: Tally, width: int) -> Text:
    """The mode comes first, since it must show however narrow the screen is."""
    choices = Text.assemble(
        (f"  {setup.mode} mode", _MODE_STYLES[setup.mode]),
        (one_line(f" · {setup.agent} · {setup.model or 'no model'}"), "dim"),
    )
    spent = Text(f"  {tally.brief}", "dim")
    choices.truncate(max(width - 1 - spent.cell_len, width // 2), overflow="ellipsis", pad=True)
    return Text.assemble(choices, spent, no_wrap=True)
