"""What a search found, and how the model is told."""

import json
from collections.abc import Mapping, Sequence

from msgspec import Struct, to_builtins

from runably_models import ToolData, ToolSuccess, clean_text

_SHOWN_LINES = 20


class Span(Struct, frozen=True):
    path: str
    first_line: int
    last_line: int
    name: str
    text: str


class Findings(Struct, frozen=True, kw_only=True):
    spans: Sequence[Span]
    more: bool
    """Whether the limit kept other spans out."""
    files: int
    unread: int
    """How many of the files are not searched, since the index is behind them."""
    unembedded: int
    """How many of the others are ranked by words alone, for now."""
    left_out: Mapping[str, int]
    """How many paths are never searched, by the reason."""
    no_model: str | None
    """Why the ranking is by words alone."""
    stalled: str | None = None
    """Why the last attempt to make embeddings failed."""


def to_outcome(findings: Findings) -> ToolSuccess:
    blocks = [_block(span) for span in findings.spans] or ["Nothing was found."]
    if notes := _notes(findings):
        blocks.append("\n".join(f"[{note}]" for note in notes))
    data = {
        "spans": to_builtins(list(findings.spans)),
        "lexical_only": findings.no_model is not None,
        "partial": bool(findings.unread or findings.unembedded),
    }
    return ToolSuccess(clean_text("\n\n".join(blocks)), ToolData("spans", data))


def printable(name: str) -> str:
    """The name, or its JSON form if it could break a line or steer a terminal."""
    return name if name.isprintable() else json.dumps(name)


def _block(span: Span) -> str:
    heading = f"{printable(span.path)}:{span.first_line}-{span.last_line} {printable(span.name)}"
    lines = span.text.split("\n")[:_SHOWN_LINES]
    rows = [f"{number}:{line}" for number, line in enumerate(lines, span.first_line)]
    if (unshown := span.first_line + len(lines)) <= span.last_line:
        rows.append(f"[It goes on. Use read from line {unshown}.]")
    return "\n".join([heading.rstrip(), *rows])


def _notes(findings: Findings) -> list[str]:
    notes: list[str] = []
    total = _counted(findings.files, "file")
    if findings.unread:
        notes.append(
            f"The index is partial: {findings.unread:,} of {total} could not be searched yet. "
            "Search again shortly."
        )
    if findings.no_model:
        notes.append(f"Ranked by words alone, not by meaning. {findings.no_model}")
    if findings.unembedded:
        notes.append(
            f"The index is partial: {findings.unembedded:,} of {total} can be found only by "
            "words, until the embeddings are made."
        )
    if findings.stalled:
        notes.append(f"Making them failed, and is being tried again: {findings.stalled}")
    notes += (
        f"{_counted(count, 'path')} left out: {why}." for why, count in findings.left_out.items()
    )
    if any(line.endswith("…") for span in findings.spans for line in span.text.split("\n")):
        notes.append("… ends a line that was too long to index whole. Use read to see it.")
    if findings.more:
        notes.append("These are the best matches. For others, raise limit or reword the query.")
    return notes


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
