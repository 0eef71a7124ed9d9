"""Memory of runs and conversations, whose ends a toolset is not told of."""

from collections import OrderedDict
from typing import TypeVar

K = TypeVar("K")
V = TypeVar("V")

_CAPACITY = 10_000


class Recent(OrderedDict[K, V]):
    def put(self, key: K, value: V) -> None:
        self[key] = value
        self.move_to_end(key)
        if len(self) > _CAPACITY:
            self.popitem(last=False)
