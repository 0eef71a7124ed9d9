"""Calls and waits as styled text."""

import json
import re
import time

from rich.cells import cell_len
from rich.text import Text

from runably_cli._standing import Problem, why_stopped
from runably_cli._text import as_people_write, one_line, spelled_out, visible
from runably_sdk import (
    Approval,
    Command,
    Delegation,
    ErrorInfo,
    ExitReason,
    JsonObject,
    OutsideResult,
    Question,
    ReadPath,
    RetryChoice,
    ToolAborted,
    ToolData,
    ToolFailure,
    ToolResult,
    ToolSuccess,
    Until,
    Wait,
    WritePath,
)

_MAX_DETAIL = 200
_OUTPUT_LINES = 5
_DIFF_LINES = 40
_SURE_ROWS, _SURE_COLUMNS = 16, 80
"""What a small terminal shows above a question."""
_DIFF_STYLES = {"+": "green", "-": "red", "\\": "dim"}
_HUNK = re.compile(r"@@ -(\d+)(?:,\d+)? \+(\d+)")
_STEP_STYLES = {"pending": ("☐", ""), "in_progress": ("▸", "bold cyan"), "completed": ("☑", "dim")}


def draw_call(tool: str, label: str, result: ToolResult, *, announced: bool = False) -> Text:
    """`announced` says that `draw_running` has shown its start."""
    match result:
        case ToolSuccess():
            mark, colour, detail = "✓", "green", _summary(tool, result)
        case ToolFailure():
            mark, colour, detail = "✗", "red", start_of(result.text)
        case ToolAborted():
            mark, colour, detail = "⊘", "yellow", start_of(result.text)
    if result.data and result.data.kind == "todo":
        steps = map(_draw_step, result.data.value["items"])
        return Text("\n").join([_heading(mark, colour, tool, "", ""), *steps])
    if not (result.data and result.data.kind == "command"):
        return _heading(mark, colour, tool, label, detail)
    *output, ending = result.text.split("\n")  # The tool's own words come last, in brackets.
    heading = [] if announced else [_heading("▸", "cyan", tool, label, "")]
    last = Text.assemble("  ", (mark, colour), " ", (one_line(ending.strip("[]")), "dim"))
    return Text("\n").join([*heading, *_rows(_tail(output)), last])


def draw_output(result: ToolResult) -> Text:
    """All that a command printed, and how it ended."""
    *output, ending = result.text.split("\n")
    mark = ("✓", "green") if isinstance(result, ToolSuccess) else ("✗", "red")
    last = Text.assemble("  ", mark, " ", (one_line(ending.strip("[]")), "dim"))
    return Text("\n").join([*_rows([Text(visible(line)) for line in output]), last])


def draw_running(
    tool: str, label: str, *, mark: str = "▸", detail: str = "", output: str = ""
) -> Text:
    """A call that has not ended, and the last of its output so far."""
    heading = _heading(mark, "cyan", tool, start_of(label), detail)
    return Text("\n").join([heading, *_rows(_tail(output.splitlines()))])


def draw_outcome(tool: str, label: str, result: ToolResult) -> Text:
    """`draw_call`, with the start of the diff if the call changed a file."""
    match result.data:
        case ToolData("diff", {"diff": str(diff)}):
            lines = draw_diff(diff)
        case _:
            lines = []
    if (more := len(lines) - _DIFF_LINES) > 0:
        lines[_DIFF_LINES:] = [Text(f"… {_count(more, 'more line', 'more lines')}", "dim")]
    return Text("\n").join([draw_call(tool, label, result), *_rows(lines)])


def draw_prompt(text: str) -> Text:
    lines = visible(text.replace("\r\n", "\n").rstrip()).replace("\n", "\n  ")
    return Text.assemble(("» ", "bold cyan"), (lines, "bold"))


def draw_stop(reason: ExitReason, error: Problem | ErrorInfo | None) -> Text:
    return Text(why_stopped(reason, error), "red" if error else "yellow")


def draw_words(mark: str, text: str) -> Text | None:
    """The start of what a subagent or a step was asked, or of what it answered."""
    return Text(f"{mark} {one_line(start_of(text.strip()))}", "dim") if text.strip() else None


def draw_wait(wait: Wait, *, with_id: bool = False) -> Text:
    label = detail = ""
    match request := wait.request:
        case Approval(resource=Command(command)):
            # The label may be cut, and nobody can approve what they have not seen.
            options = {name: value for name, value in wait.arguments.items() if name != "command"}
            detail = json.dumps(options) if options else ""
            body = _lines(command, "bold") + _lines(request.reason, "yellow")
        case Approval(label=label):
            # The label is the path as the model wrote it, and a link may lead elsewhere.
            if isinstance(request.resource, ReadPath | WritePath):
                detail = as_people_write(request.resource.path)
            body = _preview(wait, request) + _lines(request.reason, "yellow")
        case RetryChoice(failure=text) | Question(text=text) | Delegation(prompt=text):
            options = () if isinstance(request, Delegation) else request.options
            prose = visible("\n".join([text, *(f"- {option}" for option in options)]))
            body = [Text(line) for line in prose.split("\n") if prose]
        case OutsideResult():
            body = [Text("It runs elsewhere, and its result has yet to come.")]
        case Until(at):
            body = [Text(f"Asleep until {time.ctime(at)}.")]
    heading = _heading("?", "yellow", wait.tool, spelled_out(label), spelled_out(detail))
    if isinstance(request, Approval) and _height([heading, *body]) > _SURE_ROWS:
        body.append(Text("This is long. Read it from its start, which may be above.", "yellow"))
    ending = [Text(f"  ╰ {wait.id}", "dim")] if with_id else []
    return Text("\n").join([heading, *_rows(body), *ending])


def _draw_step(step: JsonObject) -> Text:
    box, style = _STEP_STYLES[step["status"]]
    return Text(f"  {box} {one_line(step['text'])}", style)


def _height(lines: list[Text]) -> int:
    return sum(cell_len(line.plain.expandtabs()) // _SURE_COLUMNS + 1 for line in lines)


def _rows(lines: list[Text]) -> list[Text]:
    return [Text.assemble(("  │ ", "dim"), line) for line in lines]


def _tail(output: list[str]) -> list[Text]:
    cut = ["…"] if len(output) > _OUTPUT_LINES else []
    return [Text(one_line(start_of(line)), "dim") for line in cut + output[-_OUTPUT_LINES:]]


def _heading(mark: str, colour: str, tool: str, label: str, detail: str) -> Text:
    heading = Text.assemble((mark, colour), " ", (one_line(tool), "bold"))
    if label:
        heading.append(f" {one_line(label)}")
    if detail:
        heading.append(f"  {one_line(detail)}", "dim")
    return heading


def _summary(tool: str, result: ToolSuccess) -> str:
    match result.data:
        case ToolData("diff", {"added": added, "removed": removed}):
            return f"+{added} -{removed}"
        case ToolData("file", {"lines": lines}):
            return _count(lines, "line", "lines")
        case ToolData("tree", {"entries": entries}):
            return _count(len(entries), "entry", "entries")
        case ToolData("matches", {"matches": matches}):
            return _count(len(matches), "match", "matches")
        case ToolData("files", {"files": files}):
            return _count(len(files), "file", "files")
        case ToolData("page", {"media_type": media_type}):
            return f"{media_type}, {_count(len(result.text), 'character', 'characters')}"
        case ToolData("redirect", {"url": url}):
            return start_of(f"redirects to {url}, which was not fetched")
        case _:
            return start_of(result.text) if tool == "ask_user" else ""


def _count(number: int, one: str, many: str) -> str:
    return f"{number:,} {one if number == 1 else many}"


def start_of(text: str) -> str:
    start = text.partition("\n")[0][:_MAX_DETAIL]
    return start if start == text else f"{start}…"


def _preview(wait: Wait, request: Approval) -> list[Text]:
    if not (preview := request.preview):
        return _lines(json.dumps(wait.arguments, ensure_ascii=False))
    match preview.data:
        case ToolData("diff", {"diff": str(diff), "note": note}) if diff:
            return draw_diff(diff) + _lines(note or "", "yellow")
        case _:
            return _lines(preview.text)


def draw_diff(diff: str) -> list[Text]:
    """One file's hunks. A line has its number in the new file or, if it is removed, in the old."""
    lines = diff.removesuffix("\n").split("\n")[2:]  # The first two only name the file.
    # Where every line ends in CRLF, that is just how the file is saved.
    if all(line.endswith("\r") for line in lines if line.startswith((" ", "+", "-"))):
        lines = [line.removesuffix("\r") for line in lines]
    rows: list[tuple[str, str]] = []
    old = new = 1
    for line in lines:
        if hunk := _HUNK.match(line):
            old, new = map(int, hunk.groups())
            rows += [("⋮", "")] if rows else []
        else:
            mark = line[:1]
            rows.append(("" if mark == "\\" else str(old if mark == "-" else new), line))
            old, new = old + (mark in " -"), new + (mark in " +")
    width = max((len(number) for number, _ in rows), default=0)
    return [_draw_diff_row(f"{number:>{width}}", line) for number, line in rows]


def _draw_diff_row(number: str, line: str) -> Text:
    """The mark comes first, as in any diff, and so cannot be taken for part of the text."""
    mark, style = line[:1] or " ", _DIFF_STYLES.get(line[:1], "")
    return Text.assemble((mark, style), (f"{number} ", "dim"), (spelled_out(line[1:]), style))


def _lines(text: str, style: str = "") -> list[Text]:
    return [Text(line, style) for line in spelled_out(text).split("\n")] if text else []
