"""The slash commands."""

import re
from collections.abc import Awaitable, Callable, Iterable, Mapping
from typing import Any, NamedTuple

from prompt_toolkit.completion import CompleteEvent, Completer, Completion
from prompt_toolkit.document import Document
from rich.text import Text

from runably_cli._checks import check_model
from runably_cli._findings import Health
from runably_cli._interactive._setup import Setup
from runably_cli._interactive._terminal import Terminal
from runably_cli._models import how_to_get_a_model
from runably_cli._next_steps import command_line
from runably_cli._page import Page
from runably_cli._sending import agent_for, output_for
from runably_cli._text import as_people_write, one_line, visible
from runably_sdk import (
    PROVIDERS,
    Answer,
    Conversation,
    ConversationStatus,
    ExitReason,
    InvalidInputError,
    PermissionMode,
    Role,
    RunResult,
    new_conversation_id,
)

_COMMAND = re.compile(r"/([A-Za-z]+)(?:\s+(.*))?", re.DOTALL)
_NAME_ONE = "To use one right here: /model PROVIDER/MODEL [URL]"
_MODES = {
    PermissionMode.DEFAULT: "ask before anything but a read in the workspace",
    PermissionMode.ACCEPT_EDITS: "change files in the workspace without asking",
    PermissionMode.READ_ONLY: "deny writes and commands",
    PermissionMode.BYPASS: "allow nearly everything without asking",
}
_KEYS = {
    "Enter": "send, or steer the agent while it works",
    "Alt-Enter": "start a new line, as does \\ before Enter",
    "Up, Ctrl-R": "go back through what you typed, or search it",
    "Ctrl-C": "interrupt the agent, or clear the line",
    "Ctrl-D": "leave",
}


def is_command(line: str) -> bool:
    """A path, or a line that starts with a space, is a message."""
    return _COMMAND.fullmatch(line) is not None


class _Command(NamedTuple):
    act: Callable[..., Awaitable[RunResult[Any] | None]]
    summary: str
    arguments: tuple[str, ...] = ()


class Slash(Completer):
    def __init__(self, setup: Setup, page: Page, terminal: Terminal) -> None:
        self._setup = setup
        self._sdk = setup.this.sdk
        self._page = page
        self._terminal = terminal
        self._models: dict[str, str] = {}
        self._commands = {
            "model": _Command(self._model, "show or change the model", ("PROVIDER/MODEL", "URL")),
            "agent": _Command(self._agent, "list the agents, or change to one", ("NAME",)),
            "mode": _Command(self._mode, "list the modes, or change to one", ("MODE",)),
            "compact": _Command(self._compact, "shorten what the model sees, to make room"),
            "fork": _Command(self._fork, "go on in a copy of the conversation"),
            "undo": _Command(self._undo, "put back the files that the last prompt changed"),
            "resume": _Command(self._resume, "carry on after an interrupt, or be asked again"),
            "new": _Command(self._new, "start another conversation"),
            "help": _Command(self._help, "list the commands and keys"),
            "exit": _Command(self._exit, "leave"),
        }

    async def obey(self, line: str) -> RunResult[Any] | None:
        typed, *words = line.split()
        if not (command := self._commands.get(typed[1:].lower())):
            raise InvalidInputError(
                f"There is no command {typed}. /help lists them. "
                "To send this as a message, start it with a space."
            )
        if len(words) > len(command.arguments):
            raise InvalidInputError(f"That is too much. Write: {_usage(typed[1:], command)}")
        return await command.act(*words)

    async def resume(self, answers: Iterable[Answer] = ()) -> RunResult[Any]:
        this, stored = self._setup.this, self._stored()
        agent, output = await agent_for(this, stored), await output_for(this, stored.id)
        async with this.mcp.loaded_for(this.sdk, stored.id):
            return await agent.resume(answers, output=output)

    async def check_model(self) -> None:
        """Say what stands in the way of a first message, if anything does."""
        if not (model := self._setup.model):
            advice = Text(visible(f"{how_to_get_a_model()}\n\n{_NAME_ONE}"))
            advice.highlight_regex(r"^.*", "yellow")
            advice.highlight_regex(r"(?<=: )[-/a-z].*", "cyan")
            self._page.block(advice)
        elif (finding := await check_model(model, "the model")).health is Health.BROKEN:
            self._page.block(Text(visible(finding.text), "yellow"))

    async def learn_models(self) -> None:
        known = (info for info in await self._sdk.list_models() if info.model.provider in PROVIDERS)
        self._models = {str(info.model): info.name for info in known}

    def get_completions(
        self, document: Document, complete_event: CompleteEvent
    ) -> Iterable[Completion]:
        command, space, start = document.text.lower().partition(" ")
        if not command.startswith("/"):
            return
        if not space:
            start = command
        for word, note in self._choices(command if space else "").items():
            if start in word.lower():
                yield Completion(word, -len(start), one_line(word), one_line(note))

    def _choices(self, command: str) -> Mapping[str, str]:
        match command:
            case "":
                return {f"/{name}": each.summary for name, each in self._commands.items()}
            case "/model":
                return self._models
            case "/agent":
                return {name: each.description for name, each in self._setup.agents.items()}
            case "/mode":
                return {mode.value: summary for mode, summary in _MODES.items()}
            case _:
                return {}

    async def _model(self, name: str = "", base_url: str | None = None) -> None:
        if name:
            self._setup.choose_model(name, base_url)
        if model := self._setup.model:
            self._say(f"The model is {model}{f', at {model.base_url}' if model.base_url else ''}.")
        await self.check_model()

    async def _agent(self, name: str = "") -> None:
        await self._setup.find_agents()
        if name:
            self._setup.choose_agent(name)
            self._say(f"The agent is {name}.")
        else:
            self._list(self._choices("/agent"), self._setup.agent)

    async def _mode(self, name: str = "") -> None:
        if name:
            self._setup.choose_mode(name.lower())
            self._say(f"The mode is {self._setup.mode}: {_MODES[self._setup.mode]}.")
        else:
            self._list(self._choices("/mode"), self._setup.mode)

    async def _compact(self) -> RunResult[Any]:
        result = await self._sdk.compact(self._stored().id, model=self._setup.model)
        if result.exit is ExitReason.COMPLETED:
            self._say(
                "Compacted. The model now sees a shorter form, and the whole is still stored."
            )
        return result

    async def _fork(self) -> None:
        original = self._stored().id
        self._setup.conversation = (await self._sdk.fork(original)).id
        self._say(f"This is now {self._setup.conversation}, a copy. Both work on the same files.")
        self._say(f"To go back: {command_line('runably', '-c', original)}")

    async def _undo(self) -> None:
        """Each time, it goes back to the latest prompt that still has changes to its name."""
        conversation, had_calls = self._stored().id, False
        for message in reversed((await self._sdk.state(conversation)).messages):
            had_calls |= any(call.started or call.child for call in message.calls)
            if had_calls and message.role is Role.USER and not message.synthetic:
                had_calls, undone = False, await self._sdk.undo(conversation, message.id)
                changes = {"Restored": undone.restored, "Removed": undone.removed}
                for verb, paths in changes.items():
                    for path in paths:
                        self._say(f"{verb} {as_people_write(path)}")
                if any(changes.values()):
                    self._say("What shell commands did still stands.")
                    return
        self._say("There is no change to undo. What shell commands did cannot be undone.")

    async def _resume(self) -> RunResult[Any] | None:
        if (await self._sdk.state(self._stored().id)).status is not ConversationStatus.IDLE:
            return await self.resume()
        self._say("The agent has finished, so there is nothing to carry on.")
        return None

    async def _new(self) -> None:
        if stored := self._setup.stored:
            self._say(f"To go back: {command_line('runably', '-c', stored.id)}")
        self._setup.conversation = new_conversation_id()
        self._say("This is a new conversation.")

    async def _help(self) -> None:
        self._list({_usage(name, each): each.summary for name, each in self._commands.items()})
        self._list(_KEYS)

    async def _exit(self) -> None:
        self._terminal.close()

    def _stored(self) -> Conversation:
        if not self._setup.stored:
            raise InvalidInputError("The conversation has not begun. Send a message first.")
        return self._setup.stored

    def _say(self, text: str) -> None:
        self._page.line(Text(one_line(text)))

    def _list(self, rows: Mapping[str, str], current: str = "") -> None:
        console, indent = self._terminal.console, max(map(len, rows)) + 4
        lines: list[Text] = []
        for name, note in rows.items():
            start = f"{'•' if name == current else ' '} {one_line(name)}".ljust(indent)
            for part in Text(one_line(note), "dim").wrap(console, max(console.width - indent, 20)):
                lines.append(Text.assemble((start, "cyan"), part))
                start = " " * indent
        self._page.block(Text("\n").join(lines))


def _usage(name: str, command: _Command) -> str:
    return " ".join([f"/{name}", *(f"[{argument}]" for argument in command.arguments)])
