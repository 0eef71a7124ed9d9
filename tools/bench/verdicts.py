"""Figures beside their targets, as Markdown."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Verdict:
    subject: str
    figure: str
    target: str
    met: bool


def verdict_table(verdicts: Iterable[Verdict]) -> str:
    rows = [[each.subject, each.figure, each.target, word(each.met)] for each in verdicts]
    return markdown(["What", "Figure", "Target", "Verdict"], rows)


def word(met: bool) -> str:
    return "met" if met else "**missed**"


def markdown(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [headings, ["---"] * len(headings), *rows]
    escaped = ([cell.replace("|", r"\|") for cell in line] for line in lines)
    return "\n".join(f"| {' | '.join(cells)} |" for cells in escaped)


def number(value: float) -> str:
    """Three significant digits, or all those before the point."""
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
