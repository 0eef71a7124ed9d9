"""The menu under the line: commands, their arguments, and files after an `@`."""

import asyncio
import heapq
import os
import re
from collections.abc import AsyncGenerator, Callable, Iterator, Mapping
from contextlib import suppress
from itertools import islice

from prompt_toolkit.completion import CompleteEvent, Completer, Completion
from prompt_toolkit.document import Document

from runably_cli._interactive._git import list_files
from runably_cli._interactive._mcp_prompts import prompt_commands
from runably_cli._interactive._setup import Setup
from runably_cli._mentions import mention
from runably_cli._text import one_line
from runably_sdk import InvalidInputError, RunablyError

_MENTION_BEGUN = re.compile(r"(?<![^\s(])@(\S*)\Z")
_PROMPT_BEGUN = re.compile(r"/mcp_\S*")
_MOST_SHOWN, _MOST_WALKED = 50, 20_000
_DEPENDENCIES = ("node_modules", "__pycache__", "venv")


class Menu(Completer):
    """`choices` gives the arguments of a command, or for "" the commands, each with a note."""

    def __init__(self, setup: Setup, choices: Callable[[str], Mapping[str, str]]) -> None:
        self._setup = setup
        self._choices = choices
        self._files: list[str] | None = None

    def forget_files(self) -> None:
        self._files = None

    async def get_completions_async(
        self, document: Document, complete_event: CompleteEvent
    ) -> AsyncGenerator[Completion, None]:
        if (root := self._setup.root) and (
            begun := _MENTION_BEGUN.search(document.text_before_cursor)
        ):
            self._files = files = self._files or await _files_in(root)
            for path in await asyncio.to_thread(_closest, files, begun[1].lower()):
                yield Completion(f"{mention(path)} ", -len(begun[0]), one_line(path))
        elif _PROMPT_BEGUN.fullmatch(typed := document.text.lower()):
            # Not before, since it starts the servers. If one is broken, /mcp says why.
            with suppress(RunablyError, OSError):
                for usage, note in (await prompt_commands(self._setup)).items():
                    if (command := usage.split()[0]).lower().startswith(typed):
                        yield Completion(command, -len(typed), one_line(usage), one_line(note))
        else:
            for completion in self.get_completions(document, complete_event):
                yield completion

    def get_completions(
        self, document: Document, complete_event: CompleteEvent
    ) -> Iterator[Completion]:
        command, space, start = document.text.lower().partition(" ")
        if not command.startswith("/"):
            return
        if not space:
            start = command
        for word, note in self._choices(command if space else "").items():
            # A conversation is known by its title.
            label, aside = (note, word) if space and command == "/resume" else (word, note)
            if start in word.lower() or start in label.lower():
                yield Completion(word, -len(start), one_line(label), one_line(aside))


def _closest(files: list[str], typed: str) -> list[str]:
    def distance(path: str) -> tuple[bool, int, str]:
        starts = path.lower().startswith(typed) or f"/{typed}" in path.lower()
        return not starts, len(path), path

    return heapq.nsmallest(_MOST_SHOWN, (path for path in files if typed in path.lower()), distance)


async def _files_in(root: str) -> list[str]:
    try:
        return await list_files(root, "--cached", "--others")
    except (InvalidInputError, OSError):  # It is no repository, or there is no Git.
        return await asyncio.to_thread(lambda: [*islice(_walk(root), _MOST_WALKED)])


def _walk(root: str) -> Iterator[str]:
    for folder, below, names in os.walk(root):
        below[:] = [name for name in below if name[0] != "." and name not in _DEPENDENCIES]
        yield from (os.path.relpath(f"{folder}/{name}", root) for name in names)
