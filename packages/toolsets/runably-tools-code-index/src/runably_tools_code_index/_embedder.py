"""The seam for an embedding model."""

from collections.abc import Sequence
from typing import Protocol


class Embedder(Protocol):
    """Turns text into vectors that are compared by their cosine.

    Its methods may block. They are called in threads, at times both at once.
    """

    @property
    def name(self) -> str:
        """Vectors are stored under it, so it must change whenever they would."""
        ...

    def embed_code(self, texts: Sequence[str]) -> Sequence[Sequence[float]]:
        """One vector for each text, which is a line of path and name and then the code."""
        ...

    def embed_query(self, query: str) -> Sequence[float]: ...
