"""Output for people. The root's answer goes to standard output, and all else to standard error."""

from collections.abc import Iterable

from rich.text import Text

from runably_cli._activity import Activity
from runably_cli._drawing import draw_stop, draw_wait
from runably_cli._questions import ask_about
from runably_cli._screen import Screen
from runably_cli._shell import ending_of
from runably_cli._speakers import Speakers
from runably_cli._standing import Standing
from runably_cli._streams import Streams
from runably_cli._tally import Tally
from runably_cli._text import one_line
from runably_cli._timers import first_sleeper, for_a_person
from runably_sdk import Answer, ConversationId, ExitReason, JobInfo, RunablySDK, SessionEvent, Wait


class HumanView:
    def __init__(self, streams: Streams, *, attended: bool) -> None:
        self._streams = streams
        self._screen = Screen(streams)
        self._activity = Activity(self._screen)
        self._speakers = Speakers(None)
        self._attended = attended
        self._unanswered: Wait | None = None
        self._ended_jobs: list[JobInfo] = []

    def show(self, event: SessionEvent) -> None:
        self._activity.show(event, self._speakers.of(event))

    def follow(self, root: ConversationId) -> None:
        self._speakers = Speakers(root)

    def withhold_text(self) -> None:
        self._activity.streams_text = False

    def introduce(self, workflow: str, run_id: str) -> None:
        self._screen.remark(Text(one_line(f"{workflow} · {run_id}"), "dim"))

    def job_ended(self, job: JobInfo) -> None:
        """Told last, since the answer may well say that the job is running."""
        self._ended_jobs.append(job)

    def warn(self, text: str) -> None:
        self._screen.remark(Text(one_line(text), "yellow"))

    async def ask(self, waits: tuple[Wait, ...], sdk: RunablySDK) -> list[Answer]:
        """One question at a time, so that each answer is stored as soon as it is given."""
        for wait in waits:  # Now, since the store is closed by the time that they are listed.
            await self._speakers.who_asks(wait, sdk)
        if not (self._attended and (waits := for_a_person(waits))):
            return []
        wait, *later = waits
        self._screen.end_reply()
        self._show_wait(wait)
        self._unanswered = wait
        if not (decision := await ask_about(wait, later, self._screen.console, self._streams)):
            return []
        await decision.remember(sdk)
        return decision.answers

    def finish(self, standing: Standing, tally: Tally) -> None:
        if standing.exit is ExitReason.COMPLETED:
            self._screen.answer(standing.answer)
        self._screen.end_reply()
        if standing.waits:
            self._show_waits(standing)
        elif standing.exit is not ExitReason.COMPLETED:
            self._screen.remark(draw_stop(standing.exit, standing.error))
            if standing.exit is not ExitReason.BLOCKED:
                self._offer("To go on:", standing.commands)
        self._close(tally)

    def fail(self, standing: Standing, tally: Tally) -> None:
        self._screen.end_reply()
        self._close(tally)

    def _show_waits(self, standing: Standing) -> None:
        for wait in standing.waits:
            if wait != self._unanswered:
                self._show_wait(wait)
        if first_sleeper(standing.waits):
            self.warn(
                "Asleep. It goes on if it is resumed after that time, and --allow wakes it now."
            )
        else:
            self.warn("Waiting for input.")
        self._offer("To go on:", standing.commands)
        if standing.then:
            self._offer("And then:", [standing.then])

    def _show_wait(self, wait: Wait) -> None:
        drawn = draw_wait(wait, with_id=True)
        self._screen.remark(self._speakers[wait.conversation].says(drawn))

    def _offer(self, heading: str, commands: Iterable[str]) -> None:
        self._screen.remark(Text(heading))
        for command in commands:
            self._screen.remark(Text(f"  {command}", "cyan"))

    def _close(self, tally: Tally) -> None:
        for job in self._ended_jobs:
            self.warn(ending_of(job))
        if tally.summary:
            self._screen.remark(Text(tally.summary, "dim"))
