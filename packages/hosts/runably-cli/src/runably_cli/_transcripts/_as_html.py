"""A stored conversation as one page. It has no script, and may load nothing."""

import html
import json
from base64 import b64encode
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime
from importlib.resources import files

from runably_cli._markdown import PARSER
from runably_cli._speakers import agent_name
from runably_cli._text import visible
from runably_cli._transcripts._record import Record, title
from runably_cli._transcripts._timeline import Axis, Lane, lanes
from runably_sdk import (
    ErrorPart,
    FilePart,
    ImagePart,
    Message,
    Part,
    Period,
    ProviderCall,
    ProviderResult,
    ReasoningPart,
    Role,
    Source,
    TextPart,
    ToolAborted,
    ToolData,
    ToolFailure,
    ToolPart,
    ToolResult,
    ToolSuccess,
)

_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:"
_DIFF_CLASSES = {"+": "added", "-": "removed", "@": "hunk"}
_UNITS = (("d", 86400), ("h", 3600), ("min", 60), ("s", 1))
_LEGEND = (
    '<span><i class="bar reply"></i>the reply streams</span>'
    '<span><i class="asked"></i>a call is written</span>'
    '<span><i class="bar done"></i>it runs</span>'
)


class _Html(str):
    """Markup. Any other string is text, and is escaped."""


def _tag(name: str, *content: str, **attributes: str) -> _Html:
    """`kind` is the class."""
    pairs = (
        f' {"class" if key == "kind" else key}="{html.escape(value)}"'
        for key, value in attributes.items()
    )
    inner = (each if isinstance(each, _Html) else html.escape(each) for each in content)
    return _Html(f"<{name}{''.join(pairs)}>{''.join(inner)}</{name}>")


def as_html(record: Record) -> str:
    stored = record.conversation
    heading = title(stored, record.messages) or stored.id
    began = f"{datetime.fromtimestamp(stored.created_at, UTC):%Y-%m-%d %H:%M} UTC"
    facts = (stored.id, began, agent_name(stored), stored.model, record.status)
    header = _tag(
        "header",
        _tag("h1", heading),
        _tag("p", " · ".join(str(fact) for fact in facts if fact)),
        _tag("p", record.tally().summary),
    )
    sections = (_exchange(record, messages) for messages in _by_prompt(record.messages))
    style = files("runably_cli._transcripts").joinpath("page.css").read_text("utf-8")
    page = visible(
        '<!doctype html>\n<html lang="en"><meta charset="utf-8">\n'
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f"{_tag('title', heading)}\n<style>\n{style}</style>\n"
        f"{_tag('body', header, *sections)}</html>\n"
    )
    # Plain ASCII, so that it is the same page whatever the encoding of standard output.
    return page.encode("ascii", "xmlcharrefreplace").decode()


def _by_prompt(messages: Iterable[Message]) -> list[list[Message]]:
    groups: list[list[Message]] = []
    for message in messages:
        if not groups or (message.role is Role.USER and not message.synthetic):
            groups.append([])
        groups[-1].append(message)
    return groups


def _exchange(record: Record, messages: Sequence[Message]) -> _Html:
    prompt, *rest = (_message(record, message) for message in messages)
    return _tag("section", prompt, _timeline([*lanes(record, messages)]), *rest)


def _timeline(rows: Sequence[Lane]) -> str:
    if not rows:
        return ""
    axis = Axis(rows)
    gaps = [_tag("i", kind="gap", style=_span(axis, gap)) for gap in axis.gaps]
    idle = sum(gap.end - gap.start for gap in axis.gaps)
    total = _duration(axis.seconds)
    total += f", and {_duration(idle)} of waiting, drawn short" if idle else ""
    caption = _tag("figcaption", _Html(_LEGEND), _tag("span", total))
    return _tag(
        "figure",
        _tag(
            "div",
            _tag("div", *gaps, kind="gaps"),
            *(_lane(row, axis) for row in rows),
            kind="lanes",
        ),
        caption,
    )


def _lane(lane: Lane, axis: Axis) -> _Html:
    subject, period, marks = lane.subject, lane.period, list[str]()
    if isinstance(subject, Message):
        name, kind, indent = [_tag("b", lane.agent), f" {subject.model or ''}"], "reply", 0
    else:
        name, kind, indent = [_tag("b", subject.name), f" {subject.label}"], _state(subject), 1
    if period:
        marks.append(_tag("i", kind=f"bar {kind}", style=_span(axis, period)))
    if lane.asked_at is not None:
        marks.append(_tag("i", kind="asked", style=f"left:{axis.place(lane.asked_at):.2%}"))
    return _tag(
        "a",
        _tag("span", *name, kind="name", style=f"padding-left:{2 * lane.depth + indent}em"),
        _tag("span", *marks, kind="track"),
        _tag("span", _duration(period.end - period.start) if period else "", kind="time"),
        href=f"#{subject.id}",
    )


def _span(axis: Axis, period: Period) -> str:
    start, end = axis.place(period.start), axis.place(period.end)
    return f"left:{start:.2%};width:{end - start:.2%}"


def _duration(seconds: float) -> str:
    wholes = (f"{seconds / size:.1f} {unit}" for unit, size in _UNITS if seconds >= size)
    return next(wholes, f"{seconds * 1000:.0f} ms")


def _message(record: Record, message: Message) -> _Html:
    parts = (_part(record, message, part) for part in message.parts)
    return _tag(
        "article", *parts, kind="note" if message.synthetic else message.role, id=message.id
    )


def _part(record: Record, message: Message, part: Part) -> str:
    match part:
        case TextPart(text):
            return _tag("p", _lf(text)) if message.role is Role.USER else _Html(PARSER.render(text))
        case ReasoningPart(text):
            return text and _tag("details", _tag("summary", "Reasoning"), _tag("pre", _lf(text)))
        case ToolPart():
            return _call(record, part)
        case ErrorPart(error):
            return _tag("p", f"Failed ({error.kind}): {error.message}", kind="error")
        case ProviderCall(tool=tool, arguments=arguments):
            asked = json.dumps(arguments, ensure_ascii=False, indent=2)
            return _tag("details", _tag("summary", _tag("b", tool)), _tag("pre", asked))
        case ProviderResult(text=text):
            return text and _tag("details", _tag("summary", "Result"), _tag("pre", _lf(text)))
        case Source(url, title):
            return _tag("p", f"Source: {title} {url}")
        case ImagePart() | FilePart():
            return _attachment(part)


def _call(record: Record, call: ToolPart) -> _Html:
    state, arguments = _state(call), call.changed_arguments or call.arguments
    summary = _tag(
        "summary", _tag("b", call.name), f" {call.label}", _tag("span", state, kind=state)
    )
    body = [_tag("pre", json.dumps(arguments, ensure_ascii=False, indent=2))]
    body += (_call(record, each) for each in call.inner)
    if child := record.child_of(call):
        body.append(_tag("blockquote", *(_message(child, each) for each in child.messages)))
    if call.result:
        body += _result(call.result)
    # A link to what is inside a closed `details` opens it.
    return _tag("details", summary, _tag("div", *body, id=call.id))


def _result(result: ToolResult) -> Iterator[_Html]:
    match result.data:
        case ToolData("diff", {"diff": str(diff)}):
            lines = _lf(diff).removesuffix("\n").split("\n")[2:]
            rows = (_tag("span", line, kind=_DIFF_CLASSES.get(line[:1], "same")) for line in lines)
            yield _tag("pre", *rows, kind="diff")
        case _:
            pass
    yield _tag("pre", _lf(result.text))
    if isinstance(result, ToolSuccess):
        yield from map(_attachment, result.attachments)


def _attachment(part: ImagePart | FilePart) -> _Html:
    if part.url:  # The page loads nothing from another host.
        return _tag("p", f"{part.url} ({part.media_type})")
    if isinstance(part, FilePart):
        return _tag("p", f"{part.name} ({part.media_type}, {len(part.data):,} bytes)")
    source = html.escape(f"data:{part.media_type};base64,{b64encode(part.data).decode()}")
    return _Html(f'<img alt="An attached image" src="{source}">')


def _state(call: ToolPart) -> str:
    match call.result:
        case ToolSuccess():
            return "done"
        case ToolFailure():
            return "failed"
        case ToolAborted(reason=reason):
            return reason.replace("_", "-")
        case None:
            return "waiting" if call.wait else "unfinished"


def _lf(text: str) -> str:
    return text.replace("\r\n", "\n")
