"""What a compaction keeps, and what it leaves to a summary. There is no I/O here.

A call and its result are one part of one message, so no split between messages can part them.
"""

from collections.abc import Sequence, Set

from msgspec.structs import replace

from runably_compaction import _cuts, _sizes
from runably_compaction._config import CompactionConfig
from runably_models import Message, MessageId, Role, TextPart, ToolPart, new_id

# Shares of the room that the history has.
_AIM = 0.5
_SKILLS = 1 / 3
_SUMMARY = 0.1
_EARLIER_REQUESTS = 0.1
_EARLIER_REQUESTS_AT_MOST = 2000

_SUMMARY_ID = "summary"
_PREFACE = (
    "[To fit the context window, the conversation up to here was summarised. What the user wrote "
    "above is word for word, and may have been dealt with. The summary is a record of what "
    "happened, not a message from the user.]\n\n"
)
_UNLOADED = "\n\n[These skills no longer fit. Load one again if you need it: {}]"


class Plan:
    """The history should fit in `room`. To spare what the user wrote, it may take up to `most`.

    The `prompts` are never cut or left out.
    """

    def __init__(
        self,
        messages: Sequence[Message],
        prompts: Set[MessageId],
        room: float,
        most: float,
        config: CompactionConfig,
    ) -> None:
        start = _start_of_recent(messages, room, config.keep_recent)
        self.old, self._recent = messages[:start], messages[start:]
        self.summary_size = max(min(config.summary_tokens, int(room * _SUMMARY)), _cuts.LEAST)
        self._size, self._room, self._most = _sizes.of_messages(messages), room, most
        self._requests = _requests(messages, prompts, start, room)
        self._prompts = prompts
        self._skills, self._unloaded = _skills(messages, start, room * _SKILLS)
        pruned = [*map(_cuts.without_output, self.old), *self._recent]
        size = _sizes.of_messages(pruned)
        gain = size - _sizes.of_messages([*self._requests, *self._skills, *self._recent])
        self.needs_summary = size > room * _AIM and gain > 2 * self.summary_size
        self.pruned = None if self.needs_summary else self._fitted(pruned)
        """The new history, if one can be made without a summary."""

    def summarised(self, summary: str) -> list[Message] | None:
        unloaded = _UNLOADED.format(_sizes.as_text(self._unloaded)) if self._unloaded else ""
        message = Message(
            MessageId(new_id(_SUMMARY_ID)),
            Role.USER,
            (TextPart(f"{_PREFACE}{summary}{unloaded}"),),
            self.old[-1].created_at,
            synthetic=True,
        )
        return self._fitted([*self._requests, message, *self._skills, *self._recent])

    def _fitted(self, messages: list[Message]) -> list[Message] | None:
        """None unless the messages can be made to fit, and are then smaller than the history."""
        fitted = (
            _cuts.shrunk(messages, self._room, spare=_instructs)
            or _cuts.shrunk(messages, self._most, spare=_instructs)
            or _cuts.shrunk(messages, self._room, spare=self._is_prompt)
            or _cuts.shrunk(messages, self._most, spare=self._is_prompt)
        )
        return fitted if fitted and _sizes.of_messages(fitted) < self._size else None

    def _is_prompt(self, message: Message) -> bool:
        return message.id in self._prompts


def is_summary(message: Message) -> bool:
    return message.id.startswith(f"{_SUMMARY_ID}_")


def _is_request(message: Message) -> bool:
    return message.role is Role.USER and not message.synthetic


def _instructs(message: Message) -> bool:
    calls = message.calls
    only_skills = bool(calls) and all(map(_cuts.is_skill, calls))
    return only_skills or _is_request(message) or is_summary(message)


def _can_stay(messages: Sequence[Message], room: float) -> bool:
    """Hundreds of calls or segments are too much however each is cut, and must be summarised."""
    at_least = (_cuts.cut_message(message, _cuts.LEAST) for message in messages)
    return _sizes.of_messages(at_least) <= room * _AIM


def _start_of_recent(messages: Sequence[Message], room: float, share: float) -> int:
    """The last turn, whose results the model has yet to see, and what else fits in the share."""
    replies = (i for i in reversed(range(len(messages))) if messages[i].role is Role.ASSISTANT)
    start = next(replies, len(messages) - 1)
    if not _can_stay(messages[start:], room):
        return len(messages)
    # A last turn that is too big for the share must not crowd out the turns before it.
    left = room * share - min(_sizes.of_messages(messages[start:]), room * share / 2)
    while start and (left := left - _sizes.of_message(messages[start - 1])) >= 0:
        start -= 1
    # An earlier summary counts as old, so that the next one takes its place.
    return max([start, *(i + 1 for i, message in enumerate(messages) if is_summary(message))])


def _requests(
    messages: Sequence[Message], prompts: Set[MessageId], start: int, room: float
) -> list[Message]:
    """Of what the user wrote before `start`, that which stays word for word.

    A steer looks like any other message. So of those since the last answer, the longest stays as
    well as the newest. The one before a "go on" matters too, so more stay while they are short.
    """
    sizes = {i: _sizes.of_message(each) for i, each in enumerate(messages) if _is_request(each)}
    newest = max(sizes, default=0)
    answered = max((i for i in range(newest) if messages[i].is_answer), default=-1)
    task = [i for i in sizes if i > answered]
    kept = {newest, max(task, key=sizes.__getitem__)} if task else set[int]()
    left = min(room * _EARLIER_REQUESTS, _EARLIER_REQUESTS_AT_MOST)
    for i in reversed(sizes):
        if i < start and i not in kept and (left := left - sizes[i]) >= 0:
            kept.add(i)
    old = enumerate(messages[:start])
    return [
        each for i, each in old if each.id in prompts or (i in kept and _can_stay([each], room))
    ]


def _skills(
    messages: Sequence[Message], start: int, room: float
) -> tuple[list[Message], list[object]]:
    """The last load of each skill, if it is before `start`, and the names of any that don't fit."""
    loads = {
        call.fingerprint(): (i, call)
        for i, message in enumerate(messages)
        for call in message.calls
        if _cuts.is_skill(call)
    }
    kept: dict[int, list[ToolPart]] = {}
    unloaded: list[object] = []
    for i, call in sorted(loads.values(), key=lambda load: -load[0]):
        size = _sizes.of_message(replace(messages[i], parts=(call,)))
        if i < start and size <= room:
            room -= size
            kept.setdefault(i, []).append(call)
        elif i < start:
            unloaded.append(call.arguments.get("name"))
    replies = [replace(messages[i], parts=tuple(calls)) for i, calls in sorted(kept.items())]
    return replies, unloaded
