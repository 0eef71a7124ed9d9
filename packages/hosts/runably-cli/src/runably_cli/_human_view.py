"""Output for people. The model's text goes to standard output, and all else to standard error."""

from rich.text import Text

from runably_cli._console import console_on
from runably_cli._drawing import draw_call, draw_wait
from runably_cli._failures import Failure
from runably_cli._next_steps import answer_commands, command_line
from runably_cli._questions import ask_about
from runably_cli._streams import Streams
from runably_cli._text import one_line, visible
from runably_sdk import (
    Answer,
    ExitReason,
    MessageUpdated,
    ReasoningDelta,
    RetryScheduled,
    RunResult,
    SessionEvent,
    TextDelta,
    ToolEnded,
    ToolStarted,
    Wait,
)

_STOPS = {
    ExitReason.INTERRUPTED: "Interrupted.",
    ExitReason.MAX_TURNS: "Stopped at the limit of turns.",
}


class HumanView:
    def __init__(self, streams: Streams, *, attended: bool) -> None:
        self._streams = streams
        self._console = console_on(streams.err)
        self._attended = attended
        self._wrote_text = False
        self._mid_line = False
        self._thinking_in = ""
        self._unanswered: Wait | None = None

    def note(self, text: str) -> None:
        self._print(Text(one_line(text), "dim"))

    def show(self, event: SessionEvent) -> None:
        match event:
            case MessageUpdated(delta=TextDelta(text)):
                self._write(text)
            case MessageUpdated(delta=ReasoningDelta()) if event.message != self._thinking_in:
                self._thinking_in = event.message
                self.note("Thinking…")
            case ToolStarted():
                self._end_line()
            case ToolEnded():
                self._print(draw_call(event))
            case RetryScheduled(delay=delay, error=error):
                warning = f"{visible(error.message)} Trying again in {delay:.1f} s."
                self._print(Text(warning, "yellow"))
            case _:
                pass

    async def ask(self, waits: tuple[Wait, ...]) -> list[Answer]:
        """One question at a time, so that each answer is stored as soon as it is given."""
        if not (self._attended and waits):
            return []
        wait, *later = waits
        self._end_line()
        self._print(draw_wait(wait))
        self._unanswered = wait
        return await ask_about(wait, later, self._console, self._streams)

    def finish(self, result: RunResult[str]) -> None:
        if result.exit is ExitReason.COMPLETED and not self._wrote_text:
            self._write(result.text)  # The conversation had finished earlier.
        self._end_line()
        if result.waits:
            self._show_waits(result)
        elif result.exit is not ExitReason.COMPLETED:
            self._show_stop(result)
        if (usage := result.usage).input_tokens or usage.output_tokens:
            self.note(f"{usage.input_tokens:,} tokens in, {usage.output_tokens:,} out")

    def fail(self, result: RunResult[str], failure: Failure) -> None:
        self._end_line()

    def _show_waits(self, result: RunResult[str]) -> None:
        for wait in result.waits:
            if wait != self._unanswered:
                self._print(draw_wait(wait))
        commands = answer_commands(result.conversation, result.waits)
        self._offer(Text("Waiting for input.", "yellow"), commands)

    def _show_stop(self, result: RunResult[str]) -> None:
        if error := result.error:
            why = Text(f"Failed ({error.kind}): {visible(error.message)}", "red")
        else:
            why = Text(_STOPS.get(result.exit, f"Stopped: {result.exit}."), "yellow")
        self._offer(why, [command_line("runably", "resume", result.conversation)])

    def _offer(self, why: Text, commands: list[str]) -> None:
        self._print(Text.assemble(why, "\nTo go on:"))
        for command in commands:
            self._print(Text(f"  {command}", "cyan"))

    def _write(self, text: str) -> None:
        if text:
            self._streams.out.write(visible(text))
            self._wrote_text, self._mid_line = True, not text.endswith("\n")

    def _end_line(self) -> None:
        if self._mid_line:
            self._write("\n")

    def _print(self, text: Text) -> None:
        # The break goes to standard error, so that a reply saved to a file stays as it was.
        self._console.print(Text.assemble("\n" if self._mid_line else "", text))
