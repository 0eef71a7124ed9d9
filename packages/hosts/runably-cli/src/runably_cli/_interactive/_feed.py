"""Events as the session shows them: what is over goes on the page, and the rest is redrawn."""

from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace
from rich.console import Console
from rich.text import Text

from runably_cli._activity import news
from runably_cli._drawing import (
    draw_call,
    draw_outcome,
    draw_output,
    draw_prompt,
    draw_running,
    draw_wait,
)
from runably_cli._interactive._blocks import Blocks
from runably_cli._markdown import draw_markdown
from runably_cli._page import Page
from runably_cli._questions import Decision
from runably_cli._shell import Shell
from runably_cli._speakers import ROOT, Speaker, Speakers
from runably_cli._text import one_line
from runably_sdk import (
    Approval,
    ConversationId,
    FilePart,
    ImagePart,
    Message,
    MessageEnded,
    MessageUpdated,
    PartId,
    ReasoningDelta,
    Role,
    RunablySDK,
    SessionEvent,
    SetDisplay,
    TextDelta,
    TextWithdrawn,
    ToolCallChunk,
    ToolEnded,
    ToolInputParam,
    ToolInputProgress,
    ToolProgress,
    ToolResult,
    ToolRunning,
    ToolStarted,
    ToolUpdate,
    ToolUpdated,
    Verdict,
    Wait,
)

_OUTPUT_KEPT = 2000
_USERS_SECONDS = 3600
_PROMPT_LINES, _PROMPT_CHARACTERS = 10, 1000
_VERDICTS = {Verdict.ALLOW: "allowed", Verdict.DENY: "denied", Verdict.REPLY: "answered"}


class _Call(Struct):
    speaker: Speaker
    tool: str
    label: str = ""
    detail: str = ""
    output: str = ""
    running: bool = False
    previewed: bool = False
    """Whether its diff is on the page already, where it was asked about."""

    def update(self, update: ToolUpdate) -> None:
        match update:
            case SetDisplay(label):
                self.label = label
            case ToolInputParam(value=value):
                self.label = self.label or (value if isinstance(value, str) else "")
            case ToolInputProgress(characters=characters):
                self.detail = f"{characters:,} characters"
            case ToolRunning():
                self.running, self.detail = True, ""
            case ToolProgress(text):
                self.output = (self.output + text)[-_OUTPUT_KEPT:]
            case ToolCallChunk():
                pass

    def draw(self, spinner: str) -> Text:
        mark = spinner if self.running else "○"
        drawn = draw_running(
            self.tool, self.label, mark=mark, detail=self.detail, output=self.output
        )
        drawn = self.speaker.says(drawn)
        drawn.no_wrap = True
        return drawn


def _draw_sent(message: Message) -> Text:
    """A long message is folded, as it was when it was pasted."""
    lines = message.text.rstrip().split("\n")
    start = "\n".join(lines[:_PROMPT_LINES])[:_PROMPT_CHARACTERS]
    drawn = draw_prompt(start)
    if more := len(message.text.rstrip()) - len(start):
        drawn.append(f"\n  … {more:,} more characters", "dim")
    for part in message.parts:
        if isinstance(part, FilePart | ImagePart):
            name = part.name if isinstance(part, FilePart) else part.media_type
            drawn.append(f"\n  + {one_line(name)}, {len(part.data):,} bytes", "dim")
    return drawn


class Feed:
    def __init__(self, root: ConversationId, page: Page, console: Console) -> None:
        self.thinking = False
        self._page = page
        self._console = console
        self._speakers = Speakers(root)
        self._asker = ROOT
        self._blocks = Blocks()
        self._calls: dict[PartId, _Call] = {}

    def show(self, event: SessionEvent) -> None:
        speaker = self._speakers.of(event)
        if not speaker.name:
            self._follow_root(event)
        match event:
            case ToolStarted(part=part, tool=tool):
                self._calls[part] = _Call(speaker, tool)
            case ToolUpdated(part=part, update=update) if call := self._calls.get(part):
                call.update(update)
            case ToolEnded(part=part, tool=tool, label=label, result=result):
                call = self._calls.pop(part, None)
                draw = draw_call if call and call.previewed else draw_outcome
                self._page.line(speaker.says(draw(tool, label, result)))
            case _ if remark := news(event, speaker):
                self._page.line(speaker.says(remark))
            case _:
                pass

    async def present(self, wait: Wait, sdk: RunablySDK) -> None:
        speaker = self._asker = await self._speakers.who_asks(wait, sdk)
        label = wait.request.label if isinstance(wait.request, Approval) else ""
        self._calls[wait.part] = _Call(speaker, wait.tool, label, previewed=True)
        self._page.block(speaker.says(draw_wait(wait)))

    def conclude(self, decision: Decision) -> None:
        """Close what `present` drew."""
        answer = decision.answers[0]
        verdict = (
            "allowed from now on"
            if answer.remember or decision.widens
            else _VERDICTS[answer.verdict]
        )
        words = f"{verdict}: {one_line(answer.text)}" if answer.text else verdict
        self._page.block(self._asker.says(Text(f"  ╰ {words}", "dim")), continued=True)

    async def run_for_user(self, command: str, root: Path, shell: Shell) -> ToolResult:
        """Drawn as the agent's commands are, but with all of its output in the end."""
        part = PartId("!")
        self._calls[part] = call = _Call(ROOT, "bash", command, running=True)
        try:
            result = await replace(shell, sandbox=False).run(
                command, root, _USERS_SECONDS, lambda text: call.update(ToolProgress(text))
            )
        finally:
            del self._calls[part]
        self._page.block(draw_output(result), continued=True)
        return result

    def forget_calls(self) -> None:
        """Another process may have ended them, which no event here would say."""
        self._calls.clear()

    def settle(self, *, ended: bool = False) -> None:
        """Put on the page what has been finished of the reply."""
        for source, continued in self._blocks.take(ended=ended):
            if text := draw_markdown(source, self._console):
                self._page.block(text, continued=continued)

    def unfinished(self, spinner: str) -> list[Text]:
        """Laid out as it will be on the page, so that nothing jumps when it goes there."""
        drawn: list[Text] = []
        if calls := [call.draw(spinner) for call in self._calls.values()]:
            drawn += calls if self._page.in_lines else [Text(), *calls]
        source, continued = self._blocks.open
        if text := draw_markdown(source, self._console):
            drawn += [text] if continued else [Text(), text]
        return drawn

    def _follow_root(self, event: SessionEvent) -> None:
        match event:
            case MessageUpdated(delta=TextDelta(text)):
                self.thinking = False
                self._blocks.add(text)
            case MessageUpdated(delta=ReasoningDelta()):
                self.thinking = True
            case MessageEnded(message=Message(role=Role.USER) as message):
                if not message.synthetic:
                    self._page.block(_draw_sent(message))
            case ToolStarted() | MessageEnded() | TextWithdrawn():
                self.thinking = False
                self.settle(ended=True)
            case _:
                pass
