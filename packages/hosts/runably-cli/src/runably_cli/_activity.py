"""What a person sees of each event."""

from rich.text import Text

from runably_cli._drawing import draw_call, draw_running, draw_stop, draw_words
from runably_cli._provider_tools import draw_provider_call, draw_source
from runably_cli._screen import Screen
from runably_cli._speakers import Speaker
from runably_cli._text import one_line, visible
from runably_sdk import (
    CompactionEnded,
    CompactionStarted,
    ConversationId,
    ErrorInfo,
    HookFailed,
    Message,
    MessageEnded,
    MessageId,
    MessageUpdated,
    PartId,
    ProviderToolCalled,
    ReasoningDelta,
    RetryScheduled,
    Role,
    RunEnded,
    RunResult,
    RunStarted,
    SessionEvent,
    TextDelta,
    TextWithdrawn,
    ToolEnded,
    ToolRunning,
    ToolsMissing,
    ToolStarted,
    ToolUpdated,
)


class Activity:
    """As lines that are never redrawn, so that they suit a log as well as a terminal."""

    def __init__(self, screen: Screen) -> None:
        self.streams_text = True
        self._screen = screen
        self._introduced = False
        self._thinking_in: dict[ConversationId, MessageId] = {}
        self._commands: dict[PartId, bool] = {}
        """The `bash` calls under way, and whether each one's command has been shown."""

    def show(self, event: SessionEvent, speaker: Speaker) -> None:
        if not speaker.name:
            self._follow_root(event)
        if remark := self._progress(event) or news(event, speaker):
            self._screen.remark(speaker.says(remark))

    def _follow_root(self, event: SessionEvent) -> None:
        match event:
            case MessageUpdated(delta=TextDelta(text)) if self.streams_text:
                self._screen.write(text)
            case (
                ToolStarted()
                | ToolEnded()
                | TextWithdrawn()
                | MessageEnded(message=Message(role=Role.USER))
            ):
                self._screen.end_reply()
            case RunStarted() if not self._introduced:
                self._introduced = True
                self._screen.remark(Text(one_line(f"{event.model} · {event.conversation}"), "dim"))
            case _:
                pass

    def _progress(self, event: SessionEvent) -> Text | None:
        match event:
            case MessageUpdated(delta=ReasoningDelta()):
                if self._thinking_in.get(event.conversation) != event.message:
                    self._thinking_in[event.conversation] = event.message
                    return Text("Thinking…", "dim")
            case ToolStarted(tool="bash"):
                self._commands[event.part] = False
            case ToolUpdated(update=ToolRunning(arguments)) if event.part in self._commands:
                self._commands[event.part] = True
                return draw_running("bash", arguments["command"])
            case ToolEnded(tool=tool, label=label, result=result):
                announced = self._commands.pop(event.part, False)
                return draw_call(tool, label, result, announced=announced)
            case _:
                pass
        return None


def news(event: SessionEvent, speaker: Speaker) -> Text | None:
    """What is worth a line however the replies and calls are shown."""
    match event:
        case MessageEnded(message=message) if speaker.name and not message.calls:
            return draw_words("→" if message.role is Role.USER else "←", message.text)
        case MessageEnded(message=message) if message.sources:
            return Text("\n").join(map(draw_source, message.sources))
        case ProviderToolCalled(call=call):
            return draw_provider_call(call)
        case RunEnded(result=RunResult(exit=reason, error=ErrorInfo() as error)) if speaker.name:
            return draw_stop(reason, error)
        case RetryScheduled(error=error, fallback=str(model)):
            return _warning(f"{error.message} Switching to {model}.")
        case RetryScheduled(error=error, delay=delay):
            return _warning(f"{error.message} Trying again in {delay:.1f} s.")
        case CompactionStarted():
            return Text("Compacting the conversation to fit the model's window…", "dim")
        case CompactionEnded(error=error) if error:
            return _warning(f"It was not compacted. {error.message}")
        case TextWithdrawn() if not speaker.name:
            return _warning("The last words broke off, and do not count.")
        case HookFailed(error=error) if not error.fatal:
            return _warning(error.message)
        case ToolsMissing(reason=reason):
            return _warning(one_line(" ".join(reason.split())))
        case _:
            return None


def _warning(text: str) -> Text:
    return Text(visible(text), "yellow")
