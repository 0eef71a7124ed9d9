"""How results put a job's state and output."""

import json

from runably_models import ToolData
from runably_tools_shell._job import Job, State

_MAX_LABEL_LENGTH = 200


def label(text: str) -> str:
    """One short line, in JSON form if it could break that line or steer a terminal."""
    if len(text) > _MAX_LABEL_LENGTH:
        text = f"{text[: _MAX_LABEL_LENGTH // 2]}…{text[-_MAX_LABEL_LENGTH // 2 :]}"
    return text if text.isprintable() else json.dumps(text)


def describe(job: Job, state: State) -> str:
    if state is not State.ENDED and job.stopped:
        return "It was told to stop, and has not yet."
    match state:
        case State.RUNNING:
            return f"It is running as job {job.id}."
        case State.LINGERING:
            return f"Exit code {job.exit_code}. It left processes running, as job {job.id}."
        case State.ENDED:
            doubt = " Some of its processes may still be running." if job.survivors else ""
            return _ending(job) + doubt


def _ending(job: Job) -> str:
    if job.timed_out:
        return (
            f"It timed out after {job.launch.timeout:g} s and was stopped. "
            "If it needs longer, raise `timeout` or run it in the background."
        )
    if job.stopped:
        return "It was stopped."
    if job.shell is None:
        return "It could not be started."
    if job.exit_code is None:
        return "The process that watched it was killed, so it has no exit code."
    return f"Exit code {job.exit_code}."


def report(job: Job, state: State, remark: str = "") -> tuple[str, ToolData]:
    """The output that is new, and then the tool's own words in brackets."""
    excerpt = job.output.take()
    text = excerpt.text if excerpt.text[-1:] in ("", "\n") else f"{excerpt.text}\n"
    path = job.output.log.path
    facts = {
        "job": job.id,
        "running": state is not State.ENDED,
        "exit_code": None if state is State.RUNNING else job.exit_code,
        "left_out": excerpt.left_out,
        "file": path and str(path),
    }
    return f"{text}[{describe(job, state)}{remark}]", ToolData("command", facts)
