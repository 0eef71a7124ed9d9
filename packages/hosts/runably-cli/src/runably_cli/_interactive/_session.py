"""The session: takes what is typed, one thing at a time, and shows what comes of it."""

import asyncio
import signal
import time
from argparse import Namespace
from collections.abc import Coroutine, Generator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeAlias

from rich.text import Text

from runably_cli._drawing import draw_prompt, draw_stop, start_of
from runably_cli._driver import Notices, invoked
from runably_cli._interactive._asking import Asking
from runably_cli._interactive._completion import Menu
from runably_cli._interactive._composer import Composer
from runably_cli._interactive._feed import Feed
from runably_cli._interactive._history import PrivateHistory
from runably_cli._interactive._outbox import Outbox
from runably_cli._interactive._setup import Setup
from runably_cli._interactive._slash import Slash, is_command
from runably_cli._interactive._status import (
    FRAME_SECONDS,
    draw_footer,
    draw_queued,
    draw_work,
    spinner,
)
from runably_cli._interactive._terminal import Terminal
from runably_cli._interactive._welcome import farewell, welcome
from runably_cli._lookup import conversation_meant
from runably_cli._page import Page
from runably_cli._questions import Decision
from runably_cli._shell import ending_of
from runably_cli._standing import problem_of
from runably_cli._streams import Streams
from runably_cli._tally import Tally
from runably_cli._text import one_line, visible
from runably_cli._timers import first_sleeper, for_a_person, seconds_left
from runably_sdk import (
    CompactionEnded,
    ExitReason,
    FilePart,
    JobInfo,
    MessageEnded,
    MessageStarted,
    QueueDelivered,
    RunablyError,
    RunResult,
    SessionEvent,
    ToolUpdated,
    Wait,
    new_conversation_id,
    runably_home,
)

_HABITS = {"?": "/help", "exit": "/exit", "quit": "/exit"}
_Job: TypeAlias = Coroutine[None, None, RunResult[Any] | None]


async def hold_session(arguments: Namespace, streams: Streams) -> None:
    terminal = Terminal(streams, PrivateHistory(runably_home() / "history"))
    page, task = Page(terminal.print), asyncio.current_task()
    # prompt_toolkit gives the signals to asyncio, so that `Interrupts` no longer hears them.
    for number in (signal.SIGTERM, signal.SIGHUP):
        asyncio.get_running_loop().add_signal_handler(number, _interrupt, task)
    async with invoked(arguments, _Remarks(page)) as this:
        named = arguments.conversation or new_conversation_id()
        setup = Setup(this, await conversation_meant(this.sdk, arguments, named))
        await _Session(setup, terminal, page).run()


class _Remarks(Notices):
    def __init__(self, page: Page) -> None:
        self._page = page
        self._shown: set[str] = set()

    def job_ended(self, job: JobInfo) -> None:
        self._page.block(Text(ending_of(job), "yellow"))

    def warn(self, text: str) -> None:
        """Once, though every run finds it again."""
        if text not in self._shown:
            self._shown.add(text)
            self._page.block(Text(one_line(text), "yellow"))


class _Session:
    def __init__(self, setup: Setup, terminal: Terminal, page: Page) -> None:
        self._this = setup.this
        self._terminal = terminal
        self._page = page
        self._setup = setup
        self._tally = Tally()
        self._composer = Composer(setup)
        self._slash = Slash(setup, page, terminal, self._composer, self._tally)
        self._menu = Menu(setup, self._slash.choices)
        self._feed = Feed(self._setup.conversation, page, terminal.console)
        self._outbox = Outbox(setup.this.sdk, self._composer)
        self._stirred = asyncio.Event()
        self._job: asyncio.Task[RunResult[Any] | None] | None = None
        self._job_began = 0.0
        self._job_mode = setup.mode
        self._run_began = False
        """Whether the job has set the agent to work, so that it can be steered and resumed."""
        self._asking: Asking | None = None
        self._asks = True
        """False from when a question is left open until the next run."""
        self._alarm: asyncio.TimerHandle | None = None
        self._woken: Wait | None = None
        self._decision: Decision | None = None
        self._hint = ""
        self._hinted = False
        """Whether the hint was on the screen when the latest key was pressed."""

    async def run(self) -> None:
        await self._setup.open()
        await welcome(self._setup, self._page, self._terminal.console)
        await self._slash.check_model()
        await self._slash.find_templates()
        self._this.sdk.subscribe(self._hear)
        if self._this.arguments.pick:
            self._outbox.lines.append("/resume")
        if (first := self._this.arguments.prompt).strip():
            self._outbox.lines.append(first)
        try:
            async with asyncio.TaskGroup() as tasks:
                learning = tasks.create_task(self._setup.learn_models())
                working = tasks.create_task(self._work())
                await self._terminal.run(self, self._menu)
                learning.cancel()
                working.cancel()
        finally:
            self._stop_asking()
            await self._setup.refresh()
            farewell(self._setup, self._page, self._tally)

    # What the terminal asks and tells

    def draw_above(self) -> list[Text]:
        self._feed.settle()
        drawn: list[Text] = []
        if job := self._job:
            seconds = time.monotonic() - self._job_began
            doing = "Thinking" if self._feed.thinking else "Working"
            doing = "Stopping" if job.cancelling() else doing
            drawn += [*self._feed.unfinished(spinner(seconds)), Text(), draw_work(doing, seconds)]
        elif self._asking:
            drawn += [Text(), *self._asking.draw()]
        return [*drawn, *map(draw_queued, self._outbox.waiting), Text(" ")]

    def draw_footer(self) -> list[Text]:
        if self._hint:
            return [Text(f"  {self._hint}", "dim")]
        in_force = self._job_mode if self._job and self._run_began else self._setup.mode
        return draw_footer(self._setup, self._tally, in_force, self._terminal.console.width)

    def before_key(self) -> None:
        self._hint, self._hinted = "", bool(self._hint)
        if self._asking:
            self._asking.disturb()

    def typed_first(self, key: str) -> None:
        if self._asking:
            self._asking.typed_first(key)

    def entered(self, text: str) -> None:
        whole = self._composer.unfold(text)
        answered = self._asking and not is_command(text) and self._asking.enter(whole.strip())
        if text and not answered:
            self._terminal.remember(whole)
            self._outbox.lines.append(_HABITS.get(text, text))
            self._stirred.set()

    def pasted(self, text: str) -> str:
        return self._composer.fold(text)

    def next_mode(self) -> None:
        self._setup.choose_next_mode()

    def interrupted(self) -> None:
        if self._terminal.text and not self._job:
            self._terminal.clear()
        elif self._job or self._asking:
            self.escaped()
        elif self._hinted:
            self._terminal.close()
        else:
            self._hint = "Ctrl-C again or Ctrl-D leaves."

    def escaped(self) -> None:
        if self._job:
            _interrupt(self._job)
        elif self._asking:
            self._stop_asking()
            self._asks = False
            self._page.block(
                Text("Left open. /resume asks again, and a message declines it.", "dim")
            )

    # The work

    async def _work(self) -> None:
        while True:
            with self._reporting():
                await self._take_stock()
            with self._reporting():
                await self._see_through(await self._next_job())

    @contextmanager
    def _reporting(self) -> Generator[None]:
        """What was typed after a thing that failed may have depended on it, so it is not sent."""
        try:
            yield
        except (RunablyError, OSError) as error:
            self._page.block(Text(visible(str(error)), "red"))
            self._terminal.put_back(self._outbox.empty())

    async def _next_job(self) -> _Job:
        while True:
            self._stirred.clear()
            if self._asking or self._decision:
                await self._outbox.steer(self._setup.conversation)
                self._terminal.redraw()
            if decision := self._decision:
                self._decision = None
                await decision.remember(self._this.sdk)
                return self._slash.resume(decision.answers)
            if self._outbox.lines:
                if not is_command(line := self._outbox.lines.popleft()):
                    return self._send(line)
                self._page.block(draw_prompt(line))
                return self._run_for_user(line[1:]) if line[0] == "!" else self._slash.obey(line)
            await self._stirred.wait()

    async def _send(self, prompt: str) -> RunResult[Any]:
        try:
            return await self._slash.send(prompt)
        finally:
            if not self._run_began:
                self._outbox.lines.appendleft(prompt)

    async def _run_for_user(self, line: str) -> None:
        command = self._composer.unfold(line).strip()
        result = await self._feed.run_for_user(
            command, Path(self._setup.folder), self._this.settings.shell
        )
        name = f"output of the user's command: {start_of(command)}"
        self._composer.extras.append(FilePart(name, "text/plain", result.text.encode()))

    async def _see_through(self, work: _Job) -> None:
        self._stop_asking()
        conversation = self._setup.conversation
        job = await self._attend(work)
        interrupted = RunResult[Any](conversation, ExitReason.INTERRUPTED)
        result = interrupted if job.cancelled() else job.result()
        if self._setup.conversation != conversation:
            self._feed = Feed(self._setup.conversation, self._page, self._terminal.console)
            self._asks = True
        if result:
            self._asks = True
        if not result or result.exit is ExitReason.WAITING_FOR_INPUT:
            return
        self._feed.forget_calls()
        await self._outbox.recall(conversation)
        if result.exit is not ExitReason.COMPLETED:
            resumable = self._run_began and result.exit is not ExitReason.BLOCKED
            then = ("  /resume carries on.", "dim") if resumable else ""
            self._page.block(Text.assemble(draw_stop(result.exit, problem_of(result)), then))
            self._terminal.put_back(self._outbox.empty())

    async def _attend(self, work: _Job) -> asyncio.Task[RunResult[Any] | None]:
        """Until it has ended, draw it and pass on what is typed."""
        self._job = job = asyncio.create_task(work)
        self._job_began, self._run_began = time.monotonic(), False
        self._job_mode = self._setup.mode
        try:
            while (await asyncio.wait([job], timeout=FRAME_SECONDS))[1]:
                self._terminal.redraw()
                if self._run_began:
                    with self._reporting():  # A file that cannot be attached must not end the run.
                        await self._outbox.steer(self._setup.conversation)
        finally:
            _interrupt(job)
            await asyncio.wait([job])
            self._job = None
        return job

    async def _take_stock(self) -> None:
        """See where the conversation stands, and put the first question if it waits for any."""
        sdk, conversation = self._this.sdk, self._setup.conversation
        self._stop_asking()
        self._menu.forget_files()
        await self._setup.refresh()
        await self._outbox.load(conversation)
        self._terminal.redraw()
        open_waits = await sdk.waits(conversation) if self._asks else ()
        if waits := for_a_person(open_waits):
            await self._feed.present(waits[0], sdk)
            self._asking = asking = Asking(waits, self._terminal, self._answer)
            await self._terminal.written()
            asking.shown()
        elif open_waits:
            sleeper = first_sleeper(open_waits)
            await self._feed.present(sleeper or open_waits[0], sdk)
            if sleeper and sleeper != self._woken:  # One that failed to wake is left to /resume.
                self._page.block(Text("It goes on by itself, and a message wakes it now.", "dim"))
                loop = asyncio.get_running_loop()
                self._alarm = loop.call_later(seconds_left(sleeper), self._wake, sleeper)

    def _wake(self, sleeper: Wait) -> None:
        self._woken, self._decision = sleeper, Decision([])
        self._stirred.set()

    def _answer(self, decision: Decision) -> None:
        self._stop_asking()
        self._feed.conclude(decision)
        self._decision = decision
        self._stirred.set()

    def _stop_asking(self) -> None:
        if self._alarm:
            self._alarm.cancel()
        if self._asking:
            self._asking.close()
        self._asking = None

    def _hear(self, event: SessionEvent) -> None:
        self._tally.count(event)
        self._feed.show(event)
        own = event.conversation == self._setup.conversation
        match event:
            case MessageStarted() | ToolUpdated():
                self._run_began = True
            case MessageEnded(message=message) if own:
                self._setup.note(message)
                self._composer.sent(message)
            case CompactionEnded(error=None) if own:
                self._setup.context_tokens = 0
            case QueueDelivered():
                self._outbox.delivered(event.message)
            case _:
                pass


def _interrupt(task: asyncio.Task[Any] | None) -> None:
    """Only once, so that a run can store what it had done."""
    if task and not task.cancelling():
        task.cancel()
