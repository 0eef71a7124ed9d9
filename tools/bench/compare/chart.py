"""The lead in CPU as an SVG bar chart. It paints its own ground, so it reads on any page."""

import math
from collections.abc import Iterator, Sequence
from xml.sax.saxutils import escape

from compare.targets import Lead

_WIDTH, _LEFT, _RIGHT, _TOP, _ROW, _BAR = 760, 96, 232, 76, 32, 18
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
.bar { fill: var(--bar) }
.target { stroke: var(--ink); stroke-width: 2 }
"""
_TITLE = "How many times less CPU Runably uses than the fastest peer"


def chart(leads: Sequence[Lead]) -> str:
    judged = [(lead, lead.target) for lead in leads if lead.target is not None]
    return "\n".join(_elements(judged)) + "\n"


def _elements(judged: Sequence[tuple[Lead, float]]) -> Iterator[str]:
    largest = max(max(lead.ratio, target) for lead, target in judged)
    step = 5 * math.ceil(largest / 40)
    end = step * math.ceil(largest / step)
    bottom = _TOP + _ROW * len(judged)

    def x(ratio: float) -> float:
        return round(_LEFT + ratio / end * (_WIDTH - _LEFT - _RIGHT), 1)

    size = f'width="{_WIDTH}" height="{bottom + 36}"'
    view = f'viewBox="0 0 {_WIDTH} {bottom + 36}"'
    yield f'<svg xmlns="http://www.w3.org/2000/svg" {size} {view} role="img">'
    yield f"<title>{_TITLE}</title><style>{_STYLE}</style>"
    yield f'<rect class="ground" {size} rx="6"/>'
    yield _text(16, 30, _TITLE, "strong")
    yield _text(16, 52, "Longer is better. The mark on each row is the target.", "soft")
    for tick in range(0, end + 1, step):
        yield f'<path class="rule" d="M{x(tick)} {_TOP - 4}V{bottom}"/>'
        yield _text(x(tick), bottom + 18, str(tick), "soft", "middle")
    for row, (lead, target) in enumerate(judged):
        top, length = _TOP + row * _ROW + 5, round(x(lead.ratio) - _LEFT, 1)
        yield _text(_LEFT - 12, top + 14, lead.workload, "", "end")
        yield f'<rect class="bar" x="{_LEFT}" y="{top}" width="{length}" height="{_BAR}"/>'
        yield f'<path class="target" d="M{x(target)} {top - 4}v{_BAR + 8}"/>'
        yield _text(x(end) + 52, top + 14, f"{lead.ratio:.1f}", "strong", "end")
        yield _text(x(end) + 62, top + 14, f"against {lead.peer}", "soft")
    yield "</svg>"


def _text(x: float, y: float, content: str, style: str, anchor: str = "start") -> str:
    return f'<text x="{x}" y="{y}" class="{style}" text-anchor="{anchor}">{escape(content)}</text>'
