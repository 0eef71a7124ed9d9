"""Recall@5 and MRR of each way to rank, with a package's docstrings as the queries."""

import random
import statistics
from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path

import docstrings
from docstrings import Query

from runably_tools_code_index._embedder import Embedder
from runably_tools_code_index._index import Index
from runably_tools_code_index._model import Model
from runably_tools_code_index._ranking import Candidate, by_meaning, by_words, fuse
from runably_tools_code_index._store import File, Store, open_store
from runably_tools_code_index._toolset import DEFAULT_MODEL
from runably_tools_code_index._vectors import Similarities, unit_vectors

_DEPTH = 100
_RESAMPLES = 2000


def load_model() -> Embedder:
    model = Model(DEFAULT_MODEL)
    if download := model.fetch():
        while not download.wait(1):
            print(download.state)
    return model.load()


def measure(wheel: str, cache: Path) -> None:
    """The index stays in `cache`, so a second run embeds only the queries."""
    root = cache / wheel
    queries = docstrings.build(wheel, root)
    embedder = load_model()
    index = Index(root, cache / "home")
    index.plan_embedding(index.refresh(lambda _: True).paths)
    while not index.reader.wait(1):
        pass
    while index.embed_some(embedder):
        pass
    ranks = defaultdict[str, list[float]](list)
    with open_store(index.folder) as store:
        files = {file.id: file for file in store.files().values()}
        for query in queries:
            vector = unit_vectors([embedder.embed_query(query.text)], 1)[0]
            likeness = index.vectors.compare(store, embedder.name, vector)
            for way, ranked in _rankings(store, query.text, likeness, files).items():
                ranks[way].append(_reciprocal_rank(query, ranked, store, files))
    print(f"{wheel}: {len(files)} files, {len(queries)} queries")
    print(f"{'':20} recall@5    MRR   MRR less that of both (95% interval)")
    for way, each in ranks.items():
        recall = statistics.fmean(rank >= 1 / 5 for rank in each)
        low, high = _interval([a - b for a, b in zip(each, ranks["both"], strict=True)])
        print(f"{way:20} {recall:8.3f} {statistics.fmean(each):6.3f}   {low:+.3f} to {high:+.3f}")


def _rankings(
    store: Store, query: str, likeness: Similarities, files: Mapping[int, File]
) -> dict[str, Iterable[Candidate]]:
    lexical, semantic = by_words(store, query, files), by_meaning(store, likeness, files)
    rows = [row for row in range(len(likeness.cosines)) if likeness.keys[row][0] % 2]
    keys = [likeness.keys[row] for row in rows]
    half = Similarities(keys, {key: row for row, key in enumerate(keys)}, likeness.cosines[rows])
    return {
        "lexical": lexical,
        "embeddings": semantic,
        "both": fuse(lexical, semantic, likeness),
        "both, half embedded": fuse(lexical, by_meaning(store, half, files), half),
    }


def _reciprocal_rank(
    query: Query, ranked: Iterable[Candidate], store: Store, files: Mapping[int, File]
) -> float:
    for rank, candidate in zip(range(1, _DEPTH + 1), ranked, strict=False):
        if files[candidate.file].path == query.path:
            chunk = store.chunk(candidate.chunk)
            if chunk.first_line <= query.last_line and query.first_line <= chunk.last_line:
                return 1 / rank
    return 0


def _interval(differences: list[float]) -> tuple[float, float]:
    """Of their mean, by the bootstrap."""
    choose = random.Random(0).choices
    means = [statistics.fmean(choose(differences, k=len(differences))) for _ in range(_RESAMPLES)]
    cuts = statistics.quantiles(means, n=40)
    return cuts[0], cuts[-1]
