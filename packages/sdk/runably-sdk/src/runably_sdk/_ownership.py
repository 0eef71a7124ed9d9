"""Who closes a toolset or a store that several use: the last of them to close."""

import asyncio
from typing import Any, Generic, Protocol, TypeVar
from weakref import WeakSet, WeakValueDictionary


class Closable(Protocol):
    async def aclose(self) -> None: ...


C = TypeVar("C", bound=Closable)

_users: "WeakValueDictionary[int, WeakSet[Share[Any]]]" = WeakValueDictionary()


class Share(Generic[C]):
    """One user's claim on some things. A user that is dropped unclosed stops counting.

    It ends at the latest with the share that it is `within`, which closes what it has left open.
    """

    def __init__(self, within: "Share[C] | None" = None) -> None:
        self._used: dict[int, tuple[C, WeakSet[Share[C]]]] = {}
        self._within = within
        self._opened_by_parts: dict[int, tuple[C, WeakSet[Share[C]]]] = {}

    def use(self, *things: C) -> None:
        for thing in things:
            if (users := _users.get(id(thing))) is None:
                users = _users.setdefault(id(thing), WeakSet())
            users.add(self)
            self._used[id(thing)] = thing, users
            if self._within:
                self._within._opened_by_parts[id(thing)] = thing, users

    def leave(self) -> list[C]:
        """Give them up. Returns those that nobody uses now."""
        self._used |= self._opened_by_parts
        used = self._used.values()
        for _, users in self._opened_by_parts.values():
            users -= [user for user in users if user._within is self]
        for _, users in used:
            users.discard(self)
        unused = [thing for thing, users in used if not users]
        if self._within:
            for thing in unused:
                self._within._opened_by_parts.pop(id(thing), None)
        return unused

    async def close(self) -> None:
        if unused := self.leave():
            await asyncio.gather(*(thing.aclose() for thing in unused))
