"""A question at the prompt, which must never be answered by keys that were meant for a message.

Two pauses see to that. Nothing counts as an answer until the question is on the screen and the
line has been empty and the keyboard still. After that, a key counts only if no other follows it,
so a word that begins with "y" or "a" stays a word.
"""

import asyncio
from collections.abc import Callable, Sequence
from typing import Protocol

from rich.text import Text

from runably_cli._questions import Decision, decision_for, standing_approval, wider_offer
from runably_cli._text import one_line
from runably_sdk import Answer, Question, RetryChoice, Wait

_STILL_BEFORE = 0.5
_STILL_AFTER = 0.4


class Line(Protocol):
    @property
    def text(self) -> str: ...

    def clear(self) -> None: ...

    def redraw(self) -> None: ...


class Asking:
    def __init__(self, waits: Sequence[Wait], line: Line, give: Callable[[Decision], None]) -> None:
        self._wait, *self._later = waits
        self._line = line
        self._give = give
        self._shown = self._listening = self._refusing = False
        self._timer: asyncio.TimerHandle | None = None

    def shown(self) -> None:
        self._shown = True
        self.disturb()

    def disturb(self) -> None:
        """Before each key has its effect."""
        self.close()
        if self._shown and not self._listening:
            self._after(_STILL_BEFORE, self._listen)

    def typed_first(self, key: str) -> None:
        """The key is all that is on the line."""
        if self._listening and key.lower() in self._keys():
            self._after(_STILL_AFTER, lambda: self._choose(key.lower()))

    def enter(self, text: str) -> bool:
        """False if the text is a message, since it was begun before the question was put."""
        if not self._listening:
            return False
        if self._refusing:
            self._give(Decision([Answer.deny(self._wait.id, text)]))
        elif text and (decision := decision_for(self._wait, self._later, text)):
            self._give(decision)
        return True

    def close(self) -> None:
        if self._timer:
            self._timer.cancel()

    def draw(self) -> list[Text]:
        """Dim until it listens."""
        question, note = self._wording()
        if not self._listening:
            note = "First send or clear what you were typing" if self._line.text else ""
        loud, key_style = ("bold yellow", "bold cyan") if self._listening else ("dim", "dim")
        keys = self._keys().items()
        return [
            Text.assemble((question, loud), (f"  {note}", "dim")),
            *(Text.assemble("  ", (key, key_style), f"  {meaning}") for key, meaning in keys),
        ]

    def _wording(self) -> tuple[str, str]:
        if self._refusing:
            return "What should it do instead?", "Enter denies the call, with or without a word"
        match self._wait.request:
            case Question():
                return "Your answer?", "Enter sends it"
            case RetryChoice(options=options):
                return "Try again?", "Press a key, or type an option" if options else "Press a key"
            case _:
                more = f". {len(self._later)} more after this" if self._later else ""
                return "Allow?", f"Press a key{more}"

    def _keys(self) -> dict[str, str]:
        if self._refusing or isinstance(self._wait.request, Question):
            return {}
        keys = {"y": "yes, once"}
        if always := standing_approval(self._wait):
            keys["a"] = f"always allow {one_line(always[1])} in this session"
        if offer := wider_offer(self._wait):
            keys[offer.key] = offer.meaning
        return keys | {"n": "no, and say what to do instead"}

    def _listen(self) -> None:
        self._listening = not self._line.text
        self._line.redraw()

    def _choose(self, key: str) -> None:
        self._line.clear()
        if key == "n":
            self._refusing = True
        else:
            self.enter(key)

    def _after(self, seconds: float, act: Callable[[], None]) -> None:
        # A timer and not a clock: if the loop stalls, keys that came meanwhile are read first.
        self._timer = asyncio.get_running_loop().call_later(seconds, act)
