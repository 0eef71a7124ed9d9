"""From a line as it was typed to the message that the agent gets."""

import os
import re
import shlex
from contextlib import suppress

from runably_cli._interactive._setup import Setup
from runably_cli._mentions import attachments_for, is_media, mention
from runably_sdk import FilePart, Message, Segment, TextPart

_MOST_LINES, _MOST_CHARACTERS = 5, 800
_FOLD = re.compile(r"\[Paste \d+: [\d,]+ \w+\]")


class Composer:
    def __init__(self, setup: Setup) -> None:
        self.extras: list[FilePart] = []
        """What the user's own commands printed since the last message."""
        self._setup = setup
        self._pastes: dict[str, str] = {}

    def fold(self, pasted: str) -> str:
        """What stands on the line for a paste. A terminal pastes the path of a dropped picture."""
        with suppress(ValueError):
            [path] = shlex.split(pasted[:_MOST_CHARACTERS])
            if is_media(path) and os.path.isabs(path) and os.path.isfile(path):  # noqa: PTH113, PTH117
                return f"{mention(path)} "
        lines = len(pasted.splitlines())
        if lines <= _MOST_LINES and len(pasted) <= _MOST_CHARACTERS:
            return pasted
        size = f"{lines:,} lines" if lines > 1 else f"{len(pasted):,} characters"
        fold = f"[Paste {len(self._pastes) + 1}: {size}]"
        self._pastes[fold] = pasted
        return fold

    def unfold(self, line: str) -> str:
        return _FOLD.sub(lambda fold: self._pastes.get(fold[0], fold[0]), line)

    def sent(self, message: Message) -> None:
        """Until then they are kept, since a message may be refused or taken back."""
        self.extras = [each for each in self.extras if each not in message.parts]

    async def compose(self, line: str, instead: str = "") -> list[Segment]:
        """An `@` in a folded paste names no file, since the user has not seen it on the line.

        `instead` is what a template has made of the line.
        """
        this, root = self._setup.this, self._setup.root
        files = await attachments_for(line, this, root, typed=True) if root else []
        return [*self.extras, TextPart(instead or self.unfold(line)), *files]
