"""The peers' CPU as an SVG bar chart. It paints its own ground, so it reads on any page."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple
from xml.sax.saxutils import escape

from compare.results import SUBJECT, Results
from compare.workloads import CPU, EXPECTED, KEPT

_WIDTH, _LEFT, _RIGHT, _TOP, _ROW, _BAR = 760, 96, 232, 76, 24, 16
_STYLE = """
svg { --ground: #ffffff; --ink: #1f2328; --soft: #59636e; --rule: #d1d9e0; --bar: #2f7de1 }
@media (prefers-color-scheme: dark) {
  svg { --ground: #0d1117; --ink: #f0f6fc; --soft: #9198a1; --rule: #3d444d; --bar: #3b82dd }
}
text { font: 14px system-ui, sans-serif; fill: var(--ink) }
.strong { font-weight: 600 }
.soft { font-size: 12px; fill: var(--soft) }
.ground { fill: var(--ground) }
.rule { stroke: var(--rule) }
.Python { fill: var(--bar) }
.Node { fill: #d9822b }
.ours { stroke: var(--ink); stroke-width: 2 }
"""
_TITLE = "The CPU of the fastest peer, as a multiple of Runably's"
_LEGEND = "Blue is a peer in Python, and orange one on Node. The dark line is Runably."


class Bar(NamedTuple):
    workload: str
    language: str
    peer: str
    ratio: float


def bars(results: Results) -> Iterator[Bar]:
    """A peer that loses results in a crash does less work, so it has no bar for `durable`."""
    everything = EXPECTED["crash"].tool_calls
    lossy = {name for name, kept in results.peers(KEPT).items() if kept < everything}
    for workload, figure in CPU.items():
        if not (ours := results.median(SUBJECT, figure)):
            continue
        fastest: dict[str, Bar] = {}
        for peer, theirs in results.peers(figure).items():
            if workload != "durable" or peer not in lossy:
                language = results.drivers[peer].runtime.split()[0]
                fastest.setdefault(language, Bar(workload, language, peer, theirs / ours))
        yield from (fastest[language] for language in sorted(fastest, reverse=True))


def chart(rows: Sequence[Bar]) -> str:
    return "\n".join(_elements(rows)) + "\n"


def _elements(rows: Sequence[Bar]) -> Iterator[str]:
    largest = max(bar.ratio for bar in rows)
    step = 5 * math.ceil(largest / 40)
    end = step * math.ceil(largest / step)
    bottom = _TOP + _ROW * len(rows)

    def x(ratio: float) -> float:
        return round(_LEFT + ratio / end * (_WIDTH - _LEFT - _RIGHT), 1)

    size = f'width="{_WIDTH}" height="{bottom + 36}"'
    view = f'viewBox="0 0 {_WIDTH} {bottom + 36}"'
    yield f'<svg xmlns="http://www.w3.org/2000/svg" {size} {view} role="img">'
    yield f"<title>{_TITLE}</title><style>{_STYLE}</style>"
    yield f'<rect class="ground" {size} rx="6"/>'
    yield _text(16, 30, _TITLE, "strong")
    yield _text(16, 52, _LEGEND, "soft")
    for tick in range(0, end + 1, step):
        yield f'<path class="rule" d="M{x(tick)} {_TOP - 4}V{bottom}"/>'
        yield _text(x(tick), bottom + 18, str(tick), "soft", "middle")
    for row, bar in enumerate(rows):
        top, length = _TOP + row * _ROW + 4, round(x(bar.ratio) - _LEFT, 1)
        if not row or rows[row - 1].workload != bar.workload:
            yield _text(_LEFT - 12, top + 13, bar.workload, "", "end")
        box = f'x="{_LEFT}" y="{top}" width="{length}" height="{_BAR}"'
        yield f'<rect class="{bar.language}" {box}/>'
        yield _text(x(end) + 52, top + 13, f"{bar.ratio:.1f}", "strong", "end")
        yield _text(x(end) + 62, top + 13, bar.peer, "soft")
    yield f'<path class="ours" d="M{x(1)} {_TOP - 4}V{bottom}"/>'
    yield "</svg>"


def _text(x: float, y: float, content: str, style: str, anchor: str = "start") -> str:
    return f'<text x="{x}" y="{y}" class="{style}" text-anchor="{anchor}">{escape(content)}</text>'
