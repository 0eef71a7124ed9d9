"""The `bash` tool."""

import asyncio
import os
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from runably_models import (
    AbortReason,
    Command,
    ConfigurationError,
    ConversationId,
    EarlyAction,
    Ignore,
    InvalidInputError,
    JsonObject,
    Preview,
    Resource,
    SetDisplay,
    ToolAborted,
    ToolFailure,
    ToolOutcome,
    ToolSpec,
    ToolSuccess,
)
from runably_tool import CancelReason, Tool, ToolContext
from runably_tools_shell._environment import Environment
from runably_tools_shell._job import Job, Launch, State
from runably_tools_shell._jobs import MAX_RUNNING, Jobs
from runably_tools_shell._logs import Log
from runably_tools_shell._output import HEAD_LENGTH, TAIL_LENGTH, Output
from runably_tools_shell._sandbox import Sandbox
from runably_tools_shell._wording import label, report

MAX_SECONDS = 3600
_MAX_COMMAND_BYTES = 128_000
"""Linux takes little more than this in one argument."""

_DESCRIPTION = (
    "Run a command with bash in the workspace root, and get its output (stdout and stderr "
    "together) and exit code. Each call has a new shell, so `cd` and variables do not carry over. "
    "There is no terminal and no input: use flags that avoid prompts. Long output comes as its "
    "head and tail, with a note in [brackets] that says where to read the rest. For a server or a "
    "long task set `background`: you get a job for job_output and job_stop, and are told when it "
    "ends. To read, search or change files, prefer the tools for that, if you have them."
)
_SANDBOX_DESCRIPTION = (
    " Commands run in a sandbox. They can write only in the workspace (not Git's hooks and "
    "settings, or .runably) and in /tmp, which is empty for each command. Files of secrets, such "
    "as .env, cannot be opened. There is no network, and no command can reach another's processes "
    "or ports: start a server and its client in one."
)


class BashTool(Tool):
    name = "bash"
    requires_workspace_root = True

    def __init__(
        self, jobs: Jobs, environment: Environment, sandbox: Sandbox | None, timeout: float
    ) -> None:
        self._jobs = jobs
        self._environment = environment
        self._sandbox = sandbox
        self._timeout = timeout
        self.spec = ToolSpec(
            self.name, _DESCRIPTION + (_SANDBOX_DESCRIPTION if sandbox else ""), _schema(timeout)
        )

    async def invoke(self, arguments: JsonObject, ctx: ToolContext[Any]) -> ToolOutcome:
        background = bool(arguments.get("background"))
        try:
            job = await self._start(arguments, ctx, background)
        except (ConfigurationError, InvalidInputError, OSError) as error:
            return ToolFailure(f"The command was not run. {error}")
        try:
            await (job.started if background else job.settled).wait()
            crowded = len(self._jobs.running(ctx.conversation)) > MAX_RUNNING
            if crowded and job.state is State.LINGERING:
                return await self._stop_leftovers(job, ctx)
        except asyncio.CancelledError:
            return await self._abort(job, ctx)
        finally:
            job.output.progress = None
        state = self._jobs.tell(ctx.conversation, job)
        if state is State.ENDED and not background:
            self._jobs.forget(ctx.conversation, job)
        else:
            self._jobs.show_to_host(job, ctx.conversation)
        return _outcome(job, state)

    async def _start(self, arguments: JsonObject, ctx: ToolContext[Any], background: bool) -> Job:
        command: str = arguments["command"]
        _check(command)
        if ctx.root is None:
            raise ConfigurationError("bash needs a workspace, and there is none.")
        if background and len(self._jobs.running(ctx.conversation)) >= MAX_RUNNING:
            raise InvalidInputError(
                f"At most {MAX_RUNNING} jobs may run at once. Stop one with job_stop. "
                + self._jobs.listing(ctx.conversation)
            )
        launch = Launch(
            argv=await asyncio.to_thread(self._argv, command, ctx.root, ctx),
            folder=ctx.root,
            environment=self._environment.variables() | {"PWD": str(ctx.root)},
            timeout=arguments.get("timeout") or (None if background else self._timeout),
        )
        # Not counted, or an id from before a restart would name another job after it.
        job_id = os.urandom(4).hex()
        log = Log(ctx.scratch, job_id, threshold=HEAD_LENGTH + TAIL_LENGTH)
        job = Job(job_id, label(command), launch, Output(log, None if background else ctx.progress))
        self._jobs.add(ctx.conversation, job)
        return job

    def _argv(self, command: str, root: Path, ctx: ToolContext[Any]) -> list[str]:
        # A relative entry would be looked up in the host's folder and run from the workspace.
        folders = os.pathsep.join(filter(os.path.isabs, os.get_exec_path()))
        if os.name != "posix" or not (bash := shutil.which("bash", path=folders)):
            raise ConfigurationError("It needs a Unix system with `bash` on PATH. Install bash.")
        sandbox = self._sandbox.prefix(root, ctx) if self._sandbox else []
        # Under sshd, bash would read ~/.bashrc, which is where people export their keys.
        return [*sandbox, bash, "--norc", "-c", "--", command]

    async def _stop_leftovers(self, job: Job, ctx: ToolContext[Any]) -> ToolOutcome:
        await job.stop()
        self._jobs.forget(ctx.conversation, job)
        remark = (
            f" The shell had exited with code {job.exit_code} and left processes running, but "
            f"at most {MAX_RUNNING} jobs may run at once."
        )
        return ToolFailure(*report(job, job.state, remark))

    async def _abort(self, job: Job, ctx: ToolContext[Any]) -> ToolOutcome:
        await job.stop()
        state = self._jobs.tell(ctx.conversation, job)
        if state is State.ENDED:
            self._jobs.forget(ctx.conversation, job)
        timed_out = ctx.cancellation.reason is CancelReason.TIMEOUT
        cause = "ran out of time" if timed_out else "was interrupted"
        remark = f" The call {cause}. It may have had effects: check before repeating it."
        reason = AbortReason.TIMED_OUT if timed_out else AbortReason.INTERRUPTED
        return ToolAborted(*report(job, state, remark), reason=reason)

    def news(self, conversation: ConversationId) -> Sequence[str]:
        return self._jobs.news(conversation)

    async def aclose(self, conversation: ConversationId | None = None) -> None:
        await self._jobs.close(conversation)

    async def permission_resource(self, arguments: JsonObject, ctx: ToolContext[Any]) -> Resource:
        return Command(arguments["command"])

    def on_early_param(self, name: str, value: Any) -> EarlyAction:
        shown = name == "command" and isinstance(value, str)
        return SetDisplay(label(value)) if shown else Ignore()

    def label(self, arguments: JsonObject) -> str:
        return label(arguments["command"])

    async def preview(self, arguments: JsonObject, ctx: ToolContext[Any]) -> Preview | None:
        return None  # The resource is the whole command already.


def _schema(timeout: float) -> JsonObject:
    return {
        "type": "object",
        "properties": {
            "command": {"type": "string", "description": "The command. It may have many lines."},
            "timeout": {
                "type": ["number", "null"],
                "minimum": 0,
                "maximum": MAX_SECONDS,
                "description": "Seconds until the command is stopped. "
                f"Default: {timeout:g}, or no limit in the background.",
            },
            "background": {
                "type": ["boolean", "null"],
                "description": "Return at once, and let the command run on as a job.",
            },
        },
        "required": ["command"],
        "additionalProperties": False,
    }


def _check(command: str) -> None:
    if not command.strip():
        raise InvalidInputError("It is empty. Say what to run.")
    if "\0" in command:
        raise InvalidInputError(r"It has a NUL character. Make one with `printf '\0'` instead.")
    if len(command.encode()) > _MAX_COMMAND_BYTES:
        raise InvalidInputError(
            f"A command may have {_MAX_COMMAND_BYTES:,} bytes. Write it to a file, and run that."
        )


def _outcome(job: Job, state: State) -> ToolOutcome:
    if state is State.RUNNING:
        return ToolSuccess(*report(job, state, " You will be told when it ends."))
    if job.timed_out or job.stopped:
        reason = AbortReason.TIMED_OUT if job.timed_out else AbortReason.INTERRUPTED
        return ToolAborted(*report(job, state), reason=reason)
    return (ToolSuccess if job.exit_code == 0 else ToolFailure)(*report(job, state))
