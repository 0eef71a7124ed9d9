"""Vectors: how they are stored, and a copy in memory to compare a query with."""

import threading
from collections.abc import Iterator, Sequence

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from runably_tools_code_index._store import Store

_STORED = np.dtype("<f2")
_BLOCK_ROWS = 4096


def unit_vectors(vectors: Sequence[Sequence[float]], count: int) -> NDArray[np.float32]:
    matrix = np.array(vectors, np.float32)
    if matrix.ndim != 2 or len(matrix) != count or not matrix.size or not np.isfinite(matrix).all():
        raise ValueError("An embedder must give one vector of finite numbers for each text.")
    lengths = np.linalg.norm(matrix, axis=1, keepdims=True)
    return matrix / np.maximum(lengths, np.finfo(np.float32).tiny)


def to_bytes(vector: NDArray[np.float32]) -> bytes:
    return vector.astype(_STORED).tobytes()


class Similarities(Struct, frozen=True):
    """How like one query each vector is."""

    keys: Sequence[bytes]
    rows: dict[bytes, int]
    cosines: NDArray[np.float32]

    def best_first(self) -> Iterator[tuple[bytes, float]]:
        for row in np.argsort(-self.cosines):
            yield self.keys[row], float(self.cosines[row])

    def of(self, key: bytes) -> float | None:
        row = self.rows.get(key, len(self.cosines))
        return float(self.cosines[row]) if row < len(self.cosines) else None


class VectorCache:
    """It reads only what the store has gained since the last query."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._reset(None)

    def compare(self, store: Store, model: str, query: NDArray[np.float32]) -> Similarities:
        with self._lock:
            if (origin := (store.generation, model)) != self._origin:
                self._reset(origin)
            while added := store.vectors_after(self._last, model, _BLOCK_ROWS):
                self._add(added)
            # Not `@`, whose threads would take the cores that embedding and the host are using.
            cosines = [np.einsum("ij,j->i", block, query) for block in self._blocks]
            return Similarities(self._keys, self._rows, np.concatenate([query[:0], *cosines]))

    def _reset(self, origin: tuple[int, str] | None) -> None:
        self._origin = origin
        self._last = 0
        self._keys: list[bytes] = []
        self._rows: dict[bytes, int] = {}
        self._blocks: list[NDArray[np.float32]] = []

    def _add(self, added: Sequence[tuple[int, bytes, bytes]]) -> None:
        block = np.array([np.frombuffer(vector, _STORED) for _, _, vector in added], np.float32)
        self._blocks.append(block)
        for _, key, _ in added:
            self._rows[key] = len(self._keys)
            self._keys.append(key)
        self._last = added[-1][0]
