"""A stored conversation, much as a session showed it."""

from rich.console import Console
from rich.text import Text

from runably_cli._drawing import draw_outcome, draw_prompt, draw_running, draw_stop, draw_words
from runably_cli._markdown import draw_markdown
from runably_cli._page import Page
from runably_cli._provider_tools import draw_provider_call, draw_source
from runably_cli._speakers import ROOT, Speaker, agent_name
from runably_cli._text import one_line, visible
from runably_cli._transcripts._record import Record
from runably_sdk import (
    ErrorPart,
    ExitReason,
    FilePart,
    ImagePart,
    Message,
    Part,
    ProviderCall,
    ProviderResult,
    ReasoningPart,
    Role,
    Source,
    TextPart,
    ToolPart,
)


def write_messages(record: Record, page: Page, console: Console, speaker: Speaker = ROOT) -> None:
    for message in record.messages:
        for part in message.all_parts:
            if isinstance(part, TextPart) and not (speaker.name or message.synthetic):
                page.block(_draw_prose(part.text, message.role, console))
                continue
            if isinstance(part, ToolPart) and (child := record.child_of(part)):
                below = Speaker(agent_name(child.conversation), speaker.depth + 1)
                write_messages(child, page, console, below)
            if line := _draw_aside(part, message):
                page.line(speaker.says(line))


def _draw_prose(text: str, role: Role, console: Console) -> Text:
    """A file or a pipe gets the Markdown as it was written."""
    if role is Role.USER:
        return draw_prompt(text)
    return draw_markdown(text, console) if console.is_terminal else Text(visible(text.strip("\n")))


def _draw_aside(part: Part, message: Message) -> Text | None:
    match part:
        case TextPart(text):
            return draw_words("→" if message.role is Role.USER else "←", text)
        case ToolPart(name=name, result=result):
            if result:
                return draw_outcome(name, part.label, result)
            return draw_running(name, part.label, mark="○", detail="not finished")
        case ErrorPart(error):
            return draw_stop(ExitReason.ERROR, error)
        case ProviderCall():
            return draw_provider_call(part)
        case Source():
            return draw_source(part)
        case ImagePart(media_type) | FilePart(media_type=media_type):
            size = part.url or f"{len(part.data):,} bytes"
            return Text(one_line(f"[{media_type}, {size}]"), "dim")
        case ReasoningPart() | ProviderResult():
            return None
