"""Who closes a toolset or a store that several use: the last of them to close."""

import asyncio
from typing import Generic, Protocol, TypeVar
from weakref import WeakSet, WeakValueDictionary


class Closable(Protocol):
    async def aclose(self) -> None: ...


C = TypeVar("C", bound=Closable)

_users: "WeakValueDictionary[int, WeakSet[object]]" = WeakValueDictionary()


class Share(Generic[C]):
    """One user's claim on some things. A user that is dropped unclosed stops counting."""

    def __init__(self) -> None:
        self._used: dict[int, tuple[C, WeakSet[object]]] = {}

    def use(self, *things: C) -> None:
        for thing in things:
            users = _users.setdefault(id(thing), WeakSet())
            users.add(self)
            self._used[id(thing)] = thing, users

    def leave(self) -> list[C]:
        """Give them up. Returns those that nobody uses now."""
        used = self._used.values()
        for _, users in used:
            users.discard(self)
        return [thing for thing, users in used if not users]

    async def close(self) -> None:
        await asyncio.gather(*(thing.aclose() for thing in self.leave()))
