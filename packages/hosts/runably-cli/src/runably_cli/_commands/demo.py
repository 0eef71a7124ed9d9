"""`runably demo`: the real commands, one process after another, on a temporary project."""

import asyncio
import os
import sys
from argparse import Namespace
from collections.abc import AsyncGenerator, Sequence
from contextlib import asynccontextmanager
from pathlib import Path
from subprocess import DEVNULL, PIPE, STDOUT
from tempfile import TemporaryDirectory

from rich.text import Text

from runably_cli import _demo_project as project
from runably_cli._console import console_on
from runably_cli._next_steps import command_line
from runably_cli._runtime import DATABASE_VARIABLE, credentials_path, with_local_store
from runably_cli._status import Status
from runably_cli._streams import Streams
from runably_cli._text import one_line, visible
from runably_sdk import Approval, InvalidInputError, Wait, WritePath, runably_home

_CONVERSATION = "demo"
_MOST_PAUSES = 10
_WIDTH = 80
# The check runs what the model wrote, so it gets no key, and only what Python may need to start.
_CHECK_VARIABLES = ("PATH", "LD_LIBRARY_PATH")


async def main(arguments: Namespace, streams: Streams) -> Status:
    if arguments.base_url and not arguments.model:
        raise InvalidInputError("--base-url needs a model to ask for. Add -m PROVIDER/MODEL.")
    with TemporaryDirectory(prefix="runably-demo-") as name:
        folder = project.create(name)
        return await _Demo(folder, streams).play(arguments.model, arguments.base_url)


class _Demo:
    def __init__(self, folder: Path, streams: Streams) -> None:
        self._folder = folder
        self._home = folder / "home"
        self._streams = streams
        self._console = console_on(streams.out)
        self._steps = 0

    async def play(self, model: str | None, base_url: str | None) -> Status:
        self._introduce(model)
        # The user's rules and modes stay out of the demo, but what they logged in with must work.
        self._home.mkdir(0o700)
        credentials_path(self._home).symlink_to(credentials_path(runably_home()))
        self._step("A tiny project splits a bill, and loses money.")
        await self._check()

        self._step("An agent looks for the bug. It may read, but must ask before it writes.")
        options = ["-m", model or project.MODEL, *(["--base-url", base_url] if base_url else [])]
        status = await self._runably(
            "run", project.TASK, "-C", project.NAME, "-c", _CONVERSATION, *options
        )
        for _ in range(_MOST_PAUSES):
            if status == Status.WAITING:
                status = await self._answer()
        if status != Status.COMPLETED:
            self._say("\nThe agent did not finish, so the demo ends here.", "red")
            return Status.BAD_USAGE if status == Status.BAD_USAGE else Status.FAILED

        self._step("The same check, on the file as it is now.")
        if not await self._check():
            self._say("\nThe agent finished, but the bug is still there.", "red")
            return Status.FAILED
        self._say("\nFixed, and verified. Now try it in a project of your own:", "bold green")
        self._say('  runably run "fix the typo in the README" -m PROVIDER/MODEL', "cyan")
        return Status.COMPLETED

    def _introduce(self, model: str | None) -> None:
        self._say("Runably demo", "bold")
        if model:
            self._say(
                f"The model is {one_line(model)}. The demo allows its changes to "
                f"{project.SOURCE}, denies all else that it asks for, and then runs that file."
            )
        else:
            self._say(
                "The model is scripted, so this needs no key and no network. The tools, files, "
                "processes and database are real, in a temporary folder."
            )

    async def _answer(self) -> int:
        self._step(
            "That process has exited. Its question is safe in SQLite, for a second or a month. "
            "A new process answers it, and the agent goes on."
        )
        async with with_local_store(self._home).build() as sdk:
            waits = await sdk.waits(_CONVERSATION)
        answers = [word for wait in waits for word in (self._verdict(wait), wait.id)]
        return await self._runably("answer", _CONVERSATION, *answers)

    def _verdict(self, wait: Wait) -> str:
        """Nobody is asked, so a real model may change the one file and nothing else."""
        source = WritePath(str(self._folder / project.NAME / project.SOURCE))
        allowed = isinstance(wait.request, Approval) and wait.request.resource == source
        return "--allow" if allowed else "--deny"

    async def _runably(self, *words: str) -> int:
        self._show_command("runably", *words)
        environment = {**os.environ, "RUNABLY_HOME": str(self._home)}
        environment.pop(DATABASE_VARIABLE, None)
        async with self._python(["-P", "-m", "runably_cli", *words], environment) as process:
            status = await process.wait()
        self._say(f"[process {process.pid} exited with status {status}]", "dim")
        return status

    async def _check(self) -> bool:
        script = f"{project.NAME}/{project.CHECK}"
        self._show_command("python", script)
        environment = {name: os.environ[name] for name in _CHECK_VARIABLES if name in os.environ}
        async with self._python(["-B", script], environment, PIPE) as process:
            output, _ = await process.communicate()
        report = Text(visible(output.decode(errors="replace")))
        report.highlight_regex("(?m)^ok", "green")
        report.highlight_regex("(?m)^FAIL.*", "red")
        self._console.print(report, end="")
        return process.returncode == 0

    @asynccontextmanager
    async def _python(
        self, words: Sequence[str], environment: dict[str, str], stdout: int | None = None
    ) -> AsyncGenerator[asyncio.subprocess.Process]:
        await asyncio.wrap_future(self._streams.written())
        process = await asyncio.create_subprocess_exec(
            sys.executable,
            *words,
            cwd=self._folder,
            env=environment,
            stdin=DEVNULL,
            stdout=stdout,
            stderr=STDOUT,
        )
        try:
            yield process
        finally:
            if process.returncode is None:
                process.terminate()
                await process.communicate()

    def _step(self, text: str) -> None:
        self._steps += 1
        self._say(f"\n{self._steps}. {text}", "bold magenta")

    def _show_command(self, *words: str) -> None:
        self._console.print(Text.assemble(("$ ", "dim"), (command_line(*words), "bold")))

    def _say(self, text: str, style: str = "") -> None:
        self._console.print(Text(text, style), soft_wrap=False, width=_WIDTH)
