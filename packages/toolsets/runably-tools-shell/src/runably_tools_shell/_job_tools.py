"""The tools that read and stop a job. Starting it was approved, so they need no approval."""

from abc import abstractmethod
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
from runably_tool import Tool, ToolContext
from runably_tools_shell._bash import MAX_SECONDS
from runably_tools_shell._job import Job
from runably_tools_shell._jobs import Jobs
from runably_tools_shell._wording import label, report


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
    async def _act(self, job: Job, arguments: JsonObject) -> None: ...

    async def invoke(self, arguments: JsonObject, ctx: ToolContext[Any]) -> ToolOutcome:
        try:
            job = self._jobs.find(ctx.conversation, arguments["job"])
        except InvalidInputError as error:
            return ToolFailure(str(error))
        await self._act(job, arguments)
        return ToolSuccess(*report(job, self._jobs.tell(ctx.conversation, job)))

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
                "description": "First wait up to this many seconds for it to end. Default: 0.",
            }
        ),
    )

    async def _act(self, job: Job, arguments: JsonObject) -> None:
        next_change = job.ended if job.settled.reached else job.settled
        await next_change.wait(arguments.get("wait") or 0)

    def is_read_only(self, arguments: JsonObject) -> bool:
        return True


class JobStopTool(_JobTool):
    name = "job_stop"
    spec = ToolSpec(
        name,
        "Stop a background job with every process that it started, and get its last output.",
        _schema(),
    )

    async def _act(self, job: Job, arguments: JsonObject) -> None:
        await job.stop()
