"""The slash commands."""

import re
from collections.abc import Awaitable, Callable, Iterable, Mapping
from typing import Any, NamedTuple

from rich.text import Text

from runably_cli._arguments import EFFORTS
from runably_cli._checks import check_model
from runably_cli._findings import Health
from runably_cli._interactive._composer import Composer
from runably_cli._interactive._mcp_prompts import PREFIX, filled_prompt
from runably_cli._interactive._picker import Picker
from runably_cli._interactive._reports import Reports
from runably_cli._interactive._setup import Setup
from runably_cli._interactive._terminal import Terminal
from runably_cli._interactive._welcome import recall
from runably_cli._models import how_to_get_a_model
from runably_cli._next_steps import command_line
from runably_cli._page import Page
from runably_cli._sending import agent_for, output_for, send
from runably_cli._tally import Tally
from runably_cli._text import visible
from runably_cli._undone import lines_of
from runably_sdk import (
    Answer,
    Conversation,
    ConversationId,
    ConversationStatus,
    ExitReason,
    InvalidInputError,
    PermissionMode,
    Role,
    RunResult,
    new_conversation_id,
)

_COMMAND = re.compile(r"!.*|/\w[\w:-]*(?:\s.*)?", re.DOTALL)
_NAME_ONE = "To use one right here: /model PROVIDER/MODEL [URL]"
_SYNONYMS = {"new": "clear", "quit": "exit"}
_MODES = {
    PermissionMode.DEFAULT: "ask before anything but a read in the workspace",
    PermissionMode.ACCEPT_EDITS: "change files in the workspace without asking",
    PermissionMode.READ_ONLY: "deny writes and commands",
    PermissionMode.BYPASS: "allow nearly everything without asking",
}
_KEYS = {
    "Enter": "send, or steer the agent while it works",
    "Ctrl-J": "start a new line, as do Alt-Enter and \\ before Enter",
    "@FILE": "attach a file or an image; Tab completes it",
    "!COMMAND": "run it yourself; the agent sees the output with your next message",
    "Shift-Tab": "change to the next mode",
    "Esc": "interrupt the agent",
    "Up, Ctrl-R": "go back through what you typed, or search it",
    "Ctrl-C": "interrupt the agent, or clear the line",
    "Ctrl-D": "leave",
}
_INIT = (
    "Write an AGENTS.md at the top of this project, for a coding agent that has never seen it. "
    "Look at the project first. Give the commands that build, lint and test it, with how to run "
    "one test; the layout; and the conventions that a newcomer would get wrong. Leave out what is "
    "true of any project, and what you have not verified. Keep it under 60 lines. If an AGENTS.md "
    "or a CLAUDE.md exists, improve that file instead, and keep what it says unless it is wrong."
)


def is_command(line: str) -> bool:
    """A path, or a line that starts with a space, is a message."""
    return _COMMAND.fullmatch(line) is not None


class _Command(NamedTuple):
    act: Callable[..., Awaitable[RunResult[Any] | None]]
    summary: str
    arguments: tuple[str, ...] = ()


class Slash:
    def __init__(
        self, setup: Setup, page: Page, terminal: Terminal, composer: Composer, tally: Tally
    ) -> None:
        self._setup = setup
        self._sdk = setup.this.sdk
        self._page = page
        self._terminal = terminal
        self._composer = composer
        self._reports = reports = Reports(setup, page, terminal.console, tally)
        self._picker = Picker(setup)
        self._templates: dict[str, tuple[str, str]] = {}
        """The hint at its arguments and the description of each, by name."""
        self._commands = {
            "model": _Command(
                self._model, "list the models, or change to one", ("PROVIDER/MODEL", "URL")
            ),
            "agent": _Command(self._agent, "list the agents, or change to one", ("NAME",)),
            "mode": _Command(self._mode, "list the modes, or change to one", ("MODE",)),
            "effort": _Command(
                self._effort, "show or change how hard the model reasons", ("EFFORT",)
            ),
            "init": _Command(self._init, "have the agent write the project's AGENTS.md"),
            "diff": _Command(reports.diff, "show what has changed since the last commit"),
            "cost": _Command(reports.cost, "show the tokens and the cost"),
            "mcp": _Command(reports.mcp, "list the MCP servers, and how each is doing"),
            "permissions": _Command(
                reports.permissions,
                "list the rules that you have added, or take one back",
                ("RULE",),
            ),
            "stop": _Command(reports.stop, "stop the background jobs"),
            "compact": _Command(self._compact, "shorten what the model sees, to make room"),
            "fork": _Command(self._fork, "go on in a copy of the conversation"),
            "undo": _Command(
                self._undo, "put back the files that the last prompt changed", ("force",)
            ),
            "redo": _Command(self._redo, "take back the last undo"),
            "resume": _Command(
                self._resume, "carry on, or reopen an earlier conversation", ("ID",)
            ),
            "clear": _Command(self._clear, "start another conversation"),
            "help": _Command(self._help, "list the commands and keys"),
            "exit": _Command(self._exit, "leave"),
        }

    async def obey(self, line: str) -> RunResult[Any] | None:
        if line.lower().startswith(PREFIX):  # Not composed: a server's `@FILE` attaches nothing.
            prompt = await filled_prompt(self._setup, line)
            return await send(self._setup.this, self._setup.conversation, prompt)
        typed, *words = line.split()
        name = _SYNONYMS.get(typed[1:].lower(), typed[1:].lower())
        rest = line.removeprefix(typed).strip()
        if name in ("resume", "permissions") and rest:  # A title or a rule has spaces.
            words = [rest]
        if not (command := self._commands.get(name)):
            await self.find_templates()
            if name in self._templates:
                return await self._send_template(name, rest)
            raise InvalidInputError(
                f"There is no command {typed}. /help lists them. "
                "To send this as a message, start it with a space."
            )
        if len(words) > len(command.arguments):
            raise InvalidInputError(f"That is too much. Write: {_usage(typed[1:], command)}")
        return await command.act(*words)

    async def send(self, line: str) -> RunResult[Any]:
        prompt = await self._composer.compose(line)
        return await send(self._setup.this, self._setup.conversation, prompt)

    async def find_templates(self) -> None:
        found = await self._sdk.list_templates(self._setup.folder)
        self._templates = {
            each.name: (each.argument_hint, each.description)
            for each in found
            if each.name not in self._commands
        }

    async def _send_template(self, name: str, arguments: str) -> RunResult[Any]:
        folder, whole = self._setup.folder, self._composer.unfold(arguments)
        text = await self._sdk.expand_template(folder, name, whole)
        prompt = await self._composer.compose(arguments, text)
        return await send(self._setup.this, self._setup.conversation, prompt)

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
            return
        finding = await check_model(model, "the model", self._setup.this.settings)
        if finding.health is Health.BROKEN:
            self._page.block(Text(visible(finding.text), "yellow"))

    def choices(self, command: str) -> Mapping[str, str]:
        """What may follow a command or, for "", the commands. Each has a note."""
        match command:
            case "":
                own = {f"/{name}": each.summary for name, each in self._commands.items()}
                return own | {f"/{name}": about for name, (_, about) in self._templates.items()}
            case "/model":
                return {name: info.name for name, info in self._setup.models.items()}
            case "/effort":
                return dict.fromkeys(EFFORTS, "")
            case "/resume":
                return self._picker.titles
            case "/agent":
                return {name: each.description for name, each in self._setup.agents.items()}
            case "/mode":
                return {mode.value: summary for mode, summary in _MODES.items()}
            case _:
                return {}

    async def _model(self, name: str = "", base_url: str | None = None) -> None:
        if name:
            self._setup.choose_model(name, base_url)
        else:
            await self._reports.list_models()
        if model := self._setup.model:
            self._reports.say(
                f"The model is {model}{f', at {model.base_url}' if model.base_url else ''}."
            )
        await self.check_model()

    async def _effort(self, name: str = "") -> None:
        if name:
            self._setup.choose_effort(name.lower())
        self._reports.say(
            f"The effort is {self._setup.effort or 'left to the agent and the model'}."
        )
        if not name:
            self._reports.say(f"To change it: /effort {'|'.join(EFFORTS)}")

    async def _init(self) -> RunResult[Any]:
        return await self.send(_INIT)

    async def _agent(self, name: str = "") -> None:
        await self._setup.find_agents()
        if name:
            self._setup.choose_agent(name)
            self._reports.say(f"The agent is {name}.")
        else:
            self._reports.table(self.choices("/agent"), self._setup.agent)

    async def _mode(self, name: str = "") -> None:
        if name:
            self._setup.choose_mode(name.lower())
            self._reports.say(f"The mode is {self._setup.mode}: {_MODES[self._setup.mode]}.")
        else:
            self._reports.table(self.choices("/mode"), self._setup.mode)

    async def _compact(self) -> RunResult[Any]:
        result = await self._sdk.compact(self._stored().id, model=self._setup.model)
        if result.exit is ExitReason.COMPLETED:
            self._reports.say(
                "Compacted. The model now sees a shorter form, and the whole is still stored."
            )
        return result

    async def _fork(self) -> None:
        original = self._stored().id
        self._setup.conversation = (await self._sdk.fork(original)).id
        self._reports.say(
            f"This is now {self._setup.conversation}, a copy. Both work on the same files."
        )
        self._reports.say(f"To go back: {command_line('runably', '-c', original)}")

    async def _undo(self, how: str = "") -> None:
        """Each time, it goes back to the latest prompt that still has changes to its name."""
        if how not in ("", "force"):
            raise InvalidInputError("Write /undo, or /undo force.")
        conversation, had_calls = self._stored().id, False
        for message in reversed((await self._sdk.state(conversation)).messages):
            had_calls |= any(call.started or call.child for call in message.all_calls)
            if had_calls and message.role is Role.USER and not message.synthetic:
                had_calls = False
                undone = await self._sdk.undo(conversation, message.id, force=bool(how))
                if lines := lines_of(undone):
                    for line in (*lines, "What shell commands did still stands."):
                        self._reports.say(line)
                    return
        self._reports.say("There is no change to undo. What shell commands did cannot be undone.")

    async def _redo(self) -> None:
        lines = lines_of(await self._sdk.redo(self._stored().id))
        for line in lines or ["There is nothing to redo."]:
            self._reports.say(line)

    async def _resume(self, wanted: str = "") -> RunResult[Any] | None:
        stored = self._setup.stored
        if wanted:
            self._leave_for(await self._picker.resolve(wanted))
            await recall(self._setup, self._page, self._terminal.console)
        elif stored and (await self._sdk.state(stored.id)).status is not ConversationStatus.IDLE:
            return await self.resume()
        elif await self._picker.load():
            self._reports.say("Pick a conversation with Down and Enter, or type to search.")
            self._terminal.offer("/resume ")
        else:
            self._reports.say(
                "There is nothing to carry on, and no other conversation in this folder."
            )
        return None

    async def _clear(self) -> None:
        self._leave_for(new_conversation_id())
        self._reports.say("This is a new conversation.")

    def _leave_for(self, conversation: ConversationId) -> None:
        if stored := self._setup.stored:
            self._reports.say(f"To go back: {command_line('runably', '-c', stored.id)}")
        self._setup.conversation, self._setup.context_tokens = conversation, 0
        self._composer.extras.clear()

    async def _help(self) -> None:
        self._reports.table(
            {_usage(name, each): each.summary for name, each in self._commands.items()}
        )
        await self.find_templates()
        if templates := self._templates.items():
            self._reports.table({f"/{name} {hint}": about for name, (hint, about) in templates})
        self._reports.table(_KEYS)

    async def _exit(self) -> None:
        self._terminal.close()

    def _stored(self) -> Conversation:
        if not self._setup.stored:
            raise InvalidInputError("The conversation has not begun. Send a message first.")
        return self._setup.stored


def _usage(name: str, command: _Command) -> str:
    return " ".join([f"/{name}", *(f"[{argument}]" for argument in command.arguments)])
