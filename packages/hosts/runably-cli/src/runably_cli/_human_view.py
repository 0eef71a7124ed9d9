"""Output for people. The root's text goes to standard output, and all else to standard error."""

from collections.abc import AsyncGenerator, Iterable
from contextlib import asynccontextmanager

from rich.text import Text

from runably_cli._activity import Activity
from runably_cli._drawing import draw_wait
from runably_cli._questions import ask_about
from runably_cli._screen import Screen
from runably_cli._speakers import Speaker, Speakers
from runably_cli._standing import Standing
from runably_cli._streams import Streams
from runably_cli._tally import Tally
from runably_cli._text import one_line, visible
from runably_sdk import Answer, ConversationId, ExitReason, RunablySDK, Wait

_STOPS = {
    ExitReason.INTERRUPTED: "Interrupted.",
    ExitReason.MAX_TURNS: "Stopped at the limit of turns.",
    ExitReason.BUDGET: "Stopped, since the budget in the settings is spent.",
}
_LEAST_COST = 0.0001


class HumanView:
    _speakers: Speakers

    def __init__(self, streams: Streams, root: ConversationId | None, *, attended: bool) -> None:
        self._streams = streams
        self._screen = Screen(streams)
        self._root = root
        self._attended = attended
        self._unanswered: Wait | None = None

    @asynccontextmanager
    async def watching(self, sdk: RunablySDK) -> AsyncGenerator[None]:
        self._speakers = Speakers(sdk, self._root, Activity(self._screen).show)
        stop = sdk.subscribe(self._speakers.hear)
        try:
            yield
        finally:
            stop()
            await self._speakers.caught_up()

    def introduce(self, workflow: str, run_id: str) -> None:
        self._screen.remark(Text(one_line(f"{workflow} · {run_id}"), "dim"))

    def warn(self, text: str) -> None:
        self._screen.remark(Text(one_line(text), "yellow"))

    async def ask(self, waits: tuple[Wait, ...]) -> list[Answer]:
        """One question at a time, so that each answer is stored as soon as it is given."""
        await self._speakers.caught_up()
        for wait in waits:  # Now, since the store is closed by the time that they are listed.
            await self._speakers.of(wait.conversation)
        if not (self._attended and waits):
            return []
        wait, *later = waits
        self._screen.end_line()
        self._show_wait(wait)
        self._unanswered = wait
        return await ask_about(wait, later, self._screen.console, self._streams)

    def finish(self, standing: Standing, tally: Tally) -> None:
        if standing.exit is ExitReason.COMPLETED and not self._screen.wrote_text:
            self._screen.write(standing.answer)
        self._screen.end_line()
        if standing.waits:
            self._show_waits(standing)
        elif standing.exit is not ExitReason.COMPLETED:
            self._screen.remark(_why(standing))
            self._offer("To go on:", standing.commands)
        self._show_tally(tally)

    def fail(self, standing: Standing, tally: Tally) -> None:
        self._screen.end_line()
        self._show_tally(tally)

    def _show_waits(self, standing: Standing) -> None:
        for wait in standing.waits:
            if wait != self._unanswered:
                self._show_wait(wait)
        self.warn("Waiting for input.")
        self._offer("To go on:", standing.commands)
        if standing.then:
            self._offer("And then:", [standing.then])

    def _show_wait(self, wait: Wait) -> None:
        self._screen.remark(draw_wait(wait), self._speakers.known.get(wait.conversation, Speaker()))

    def _offer(self, heading: str, commands: Iterable[str]) -> None:
        self._screen.remark(Text(heading))
        for command in commands:
            self._screen.remark(Text(f"  {command}", "cyan"))

    def _show_tally(self, tally: Tally) -> None:
        if (usage := tally.usage).input_tokens or usage.output_tokens:
            cached = f" ({usage.cache_read_tokens:,} cached)" if usage.cache_read_tokens else ""
            tokens = f"{usage.input_tokens:,} tokens in{cached}, {usage.output_tokens:,} out"
            self._screen.remark(Text(f"{tokens}, {_dollars(tally.cost)}", "dim"))


def _why(standing: Standing) -> Text:
    if error := standing.error:
        return Text(f"Failed ({error.kind}): {visible(error.message)}", "red")
    return Text(_STOPS.get(standing.exit, f"Stopped: {standing.exit}."), "yellow")


def _dollars(cost: float | None) -> str:
    if cost is None:
        return "cost unknown"
    return f"under ${_LEAST_COST}" if 0 < cost < _LEAST_COST else f"${cost:,.4f}"
