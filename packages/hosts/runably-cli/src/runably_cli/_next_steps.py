"""The exact commands that go on with a conversation."""

import shlex
from collections.abc import Sequence

from runably_cli._text import one_line
from runably_sdk import Approval, Delegation, OutsideResult, Question, RetryChoice, Until, Wait


def can_allow(wait: Wait) -> bool:
    return isinstance(wait.request, Approval | RetryChoice)


def answer_commands(conversation: str, waits: Sequence[Wait]) -> list[str]:
    choices = [choice for wait in waits for choice in _choices(wait)]
    if sum(map(can_allow, waits)) > 1:
        choices.append(["--allow-all"])
    return [command_line("runably", "answer", conversation, *choice) for choice in choices]


def command_line(*words: str) -> str:
    return one_line(shlex.join(words))


def _choices(wait: Wait) -> list[list[str]]:
    allow, deny = ["--allow", wait.id], ["--deny", wait.id]
    match wait.request:
        case Approval() | Until():
            return [allow, deny]
        case OutsideResult():
            return [deny]
        case RetryChoice(options=options):
            return [allow, *(["--reply", wait.id, option] for option in options), deny]
        case Question() | Delegation():
            return [["--reply", wait.id, "TEXT"], deny]
