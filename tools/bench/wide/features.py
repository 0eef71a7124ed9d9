"""What is timed. The text is Python's own manual, which nothing in Runably was tuned to."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import cycle, islice
from pydoc_data.topics import topics
from typing import Literal

import msgspec
from servers.plans import ANSWER, Call, Reply, words

from runably_sdk import PermissionMode
from wide.application import Extra

Action = Literal["say", "attach", "extract", "queue", "workflow", "read", "fork", "compact"]
"""A method of an interface."""

_MANUAL = "".join(topics.values())


class Row(msgspec.Struct):
    number: int
    text: str


class Table(msgspec.Struct):
    rows: list[Row]


@dataclass(frozen=True)
class Feature:
    unit: str
    """What its size counts."""
    usual: int
    steps: Callable[[int], list[list[Call]]] = lambda _: []
    """The calls of each reply that comes before the answer."""
    answer: Callable[[int], Reply] = lambda _: Reply(ANSWER)
    requests: Callable[[int], int] | None = None
    """How many reach the model, if not one for each step and one for the answer."""
    action: Action = "say"
    before: Literal["", "history", "compaction", "notes"] = ""
    mode: PermissionMode = PermissionMode.ACCEPT_EDITS
    extra: Extra = ""
    in_python: bool = False
    """It needs code of the application's, which the command cannot be given."""


def prose(count: int, start: int = 0) -> str:
    """So many words."""
    if start + count > len(_WORDS):
        start = 0
    return "".join(islice(cycle(_WORDS[start : start + count]), count)).strip()


def notes(lines: int) -> str:
    return "".join(f"{n}. {line}\n" for n, line in enumerate(_MANUAL.splitlines()[:lines]))


def history(exchanges: int) -> list[dict[str, str]]:
    sides = ("user", 20), ("assistant", 80)
    rows = [
        {"role": role, "content": prose(length, 50 * n)}
        for n in range(exchanges)
        for role, length in sides
    ]
    rows[0]["content"] += " My invoice is QX-4471."
    return rows


def _table(rows: int) -> Reply:
    return Reply(
        msgspec.json.encode(Table([Row(n, prose(8, 8 * n)) for n in range(rows)])).decode()
    )


def _read(line: int) -> Call:
    return Call("read", {"path": "notes.txt", "offset": line + 1, "limit": 1}, f"{line}. ")


def _write(name: str, content: str) -> Call:
    return Call("write", {"path": name, "content": content}, name)


def _edit_a_file(lines: int) -> list[list[Call]]:
    edit = {"path": "new.txt", "old_string": "\n1. ", "new_string": "\nFirst. "}
    return [
        [_write("new.txt", notes(lines))],
        [Call("read", {"path": "new.txt"}, "1. ")],
        [Call("edit", edit, "new.txt")],
        [Call("search", {"pattern": r"^First\."}, "First.")],
    ]


def _script(calls: int) -> list[list[Call]]:
    read = "await read(path='notes.txt', offset=n + 1, limit=1)"
    code = f"'total ' + str(len([{read} for n in range({calls})]))"
    return [[Call("run_code", {"code": code}, f"total {calls}")]]


def _each(call: Callable[[int], Call]) -> Callable[[int], list[list[Call]]]:
    """One in each reply."""
    return lambda count: [[call(n)] for n in range(count)]


def _together(call: Callable[[int], Call]) -> Callable[[int], list[list[Call]]]:
    return lambda count: [[call(n) for n in range(count)]]


_WORDS = words(_MANUAL)
_BYPASS = PermissionMode.BYPASS

FEATURES = {
    "message": Feature("earlier exchanges", 30, before="history"),
    "stream": Feature("deltas at once", 2000, answer=lambda n: Reply(prose(n))),
    "paced": Feature("deltas in turn", 50, answer=lambda n: Reply(prose(n), pause=0.001)),
    "typed": Feature("rows", 50, answer=_table, action="extract"),
    "attachment": Feature("KB of image", 200, action="attach"),
    "guardrail": Feature(
        "deltas", 2000, answer=lambda n: Reply(prose(n)), extra="guardrail", in_python=True
    ),
    "function": Feature(
        "turns", 10, _each(lambda n: Call("lookup", {"key": str(n)}, "value")), in_python=True
    ),
    "parallel": Feature("reads in a reply", 10, _together(_read), before="notes"),
    "approval": Feature(
        "pauses", 1, _each(lambda n: _write(f"{n}.txt", prose(50))), mode=PermissionMode.DEFAULT
    ),
    "handoff": Feature(
        "earlier exchanges",
        30,
        lambda _: [[Call("handoff", {"agent": "billing"}, "billing")]],
        before="history",
        in_python=True,
    ),
    "subagent": Feature(
        "subagents",
        3,
        _together(lambda n: Call("agent", {"agent": "explore", "prompt": f"Part {n}."}, ANSWER)),
        requests=lambda n: n + 2,
    ),
    "workflow": Feature("steps", 5, requests=lambda n: n, action="workflow"),
    "queue": Feature("follow-ups", 5, requests=lambda n: n + 1, action="queue", before="history"),
    "read": Feature("exchanges", 100, requests=lambda _: 0, action="read", before="history"),
    "fork": Feature("exchanges", 100, requests=lambda _: 0, action="fork", before="history"),
    "compact": Feature("exchanges", 100, action="compact", before="history"),
    "recall": Feature(
        "exchanges",
        100,
        lambda _: [[Call("recall", {"query": "invoice QX"}, "QX-4471")]],
        before="compaction",
    ),
    "files": Feature("lines", 300, _edit_a_file),
    "shell": Feature(
        "lines of output",
        1000,
        lambda n: [[Call("bash", {"command": "cat notes.txt"}, f"{n - 1}. ")]],
        before="notes",
        mode=_BYPASS,
    ),
    "mcp": Feature(
        "turns",
        5,
        _each(lambda n: Call("mcp__mock__echo", {"text": f"Echo {n}."}, f"Echo {n}.")),
        mode=_BYPASS,
        extra="mcp",
    ),
    "code": Feature("calls from a script", 20, _script, before="notes"),
}
