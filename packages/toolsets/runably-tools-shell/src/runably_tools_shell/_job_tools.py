"""The tools that read and stop a job. Starting it was approved, so they need no approval."""

from abc import abstractmethod
from collections.abc import Callable
from importlib import import_module
from typing import Any

from runably_models import (
    InvalidInputError,
    JsonObject,
    Preview,
    Resource,
    ToolFailure,
    ToolOutcome,
    ToolSpec,
    ToolSuccess,
)
from runably_tool import Tool, ToolContext, run_in_thread
from runably_tools_shell._bash import MAX_SECONDS
from runably_tools_shell._job import Job, Milestone
from runably_tools_shell._jobs import Jobs
from runably_tools_shell._wording import label, report

_PATTERN_SECONDS = 60


def _schema(**optional: JsonObject) -> JsonObject:
    job = {"type": "string", "description": "The job's id, as bash gave it."}
    return {
        "type": "object",
        "properties": {"job": job, **optional},
        "required": ["job"],
        "additionalProperties": False,
    }


class _JobTool(Tool):
    requires_workspace_root = True

    def __init__(self, jobs: Jobs) -> None:
        self._jobs = jobs

    @abstractmethod
    async def _act(self, job: Job, arguments: JsonObject) -> str:
        """Returns what to add to the job's state."""

    async def invoke(self, arguments: JsonObject, ctx: ToolContext[Any]) -> ToolOutcome:
        try:
            job = self._jobs.find(ctx.conversation, arguments["job"])
            remark = await self._act(job, arguments)
        except InvalidInputError as error:
            return ToolFailure(str(error))
        return ToolSuccess(*report(job, self._jobs.tell(ctx.conversation, job), remark))

    async def permission_resource(
        self, arguments: JsonObject, ctx: ToolContext[Any]
    ) -> Resource | None:
        return None

    def label(self, arguments: JsonObject) -> str:
        return label(arguments["job"])

    async def preview(self, arguments: JsonObject, ctx: ToolContext[Any]) -> Preview | None:
        return None


class JobOutputTool(_JobTool):
    name = "job_output"
    spec = ToolSpec(
        name,
        "Get what a background job has printed since you last looked, and whether it still runs.",
        _schema(
            wait={
                "type": ["number", "null"],
                "minimum": 0,
                "maximum": MAX_SECONDS,
                "description": "First wait up to this many seconds for it to end. "
                f"Default: 0, or {_PATTERN_SECONDS} with a pattern.",
            },
            pattern={
                "type": ["string", "null"],
                "maxLength": 1000,
                "description": "Stop waiting when a new line matches this regular expression.",
            },
        ),
    )

    async def _act(self, job: Job, arguments: JsonObject) -> str:
        seconds = arguments.get("wait")
        if pattern := arguments.get("pattern"):
            found = await _wait_for(job, pattern, _PATTERN_SECONDS if seconds is None else seconds)
            return " The pattern matched." if found else " No new line matched the pattern."
        next_change = job.ended if job.settled.reached else job.settled
        await next_change.wait(seconds or 0)
        return ""

    def is_read_only(self, arguments: JsonObject) -> bool:
        return True


class JobStopTool(_JobTool):
    name = "job_stop"
    spec = ToolSpec(
        name,
        "Stop a background job with every process that it started, and get its last output.",
        _schema(),
    )

    async def _act(self, job: Job, arguments: JsonObject) -> str:
        await job.stop()
        return ""


async def _wait_for(job: Job, pattern: str, seconds: float) -> bool:
    """Whether a line matched, before the job ended or the time ran out."""
    search = await run_in_thread(lambda: _compile(pattern))
    found, over = Milestone(), Milestone()

    def look(text: str) -> None:
        if not found.reached and search(text):
            found.reach()

    found.then(over.reach)
    job.ended.then(over.reach)
    with job.output.watched(look):
        await over.wait(seconds)
    return found.reached


def _compile(pattern: str) -> Callable[[str], object]:
    """With RE2, since no pattern can make it backtrack."""
    re2 = import_module("re2")
    options = re2.Options()
    options.log_errors, options.never_nl = False, True
    try:
        return re2.compile(f"(?m){pattern}", options).search
    except re2.error as error:
        raise InvalidInputError(
            "The pattern is not a valid regular expression. Put a backslash before each of "
            "()[]{}.*+?^$| that is meant literally. There is no lookaround or backreference."
        ) from error
