"""Each conversation's jobs, and what its model has yet to hear of them."""

import asyncio
from collections.abc import Callable
from contextlib import suppress

from msgspec import Struct

from runably_models import ConversationId, InvalidInputError
from runably_tools_shell._job import Job, State
from runably_tools_shell._wording import describe

MAX_RUNNING = 16
_MAX_ENDED = 32


class JobInfo(Struct, frozen=True):
    """A command that runs, or ran, in the background."""

    id: str
    conversation: ConversationId
    command: str
    """As one short line that is safe to show."""
    exit_code: int | None = None
    stopped: bool = False
    """Whether it was ended: by the model, by the host, by its timeout or because the SDK closed."""


class ShellJobs:
    """A host's view of background jobs. Pass it as `jobs` to `shell_tools` or `default_tools`.

    `on_end` is called once for each job, however it ends, on the event loop that started it.
    """

    def __init__(self, on_end: Callable[[JobInfo], object] | None = None) -> None:
        self._on_end = on_end
        self._jobs: dict[Job, ConversationId] = {}

    def running(self, conversation: str | None = None) -> list[JobInfo]:
        """The jobs of one conversation, or of all, oldest first."""
        return [
            _info(job, owner)
            for job, owner in list(self._jobs.items())
            if conversation in (None, owner) and job.state is not State.ENDED
        ]

    async def stop(self, job_id: str) -> None:
        """End a job, if it still runs. Its model is told before its next turn."""
        await asyncio.gather(*(job.stop() for job in list(self._jobs) if job.id == job_id))

    def _follow(self, job: Job, conversation: ConversationId) -> None:
        def ended() -> None:
            del self._jobs[job]
            if self._on_end:
                with suppress(RuntimeError):  # A job can outlive the event loop.
                    loop.call_soon_threadsafe(self._on_end, _info(job, conversation))

        loop = asyncio.get_running_loop()
        self._jobs[job] = conversation
        job.ended.then(ended)


def _info(job: Job, conversation: ConversationId) -> JobInfo:
    return JobInfo(job.id, conversation, job.label, job.exit_code, job.stopped or job.timed_out)


class Jobs:
    def __init__(self, view: ShellJobs) -> None:
        self.show_to_host = view._follow  # pyright: ignore[reportPrivateUsage]
        self._told: dict[ConversationId, dict[Job, State]] = {}
        """For each job, the state in which the model last saw it."""

    def add(self, conversation: ConversationId, job: Job) -> None:
        told = self._told.setdefault(conversation, {})
        for old in [each for each in told if told[each] is State.ENDED][:-_MAX_ENDED]:
            del told[old]
        told[job] = State.RUNNING

    def forget(self, conversation: ConversationId, job: Job) -> None:
        told = self._told.get(conversation, {})
        told.pop(job, None)
        if not told:
            self._told.pop(conversation, None)

    def running(self, conversation: ConversationId) -> list[Job]:
        return [job for job in self._told.get(conversation, ()) if job.state is not State.ENDED]

    def find(self, conversation: ConversationId, job_id: str) -> Job:
        for job in self._told.get(conversation, ()):
            if job.id == job_id.strip().lower():
                return job
        raise InvalidInputError(
            "There is no such job. Jobs end when the program that runs this conversation does. "
            + self.listing(conversation)
        )

    def listing(self, conversation: ConversationId) -> str:
        jobs = ", ".join(f"{job.id} ({job.label})" for job in self.running(conversation))
        return f"Running now: {jobs or 'none'}."

    def tell(self, conversation: ConversationId, job: Job) -> State:
        """The job's state, which is then no longer news."""
        state = job.state
        if job in (told := self._told.get(conversation, {})):
            told[job] = state
        return state

    def news(self, conversation: ConversationId) -> list[str]:
        # News reaches the model in the user's voice, so it never quotes what a job printed.
        return [
            f"Background job {job.id} ({job.label}): {describe(job, self.tell(conversation, job))} "
            "Use job_output to read what it printed."
            for job, told in list(self._told.get(conversation, {}).items())
            if job.state is not told
        ]

    async def close(self, conversation: ConversationId | None) -> None:
        chosen = list(self._told) if conversation is None else [conversation]
        jobs = [job for each in chosen for job in self._told.pop(each, ())]
        for job in jobs:  # At once, so that cancelling the wait spares none.
            job.hang_up()
        await asyncio.gather(*(job.stop() for job in jobs))
