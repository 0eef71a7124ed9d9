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
    advice = f"  {int(seconds)} s · Esc interrupts · type to steer"
    return Text.assemble((f"{spinner(seconds)} {doing}", "cyan"), (advice, "dim"), no_wrap=True)


def draw_queued(line: str) -> Text:
    return Text(f"  queued: {one_line(start_of(line))}", "dim", no_wrap=True)


def draw_footer(setup: Setup, tally: Tally, in_force: PermissionMode, width: int) -> list[Text]:
    """A row for the jobs, if any run, and one for the choices and figures."""
    jobs = [job.command for job in setup.this.jobs.running()]
    count = "1 job" if len(jobs) == 1 else f"{len(jobs)} jobs"
    running = [Text(f"  {count}: {' · '.join(jobs)}", "cyan", no_wrap=True)] if jobs else []
    return [*running, _draw_standing(setup, tally, in_force, width)]


def _draw_standing(setup: Setup, tally: Tally, in_force: PermissionMode, width: int) -> Text:
    """The mode comes first, since it must show however narrow the screen is."""
    choices = Text("  ")
    if in_force is not setup.mode:
        choices.append(f"{in_force} now, then ", _MODE_STYLES[in_force])
    choices.append(f"{setup.mode} mode", _MODE_STYLES[setup.mode])
    least = choices.cell_len
    details = [setup.agent, str(setup.model or "no model"), setup.effort]
    choices.append(one_line("".join(f" · {each}" for each in details if each)), "dim")
    figures = [_context_use(setup)] if setup.context_tokens else []
    if tally.brief and choices.cell_len + len(" · ".join([*figures, tally.brief])) + 3 <= width:
        figures.append(tally.brief)
    spent = Text(f"  {' · '.join(figures)}".rstrip(), "dim")
    choices.truncate(max(width - 1 - spent.cell_len, least), overflow="ellipsis", pad=True)
    return Text.assemble(choices, spent, no_wrap=True)


def _context_use(setup: Setup) -> str:
    tokens = setup.context_tokens
    if window := setup.window:
        return f"{tokens / window:.0%} context"
    return f"{tokens / 1000:.1f}k context"
