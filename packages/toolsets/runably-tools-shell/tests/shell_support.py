"""The shell tools, called as the loop calls them, and ways to see what they leave running."""

import asyncio
import os
import sys
from pathlib import Path

import msgspec
import pytest

from runably_models import ToolFailure, ToolSuccess
from runably_tool import ToolContext
from runably_tools_shell import _job, shell_tools

FOREVER = "sleep 100"
"""Longer than any test needs, and still no lasting harm if one fails."""


class Shell:
    def __init__(self, folder, **options):
        self.root = folder / "work"
        self.root.mkdir(exist_ok=True)
        self.tools = {tool.name: tool for tool in shell_tools(**options)}
        self.progress = []
        self.ctx = ToolContext(
            context=None,
            conversation="first",
            root=self.root,
            home=folder / "home",
            scratch=folder / "home" / "scratch" / "first",
            progress=self.progress.append,
        )

    def change(self, **fields):
        self.ctx = msgspec.structs.replace(self.ctx, **fields)

    async def call(self, tool, **arguments):
        outcome = await self.tools[tool].invoke(arguments, self.ctx)
        msgspec.json.encode(outcome)
        return outcome

    async def run(self, command, **arguments):
        return await self.call("bash", command=command, **arguments)

    async def output(self, command):
        outcome = await self.run(command)
        assert isinstance(outcome, ToolSuccess), outcome
        return outcome.text.removesuffix("[Exit code 0.]")

    async def failure(self, command, **arguments):
        outcome = await self.run(command, **arguments)
        assert isinstance(outcome, ToolFailure), outcome
        return outcome.text

    async def start(self, command, **arguments):
        return (await self.run(command, background=True, **arguments)).data.value["job"]

    def news(self):
        return [news for tool in self.tools.values() for news in tool.news(self.ctx.conversation)]

    async def close(self, conversation=None):
        for tool in self.tools.values():
            await tool.aclose(conversation)

    async def created(self, *names):
        await until(lambda: all((self.root / name).exists() for name in names))

    def release(self, name="go"):
        (self.root / name).touch()

    def processes(self):
        """Those that run in the workspace, supervisors too. It sees into a sandbox."""
        return [int(entry.name) for entry in Path("/proc").glob("[0-9]*") if self._owns(entry)]

    def _owns(self, process):
        try:
            return (process / "cwd").readlink() == self.root
        except OSError:
            return False


def held(name="go"):
    """A command that waits for `Shell.release`."""
    return f"until [ -e {name} ]; do sleep 0.02; done"


async def until(condition):
    async with asyncio.timeout(60):
        while not (result := condition()):  # noqa: ASYNC110
            await asyncio.sleep(0.01)
    return result


def alter_supervisor(monkeypatch, setup):
    """Run some Python in each supervisor first, to stand in for another system."""
    run = f"import runpy; runpy.run_path({_job._SUPERVISOR[-1]!r}, run_name='__main__')"
    monkeypatch.setattr(_job, "_SUPERVISOR", ("-I", "-c", f"import os, sys\n{setup}\n{run}"))


@pytest.fixture(name="make_shell")
async def make_shell_fixture(tmp_path, monkeypatch, require):
    require(sys.platform == "linux", "looks for processes in /proc")
    if "COVERAGE_PROCESS_CONFIG" in os.environ:  # Coverage gets into a process by way of `site`.
        monkeypatch.setattr(
            _job, "_SUPERVISOR", [each for each in _job._SUPERVISOR if each != "-S"]
        )
    shells = []

    def make(**options):
        shells.append(Shell(tmp_path.resolve(), **options))
        return shells[-1]

    yield make
    for shell in shells:
        await shell.close()
    assert not [pid for shell in shells for pid in shell.processes()]


@pytest.fixture(name="shell")
def shell_fixture(make_shell):
    return make_shell()
