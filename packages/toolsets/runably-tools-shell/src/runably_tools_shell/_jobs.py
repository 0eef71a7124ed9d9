"""Each conversation's jobs, and what its model has yet to hear of them."""

import asyncio

from runably_models import ConversationId, InvalidInputError
from runably_tools_shell._job import Job, State
from runably_tools_shell._wording import describe

MAX_RUNNING = 16
_MAX_ENDED = 32


class Jobs:
    def __init__(self) -> None:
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
