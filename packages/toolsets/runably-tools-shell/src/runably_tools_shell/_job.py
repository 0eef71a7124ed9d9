"""A command and all that it starts, as the host sees it.

Each job has a thread, which talks to the job's supervisor and takes in its output. So neither a
flood nor a slow disk holds up the event loop, and a job needs no task.
"""

import asyncio
import marshal
import math
import os
import selectors
import signal
import socket
import subprocess
import sys
import threading
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from enum import Enum, auto
from pathlib import Path

from msgspec import Struct

from runably_tools_shell._output import Output

_SUPERVISOR = ("-I", "-S", str(Path(__file__).with_name("_supervisor.py")))
_PIPE_BYTES = 1024 * 1024
"""The most that a pipe holds, so that one read empties it."""
_STOP_SECONDS = 4.0


class Launch(Struct, frozen=True, kw_only=True):
    argv: Sequence[str]
    folder: Path
    environment: Mapping[str, str]
    timeout: float | None


class State(Enum):
    RUNNING = auto()
    LINGERING = auto()
    """The shell has exited, and left processes running."""
    ENDED = auto()


class Milestone:
    """Reached in a thread, and awaited on any event loop."""

    def __init__(self) -> None:
        self._future: Future[None] = Future()
        self._future.set_running_or_notify_cancel()  # No waiter can cancel it for the others.

    @property
    def reached(self) -> bool:
        return self._future.done()

    def reach(self) -> None:
        with suppress(InvalidStateError):  # It was reached already.
            self._future.set_result(None)

    def then(self, action: Callable[[], object]) -> None:
        """Act in the thread that reaches it, or now if it has been reached."""
        self._future.add_done_callback(lambda _: action())

    async def wait(self, seconds: float | None = None) -> None:
        with suppress(TimeoutError):
            await asyncio.wait_for(asyncio.wrap_future(self._future), seconds)


class Job:
    """Making one starts it."""

    def __init__(self, job_id: str, label: str, launch: Launch, output: Output) -> None:
        self.id = job_id
        self.label = label
        self.launch = launch
        self.output = output
        self.shell: int | None = None
        """The shell's process id, once it has started."""
        self.exit_code: int | None = None
        self.timed_out = False
        self.stopped = False
        self.survivors = False
        """Whether a process may have outlasted the attempt to stop it."""
        self.started = Milestone()
        self.settled = Milestone()
        """The shell has exited, and what it started has had a moment to follow."""
        self.ended = Milestone()
        self._line, supervisors_end = socket.socketpair()
        self._closing = threading.Lock()
        threading.Thread(
            target=self._run, args=(supervisors_end,), name="runably-job", daemon=True
        ).start()

    @property
    def state(self) -> State:
        if self.ended.reached:
            return State.ENDED
        return State.LINGERING if self.settled.reached else State.RUNNING

    async def stop(self) -> None:
        self.hang_up()
        await self.ended.wait(_STOP_SECONDS)

    def hang_up(self) -> None:
        """Have the supervisor stop every process, and do not wait for that."""
        with self._closing, suppress(OSError):  # The job may have ended.
            self._line.shutdown(socket.SHUT_WR)
            self.stopped = True

    def _run(self, supervisors_end: socket.socket) -> None:
        try:
            with supervisors_end:
                supervisor = subprocess.Popen(
                    [sys.executable, *_SUPERVISOR],
                    cwd=self.launch.folder,
                    env=self.launch.environment,
                    stdin=supervisors_end.fileno(),
                    stdout=subprocess.PIPE,
                    stderr=subprocess.STDOUT,
                    start_new_session=True,  # It has no terminal, and Ctrl-C does not reach it.
                )
        except OSError as error:
            self.output.add(str(error).encode(errors="replace"))
        else:
            with supervisor:
                assert supervisor.stdout
                self._send_launch()
                self._listen(supervisor.stdout.fileno())
            if supervisor.returncode and self.shell:
                self._outlive_supervisor(self.shell)
        finally:
            with self._closing:
                self._line.close()
            self.output.close()
            for milestone in (self.ended, self.settled, self.started):
                milestone.reach()

    def _send_launch(self) -> None:
        # Not as arguments, or a `pkill -f` meant for the command would hit its supervisor too.
        launch = self.launch
        request = (os.getpid(), [*launch.argv], {**launch.environment}, launch.timeout or math.inf)
        with suppress(OSError):  # The job was stopped already, or the supervisor could not start.
            self._line.sendall(marshal.dumps(request), getattr(socket, "MSG_NOSIGNAL", 0))

    def _listen(self, pipe: int) -> None:
        """Until the supervisor exits. The pipe is no guide, since anyone may hold it open."""
        os.set_blocking(pipe, False)
        with selectors.DefaultSelector() as selector, suppress(ConnectionError):
            selector.register(pipe, selectors.EVENT_READ)
            line = selector.register(self._line, selectors.EVENT_READ)
            while True:
                ready = [key for key, _ in selector.select(self.output.show_progress())]
                self._drain(pipe)
                if line in ready:
                    if not (reports := self._line.recv(4096)):
                        break
                    for report in reports.decode().splitlines():
                        self._note(*report.split())
        self._drain(pipe)

    def _drain(self, pipe: int) -> None:
        with suppress(BlockingIOError):
            self.output.add(os.read(pipe, _PIPE_BYTES))

    def _note(self, event: str, number: str = "") -> None:
        match event:
            case "started":
                self.shell = int(number)
                self.started.reach()
            case "exited":
                self.exit_code = int(number)
            case "timed_out":
                self.timed_out = True
            case "lingering":
                self.settled.reach()
            case _:
                self.survivors = True

    def _outlive_supervisor(self, shell: int) -> None:
        """Someone killed the supervisor. The shell's own group is all that can still be found."""
        self.survivors = True
        if self.exit_code is None:  # Otherwise the number may be another's by now.
            with suppress(OSError):
                os.killpg(shell, signal.SIGKILL)
