"""The three tools together."""

from collections.abc import Iterable

from runably_models import ConfigurationError
from runably_tool import Tool
from runably_tools_shell._bash import MAX_SECONDS, BashTool
from runably_tools_shell._environment import Environment
from runably_tools_shell._job_tools import JobOutputTool, JobStopTool
from runably_tools_shell._jobs import Jobs, ShellJobs
from runably_tools_shell._sandbox import Sandbox


def shell_tools(
    *,
    sandbox: bool = False,
    hidden_variables: Iterable[str] = (),
    allowed_variables: Iterable[str] = (),
    timeout: float = 120,
    jobs: ShellJobs | None = None,
) -> list[Tool]:
    """`bash`, and `job_output` and `job_stop` for what it runs in the background.

    Commands get neither `hidden_variables` nor any that looks like a secret, unless it is in
    `allowed_variables`. `timeout` is the seconds that a call has if it asks for none. With
    `sandbox`, a command runs under bubblewrap or not at all. `jobs` lets a host follow the jobs.
    """
    if not 0 < timeout <= MAX_SECONDS:
        raise ConfigurationError(
            f"A command's timeout cannot be {timeout}. Pick seconds above 0, up to {MAX_SECONDS:,}."
        )
    table = Jobs(jobs or ShellJobs())
    environment = Environment(hidden_variables, allowed_variables)
    bash = BashTool(table, environment, Sandbox() if sandbox else None, timeout)
    return [bash, JobOutputTool(table), JobStopTool(table)]
