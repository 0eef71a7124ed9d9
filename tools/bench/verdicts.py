"""Figures as Markdown: beside their targets for the terminal, and alone for the manual."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Verdict:
    subject: str
    figure: str
    target: str = ""
    met: bool = True


def figure_table(verdicts: Iterable[Verdict]) -> str:
    return markdown(["What", "Figure"], ([each.subject, each.figure] for each in verdicts))


def verdict_table(verdicts: Iterable[Verdict]) -> str:
    rows = [[each.subject, each.figure, each.target, _word(each)] for each in verdicts]
    return markdown(["What", "Figure", "Target", "Verdict"], rows)


def _word(verdict: Verdict) -> str:
    return verdict.target and ("met" if verdict.met else "**missed**")


def change(before: float, after: float, unit: str) -> str:
    return f"{number(before)} and {number(after)} {unit}: {after / before:.1f} times"


def markdown(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [headings, ["---"] * len(headings), *rows]
    escaped = ([cell.replace("|", r"\|") for cell in line] for line in lines)
    return "\n".join(f"| {' | '.join(cells)} |" for cells in escaped)


def number(value: float) -> str:
    """Three significant digits, or all those before the point."""
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
