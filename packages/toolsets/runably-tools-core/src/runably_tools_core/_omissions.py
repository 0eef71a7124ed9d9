"""What a walk left out, so that its result can say so."""

from collections import Counter, defaultdict
from enum import Enum

from runably_models import JsonObject
from runably_tools_core._wording import counted

_MAX_EXAMPLES = 5


class Omission(Enum):
    """What is counted, what to say of it, and whether it makes a result incomplete."""

    DENIED = "path", "left out: permission rules do not allow reading there", True
    UNREADABLE = "path", "could not be read", True
    WIDE = "file", "not searched, being UTF-16 or UTF-32, not UTF-8", True
    NOT_UTF8 = "file", "in an encoding other than UTF-8, where only ASCII text can match", True
    BARE_CR = "file", "searched as one line, since lines there end in a bare CR", True
    LONG_LINE = "line", "too long, and searched only at the start", True
    IGNORED = "path", "left out as ignored by Git. To look inside one, give it as path", False
    UNUSABLE_RULES = "ignore file", "could not be used, so ignored paths may be shown", False
    BINARY = "file", "not searched, being binary (with a NUL byte) or special", False
    LINK = "link", "not followed. To search one, give it as path", False

    def __init__(self, noun: str, remark: str, incomplete: bool) -> None:
        self.noun = noun
        self.remark = remark
        self.incomplete = incomplete


class Omissions:
    def __init__(self) -> None:
        self._counts = Counter[Omission]()
        self._examples = defaultdict[Omission, list[str]](list)
        self._stop: str | None = None

    @property
    def incomplete(self) -> bool:
        return self._stop is not None or any(kind.incomplete for kind in self._counts)

    def add(self, kind: Omission, example: str | None = None) -> None:
        self._counts[kind] += 1
        if example and self._counts[kind] <= _MAX_EXAMPLES:
            self._examples[kind].append(example)

    def stop(self, note: str) -> None:
        """The walk ended at a limit."""
        self._stop = note

    def notes(self) -> list[str]:
        notes = [self._note(kind) for kind in Omission if kind in self._counts]
        return [*notes, self._stop] if self._stop else notes

    def data(self) -> JsonObject:
        return {
            "complete": not self.incomplete,
            "truncated": self._stop is not None,
            "left_out": {kind.name.lower(): count for kind, count in self._counts.items()},
        }

    def _note(self, kind: Omission) -> str:
        count, examples = self._counts[kind], self._examples[kind]
        note = f"{counted(count, kind.noun)} {kind.remark}"
        if examples:
            note += f": {', '.join(examples)}{' and more' if count > len(examples) else ''}"
        return f"The result is incomplete. {note}." if kind.incomplete else f"{note}."
