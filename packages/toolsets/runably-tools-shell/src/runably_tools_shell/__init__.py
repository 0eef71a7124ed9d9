"""Runably's shell tool, with background jobs and a sandbox."""

from runably_tools_shell._environment import declare_secret_variables
from runably_tools_shell._jobs import JobInfo, ShellJobs
from runably_tools_shell._sandbox import sandbox_problem
from runably_tools_shell._toolset import shell_tools

__all__ = ["JobInfo", "ShellJobs", "declare_secret_variables", "sandbox_problem", "shell_tools"]
