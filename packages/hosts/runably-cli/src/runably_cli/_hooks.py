"""The `[[hooks]]` of the settings: commands that run at fixed moments of every run."""

import asyncio
import os
import shlex
import tomllib
from collections.abc import Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from runably_cli._shell import Shell
from runably_sdk import (
    FileChange,
    HookError,
    InvalidInputError,
    JsonObject,
    Message,
    NoHooks,
    Offer,
    OnStop,
    PostTool,
    PreTool,
    RunInfo,
    ToolContext,
    Toolset,
    ToolSuccess,
)

OWN_SETTINGS = ".runably/settings.toml"
_MOST_TRIES = 4


class Hook(Struct, frozen=True, forbid_unknown_fields=True):
    on: Literal["edit", "call", "stop"]
    run: str
    match: str = "*"
    timeout: Annotated[float, Meta(gt=0, le=3600)] = 60

    def __str__(self) -> str:
        return f"on {self.on}{'' if self.match == '*' else f' of {self.match}'}: {self.run}"

    def covers(self, subject: str) -> bool:
        return any(fnmatchcase(subject, pattern) for pattern in self.match.split("|"))


def hooks_in(given: object) -> tuple[Hook, ...]:
    try:
        return msgspec.convert(given, tuple[Hook, ...])
    except msgspec.ValidationError as error:
        raise InvalidInputError(
            f'Each hook is a [[hooks]] table with `on` ("edit", "call" or "stop") and `run`, '
            f"and may have `match` and `timeout`. {error}."
        ) from None


class CommandHooks(NoHooks, Toolset):
    """The user's, and then those of the workspace if it is trusted.

    It is a toolset too, with no tools, since only there can a change to a file be made undoable.
    """

    def __init__(self, hooks: Sequence[Hook], shell: Shell) -> None:
        self._hooks = hooks
        self._shell = shell
        self._runs: dict[str, RunInfo] = {}
        self._failures: dict[str, list[HookError]] = {}
        self._tries: dict[str, int] = {}
        """By conversation, how many answers in a row a hook has sent back."""

    async def pre_tool(self, state: PreTool) -> None:
        run, tool = state.call.run, state.call.tool
        for hook in self._due(run, "call", tool):
            if failure := await self._run(hook, run, _variables(run, tool, state.arguments)):
                state.denial = failure
                return

    async def offer(self, run: RunInfo, messages: Sequence[Message]) -> Offer:
        self._runs[run.conversation] = run
        return Offer()

    async def after_write(self, path: Path, ctx: ToolContext[Any]) -> str | None:
        run = self._runs[ctx.conversation]
        if not (hooks := self._due(run, "edit", str(path).removeprefix(f"{run.root}/"))):
            return None
        before = await asyncio.to_thread(_content, path)
        variables = {"FILE": str(path)}
        notes = [failure for hook in hooks if (failure := await self._run(hook, run, variables))]
        self._failures[ctx.part] = [*map(HookError, notes)]
        if (after := await asyncio.to_thread(_content, path)) not in (before, None):
            # Or an undo would take the formatter's change for someone else's, and refuse.
            await ctx.record_change(FileChange(str(path), before, after or b""))
            notes.append("A hook then changed the file. Read it before you edit it again.")
        return "\n\n".join(notes)

    async def post_tool(self, state: PostTool) -> None:
        state.errors += self._failures.pop(state.call.part, [])

    async def aclose(self) -> None:
        self._runs.clear()

    async def on_stop(self, state: OnStop) -> None:
        run = state.run
        tries = self._tries.pop(run.conversation, 0) + 1
        for hook in () if run.parent else self._due(run, "stop", run.agent.id):
            if failure := await self._run(hook, run, {}):
                state.errors.append(HookError(failure, fatal=tries == _MOST_TRIES))
                state.feedback.append(failure)
                self._tries[run.conversation] = tries % _MOST_TRIES

    def _due(self, run: RunInfo, moment: str, subject: str) -> list[Hook]:
        hooks = (*self._hooks, *_own_hooks(run.trusted_files.get(OWN_SETTINGS, b"")))
        return [hook for hook in hooks if hook.on == moment and hook.covers(subject) and run.root]

    async def _run(self, hook: Hook, run: RunInfo, variables: dict[str, str]) -> str | None:
        """What went wrong, if anything did."""
        assert run.root
        exports = "".join(
            f"export {name}={shlex.quote(text)}; " for name, text in variables.items()
        )
        result = await self._shell.run(exports + hook.run, run.root, hook.timeout)
        if isinstance(result, ToolSuccess):
            return None
        return f"The hook `{hook.run}` failed:\n{result.text}"


@lru_cache(maxsize=16)
def _own_hooks(settings: bytes) -> tuple[Hook, ...]:
    return hooks_in(tomllib.loads(settings.decode("utf-8-sig")).get("hooks", ()))


def _variables(run: RunInfo, tool: str, arguments: JsonObject) -> dict[str, str]:
    path = arguments.get("path")
    file = os.path.realpath(Path(run.root or "", os.path.expanduser(str(path)))) if path else ""  # noqa: PTH111
    return {"TOOL": tool, "FILE": file, "COMMAND": str(arguments.get("command", ""))}


def _content(file: Path) -> bytes | None:
    with suppress(OSError):
        return file.read_bytes()
