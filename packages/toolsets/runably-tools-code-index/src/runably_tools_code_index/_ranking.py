"""Ranking chunks by their words, by their vectors, and by both."""

from collections.abc import Container, Iterator, Mapping
from itertools import islice

from msgspec import Struct

from runably_tools_code_index._store import Store
from runably_tools_code_index._vectors import Similarities
from runably_tools_code_index._words import words

_CANDIDATES = 100
_MOST_WORDS = 32
_MEANING_WEIGHT = 0.6
_FILLER = frozenset(
    "a an and are as at be by can do does for from how i if in is it its of on or our s that the "  # noqa: SIM905
    "their there this to was we what when where which who why will with you".split()
)


class Candidate(Struct, frozen=True):
    chunk: int
    file: int
    key: bytes


def by_words(store: Store, query: str, files: Container[int]) -> dict[Candidate, float]:
    """The best chunks of `files` with their scores, best first."""
    asked = dict.fromkeys(word.lower() for word in words(query))
    telling = [word for word in asked if word not in _FILLER] or list(asked)
    matches = store.matching(telling[:_MOST_WORDS]) if telling else ()
    return _best(((Candidate(c, *store.place_of(c)), score) for c, score in matches), files)


def by_meaning(
    store: Store, likeness: Similarities, files: Container[int]
) -> dict[Candidate, float]:
    ranked = (
        (Candidate(chunk, file, key), cosine)
        for key, cosine in likeness.best_first()
        for chunk, file in store.chunks_with(key)
    )
    return _best(ranked, files)


def fuse(
    lexical: Mapping[Candidate, float], semantic: Mapping[Candidate, float], likeness: Similarities
) -> list[Candidate]:
    """By a weighted sum of both scores, each scaled so that its list runs from 1 to 0."""
    word_scores, meaning_scores = _scaled(lexical), _scaled(semantic)

    def score(candidate: Candidate) -> float:
        word_score = word_scores.get(candidate, 0)
        if likeness.of(candidate.key) is None:  # Waiting for its vector must not count against it.
            return word_score
        meaning_score = meaning_scores.get(candidate, 0)
        return _MEANING_WEIGHT * meaning_score + (1 - _MEANING_WEIGHT) * word_score

    return sorted({**lexical, **semantic}, key=score, reverse=True)


def _best(
    ranked: Iterator[tuple[Candidate, float]], files: Container[int]
) -> dict[Candidate, float]:
    return dict(islice((each for each in ranked if each[0].file in files), _CANDIDATES))


def _scaled(scores: Mapping[Candidate, float]) -> dict[Candidate, float]:
    # A list with room to spare has left nothing out, so its last is no worse than zero.
    low = min(scores.values()) if len(scores) == _CANDIDATES else 0
    spread = max(scores.values(), default=0) - low
    return {each: (score - low) / spread if spread > 0 else 1 for each, score in scores.items()}
