"""Ids for steps that come out the same whenever the same code runs, whatever its timing.

A step is known by its path, by its input and by how many equal steps that path has had. It is never
known by its place in a sequence, which timing can change.

Only equal steps that race on one path could then trade ids, so whatever may run beside something
else gets a path of its own. An input of a fan-out and a descent start from their label. They, and
any task that the workflow's code starts, are then named after the first thing that they ask for.
"""

import asyncio
from collections import Counter
from collections.abc import Iterable, Iterator
from contextvars import ContextVar
from pathlib import PurePath
from typing import NamedTuple

from runably_models import ConversationId, InvalidInputError, derived_id
from runably_workflow._scope import Scope


class Place(NamedTuple):
    """Where in a run the current task is. It does not matter which context it calls."""

    ids: "Ids"
    scope: Scope
    path: str
    task: object
    """The task that `path` is the own name of, if any."""


_place: ContextVar[Place] = ContextVar("runably_workflow_place")


class Ids:
    def __init__(self) -> None:
        self._asked = Counter[str]()

    def enter(self, scope: Scope, path: str, *, named: bool) -> None:
        _place.set(Place(self, scope, path, asyncio.current_task() if named else None))

    def here(self) -> Place:
        place = _place.get(None)
        if not place or place.ids is not self:
            raise InvalidInputError(
                "This context belongs to another run. Use it only in its workflow's `execute`, "
                "and in the tasks that that starts."
            )
        return place

    def step(self, place: Place, fingerprint: str) -> ConversationId:
        kind = derived_id("step", place.path, fingerprint)
        self._asked[kind] += 1
        step = derived_id("conv", kind, str(self._asked[kind]))
        self.name_task(place, [step])
        return ConversationId(step)

    def name_task(self, place: Place, first_request: Iterable[str]) -> None:
        if place.task is not asyncio.current_task():
            self.enter(place.scope, derived_id("task", place.path, *first_request), named=True)


def labels(inputs: Iterable[object]) -> Iterator[str]:
    """A plain input keeps its label when others are added or moved. The rest go by position."""
    seen = Counter[str]()
    for position, item in enumerate(inputs):
        if isinstance(item, str | int | PurePath):
            seen[text := str(item)] += 1
            yield f"{seen[text]}:{text}"
        else:
            yield str(position)
