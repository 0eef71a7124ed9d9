"""Who closes a toolset or a store that several use: the last of them to close."""

import asyncio
from typing import Generic, Protocol, TypeVar
from weakref import WeakSet, WeakValueDictionary


class Closable(Protocol):
    async def aclose(self) -> None: ...


C = TypeVar("C", bound=Closable)

_users: "WeakValueDictionary[int, WeakSet[object]]" = WeakValueDictionary()


class Share(Generic[C]):
    """One user's claim on some things. A user that is dropped unclosed stops counting.

    It ends at the latest with the share that it is `within`, which closes what it has left open.
    """

    def __init__(self, within: "Share[C] | None" = None) -> None:
        self._used: dict[int, tuple[C, WeakSet[object]]] = {}
        self._within = within
        self._parts = WeakSet[Share[C]]()
        self._opened_by_parts: dict[int, C] = {}

    def use(self, *things: C) -> None:
        for thing in things:
            users = _users.setdefault(id(thing), WeakSet())
            users.add(self)
            self._used[id(thing)] = thing, users
            if self._within:
                self._within._parts.add(self)
                self._within._opened_by_parts[id(thing)] = thing

    def leave(self) -> list[C]:
        """Give them up. Returns those that nobody uses now."""
        self.use(*self._opened_by_parts.values())
        for part in self._parts:
            part.leave()
        used = self._used.values()
        for _, users in used:
            users.discard(self)
        unused = [thing for thing, users in used if not users]
        if self._within:
            for thing in unused:
                self._within._opened_by_parts.pop(id(thing), None)
        return unused

    async def close(self) -> None:
        await asyncio.gather(*(thing.aclose() for thing in self.leave()))
