"""Calls and waits as styled text."""

import json

from rich.text import Text

from runably_cli._text import one_line, visible
from runably_sdk import (
    Approval,
    Delegation,
    Question,
    ReadPath,
    RetryChoice,
    ToolAborted,
    ToolData,
    ToolEnded,
    ToolFailure,
    ToolSuccess,
    Wait,
    WritePath,
)

_MAX_DETAIL = 200
_DIFF_STYLES = {"+": "green", "-": "red", "@": "cyan"}


def draw_call(call: ToolEnded) -> Text:
    match call.result:
        case ToolSuccess(data=data):
            return _heading("✓", "green", call.tool, call.label, _summary(data))
        case ToolFailure(text=text):
            return _heading("✗", "red", call.tool, call.label, _start_of(text))
        case ToolAborted(text=text):
            return _heading("⊘", "yellow", call.tool, call.label, _start_of(text))


def draw_wait(wait: Wait) -> Text:
    label = detail = ""
    match request := wait.request:
        case Approval(label=label):
            # The label is the path as the model wrote it, and a link may lead elsewhere.
            if isinstance(request.resource, ReadPath | WritePath):
                detail = request.resource.path
            body = _preview(wait, request) + _lines(request.reason, "yellow")
        case RetryChoice(failure=text) | Question(text=text) | Delegation(prompt=text):
            options = () if isinstance(request, Delegation) else request.options
            body = _lines("\n".join([text, *(f"- {option}" for option in options)]))
    heading = _heading("?", "yellow", wait.tool, label, detail)
    rows = [Text.assemble(("  │ ", "dim"), line) for line in body]
    return Text("\n").join([heading, *rows, Text(f"  ╰ {wait.id}", "dim")])


def _heading(mark: str, colour: str, tool: str, label: str, detail: str) -> Text:
    heading = Text.assemble((mark, colour), " ", (one_line(tool), "bold"))
    if label:
        heading.append(f" {one_line(label)}")
    if detail:
        heading.append(f"  {one_line(detail)}", "dim")
    return heading


def _summary(data: ToolData | None) -> str:
    match data:
        case ToolData("diff", {"added": added, "removed": removed}):
            return f"+{added} -{removed}"
        case ToolData("file", {"lines": lines}):
            return _count(lines, "line", "lines")
        case ToolData("tree", {"entries": entries}):
            return _count(len(entries), "entry", "entries")
        case ToolData("matches", {"matches": matches}):
            return _count(len(matches), "match", "matches")
        case _:
            return ""


def _count(number: int, one: str, many: str) -> str:
    return f"{number:,} {one if number == 1 else many}"


def _start_of(text: str) -> str:
    start = text.partition("\n")[0][:_MAX_DETAIL]
    return start if start == text else f"{start}…"


def _preview(wait: Wait, request: Approval) -> list[Text]:
    if not (preview := request.preview):
        return _lines(json.dumps(wait.arguments, ensure_ascii=False))
    match preview.data:
        case ToolData("diff", {"diff": str(diff), "note": note}) if diff:
            return _diff(diff) + _lines(note or "", "yellow")
        case _:
            return _lines(preview.text)


def _diff(diff: str) -> list[Text]:
    lines = diff.removesuffix("\n").split("\n")[2:]  # The first two only name the file.
    # Where every line ends in CRLF, that is just how the file is saved.
    if all(line.endswith("\r") for line in lines if line.startswith((" ", "+", "-"))):
        lines = [line.removesuffix("\r") for line in lines]
    return [Text(visible(line), _DIFF_STYLES.get(line[:1], "")) for line in lines]


def _lines(text: str, style: str = "") -> list[Text]:
    return [Text(line, style) for line in visible(text).split("\n")] if text else []
